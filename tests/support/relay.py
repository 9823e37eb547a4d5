"""Stands between clients and a server on loopback, as a network that is slow or cut."""

import asyncio
import contextlib
import threading
from urllib.parse import urlsplit


class Relay:
    """Each round trip through it takes `seconds` longer. While it is cut, it holds back all that it gets."""

    def __init__(self, url, seconds=0.0):
        self._port, self._one_way = urlsplit(url).port, seconds / 2
        self._loop = asyncio.new_event_loop()
        self._is_whole = asyncio.Event()
        self._is_whole.set()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._join, "127.0.0.1", 0))
        self.url = url.replace(f":{self._port}/", f":{self._server.sockets[0].getsockname()[1]}/")
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def cut(self):
        self._loop.call_soon_threadsafe(self._is_whole.clear)

    def fix(self):
        self._loop.call_soon_threadsafe(self._is_whole.set)

    def close(self):
        asyncio.run_coroutine_threadsafe(self._end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _end(self):
        self._server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _join(self, from_client, to_client):
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(to_client):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
            await asyncio.gather(self._carry(from_client, to_server), self._carry(from_server, to_client))

    async def _carry(self, source, target):
        under_way = asyncio.Queue()
        with contextlib.closing(target):
            await asyncio.gather(self._take(source, under_way), self._deliver(under_way, target))

    async def _take(self, source, under_way):
        with contextlib.suppress(OSError):
            while data := await source.read(1 << 20):
                under_way.put_nowait((self._loop.time() + self._one_way, data))
        under_way.put_nowait((0.0, b""))

    async def _deliver(self, under_way, target):
        while True:
            due, data = await under_way.get()
            if due > self._loop.time():
                await asyncio.sleep(due - self._loop.time())
            await self._is_whole.wait()
            if not data or target.is_closing():
                return
            target.write(data)
