"""The thread that drives libcurl's transfers, and keeps their timeouts.

libcurl is stricter than browsers, and says little of why TLS or a proxy has failed. What it cannot settle goes to the
other transport, and so both give the same pages and the same reasons.
"""

import errno
import math
import os
import queue
import select
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pycurl
from lru import LRU

from crawld.http import dialer, local_failures, resolver
from crawld.http.curl import options
from crawld.http.curl.transfer import Transfer
from crawld.http.deadlines import past_deadline, past_timeout
from crawld.http.memory_budget import MemoryBudget
from crawld.http.resolver import Resolver
from crawld.model.reasons import Reason
from crawld.model.tasks import Fetch, FetchError
from crawld.rules import urls
from crawld.sandbox import memory

_TICK = 0.05
_STANDSTILL = 2.0
_EVENTS_A_TURN = 64  # so that what has arrived is read before more is
_IDLE_LIFETIME = 65.0
_IDLE_CONNECTIONS = 256
_REMEMBERED = 10_000
_OF_THE_SOCKET = (pycurl.E_RECV_ERROR, pycurl.E_SEND_ERROR)
_MASKS = {
    pycurl.POLL_IN: select.EPOLLIN,
    pycurl.POLL_OUT: select.EPOLLOUT,
    pycurl.POLL_INOUT: select.EPOLLIN | select.EPOLLOUT,
}


class Multi:
    """Owns the transfers and their connections. Each task ends in `read` or in `hand_over`, in this thread."""

    def __init__(
        self,
        budget: MemoryBudget,
        names: Resolver,
        read: Callable[[Transfer], None],
        hand_over: Callable[[Fetch], None],
    ) -> None:
        self._budget = budget
        self._names = names
        self._read = read
        self._hand_over = hand_over
        self._inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._poller = select.epoll()
        self._poller.register(self._bell, select.EPOLLIN)
        weakref.finalize(self, os.close, self._bell)  # a lookup that was left behind may ring it yet
        self._untidy: LRU[str, bool] = LRU(_REMEMBERED)  # origins
        self._good_addresses: LRU[str, str] = LRU(_REMEMBERED)  # of names whose first has failed
        self._transfers: set[Transfer] = set()
        self._throttled: set[Transfer] = set()
        self._owing: set[Transfer] = set()  # they have ended, and wait until `max_rate` allows for their last bytes
        self._spare_handles: list[Any] = []
        self._curl_due = math.inf
        self._most_connections = 0
        self._begun_in_thread = 0
        self._is_closed = False
        self._multi = self._new_multi()
        memory.start_recycled("curl", self._work_until_recycled)

    # For any thread

    def takes(self, task: Fetch) -> bool:
        """libcurl would repeat a POST on a connection that turns out to be closed."""
        return task.posted is None and task.patterns is None and urls.origin(task.url) not in self._untidy

    def submit(self, task: Fetch) -> None:
        self._post(partial(self._begin, task))

    def close(self) -> None:
        self._is_closed = True
        os.eventfd_write(self._bell, 1)

    def _post(self, action: Callable[[], None]) -> None:
        was_empty = self._inbox.empty()
        self._inbox.put(action)
        if was_empty or self._inbox.qsize() == 1:
            os.eventfd_write(self._bell, 1)

    # The loop

    def _new_multi(self) -> Any:
        multi = pycurl.CurlMulti()
        multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch_socket)
        multi.setopt(pycurl.M_TIMERFUNCTION, self._set_timer)
        self._most_connections = 0
        return multi

    def _watch_socket(self, what: int, descriptor: int, *_: object) -> None:
        with suppress(OSError):  # it is closed already
            if what not in _MASKS:
                self._poller.unregister(descriptor)
                return
            try:
                self._poller.register(descriptor, _MASKS[what])
            except FileExistsError:
                self._poller.modify(descriptor, _MASKS[what])

    def _set_timer(self, milliseconds: int) -> None:
        self._curl_due = math.inf if milliseconds < 0 else time.monotonic() + milliseconds / 1000

    def _work_until_recycled(self) -> bool:
        """Returns whether it is still open."""
        self._begun_in_thread = 0
        looked_at = used_at = time.monotonic()
        woken_at = time.clock_gettime(time.CLOCK_BOOTTIME)  # which runs on while the machine is suspended
        while not self._is_closed:
            if self._begun_in_thread >= memory.TASKS_PER_THREAD:
                return True
            now = time.monotonic()
            due = min(self._curl_due, looked_at + _TICK if self._is_busy else used_at + _IDLE_LIFETIME)
            events = self._poller.poll(max(due - now, 0) if due < math.inf else None, _EVENTS_A_TURN)
            before, woken_at = woken_at, time.clock_gettime(time.CLOCK_BOOTTIME)
            if woken_at - before > _STANDSTILL:
                self._excuse(woken_at - before)
            used_at = now if self._is_busy or events else used_at
            self._take_turn(events)
            if (now := time.monotonic()) >= looked_at + _TICK:
                looked_at = now
                self._keep_time(now)
            if not self._is_busy and now >= used_at + _IDLE_LIFETIME:
                self._let_go()
                self._multi, used_at = self._new_multi(), math.inf
        self._let_go()
        self._poller.close()
        return False

    @property
    def _is_busy(self) -> bool:
        return bool(self._transfers or self._owing)

    def _let_go(self) -> None:
        for transfer in list(self._transfers):
            self._detach(transfer)
        self._multi.close()
        self._spare_handles.clear()
        self._curl_due = math.inf

    def _take_turn(self, events: list[tuple[int, int]]) -> None:
        for descriptor, mask in events:
            if descriptor == self._bell:
                os.eventfd_read(self._bell)
            else:
                flags = (
                    bool(mask & ~select.EPOLLOUT) * pycurl.CSELECT_IN
                    | bool(mask & select.EPOLLOUT) * pycurl.CSELECT_OUT
                )
                self._multi.socket_action(descriptor, flags)
        while not self._inbox.empty():
            self._inbox.get()()
        if self._curl_due <= time.monotonic():
            self._curl_due = math.inf
            self._multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
        _, done, failed = self._multi.info_read()
        for handle, code, message in (*((handle, 0, "") for handle in done), *failed):
            self._conclude(handle.transfer, code, message)
        for transfer in self._throttled:
            self._pay_for(transfer)

    # A transfer's start

    def _begin(self, task: Fetch) -> None:
        transfer, name = Transfer(task, self._budget, time.monotonic()), urls.hostname(task.url)
        self._begun_in_thread += 1
        self._transfers.add(transfer)
        if transfer.throttle:
            self._throttled.add(transfer)
        if task.fetch_settings.proxy and not task.fetch_settings.proxy.startswith("socks5:"):
            self._try(transfer, lambda: self._reach_by_name(transfer, name))
        elif urls.is_address(name):
            self._try(transfer, lambda: self._reach(transfer, name, [name]))
        else:
            self._try(transfer, lambda: self._look_up(transfer, name))

    def _try(self, transfer: Transfer, step: Callable[[], None]) -> None:
        try:
            if transfer in self._transfers:
                step()
        except FetchError as error:
            self._end(transfer, error)
        except Exception:
            self._give_up(transfer)

    def _look_up(self, transfer: Transfer, name: str) -> None:
        def go_on() -> None:
            self._reach(transfer, name, resolver.found(name, transfer.lookup, 0))

        transfer.lookup = self._names.ask(name)
        if transfer.lookup.done():
            go_on()
        else:
            transfer.lookup.add_done_callback(lambda _: self._post(partial(self._try, transfer, go_on)))

    def _reach_by_name(self, transfer: Transfer, name: str) -> None:
        dialer.check_proxied_name(transfer.task.access, name)
        transfer.addresses = [None]
        self._connect(transfer)

    def _reach(self, transfer: Transfer, name: str, found: list[str]) -> None:
        addresses, good = (
            dialer.to_try(dialer.permitted(transfer.task.access, name, found)),
            self._good_addresses.get(name),
        )
        transfer.addresses = [*sorted(addresses, key=lambda address: address != good)]
        self._connect(transfer)

    def _connect(self, transfer: Transfer) -> None:
        handle = self._spare_handles.pop() if self._spare_handles else options.new_handle()
        options.aim(handle, transfer.task, transfer.addresses[0])
        handle.setopt(pycurl.HEADERFUNCTION, transfer.take_header)
        handle.setopt(pycurl.WRITEFUNCTION, transfer.take_body)
        handle.setopt(pycurl.PREREQFUNCTION, partial(_note_request, transfer))
        if (wanted := len(self._transfers) + _IDLE_CONNECTIONS) > self._most_connections:
            self._most_connections = wanted
            self._multi.setopt(pycurl.M_MAXCONNECTS, min(wanted, local_failures.spare_files(len(self._transfers))))
        self._multi.add_handle(handle)
        handle.transfer, transfer.handle, transfer.heard_at = transfer, handle, time.monotonic()

    # Time

    def _excuse(self, seconds: float) -> None:
        """This thread has stood still, which is no server's fault."""
        for transfer in self._transfers:
            transfer.has_stood_still = transfer.has_news = True
            transfer.expires += seconds

    def _keep_time(self, now: float) -> None:
        for transfer in [transfer for transfer in self._owing if now >= transfer.paused_until]:
            self._owing.remove(transfer)
            self._read(transfer)
        for transfer in list(self._transfers):
            fetch_settings = transfer.task.fetch_settings
            if transfer.paused_until and now >= transfer.paused_until:
                transfer.paused_until, transfer.has_news = 0.0, True
                with suppress(pycurl.error):  # which `info_read` then tells
                    transfer.handle.pause(pycurl.PAUSE_CONT)
            if transfer.has_news or transfer.paused_until:
                transfer.has_news, transfer.heard_at = False, now
            patience = fetch_settings.read_timeout if transfer.sent_at else fetch_settings.connect_timeout
            if now >= transfer.expires:
                self._end(transfer, past_deadline(transfer.task))
            elif patience and now >= transfer.heard_at + patience:
                self._try(transfer, partial(self._time_out, transfer))

    def _time_out(self, transfer: Transfer) -> None:
        if transfer.handle is None:
            resolver.found(urls.hostname(transfer.task.url), transfer.lookup, 0)
        elif transfer.sent_at or (
            transfer.handle.getinfo(pycurl.CONNECT_TIME) and not transfer.task.fetch_settings.proxy
        ):
            raise past_timeout()
        else:
            self._try_the_next(transfer, TimeoutError())

    def _pay_for(self, transfer: Transfer) -> None:
        if transfer.throttle and transfer.unpaid:
            seconds, transfer.unpaid = transfer.throttle.charge(transfer.unpaid), 0
            if seconds:
                transfer.expires, transfer.paused_until = transfer.expires + seconds, time.monotonic() + seconds
            if seconds and transfer.handle:
                with suppress(pycurl.error):
                    transfer.handle.pause(pycurl.PAUSE_RECV)

    # A transfer's end

    def _conclude(self, transfer: Transfer, code: int, message: str) -> None:
        number = transfer.handle.getinfo(pycurl.OS_ERRNO) if code else 0
        if transfer.is_untidy or not (code or transfer.status):
            self._give_up(transfer)
        elif not code or transfer.has_enough or transfer.error:
            transfer.is_complete = not code
            self._end(transfer, transfer.error)
        elif code == pycurl.E_COULDNT_CONNECT and number:
            self._try(transfer, lambda: self._try_the_next(transfer, OSError(number, os.strerror(number))))
        elif code == pycurl.E_PARTIAL_FILE and transfer.status:
            of_all = f" of {transfer.length}" if transfer.length else ""
            self._end(
                transfer, FetchError(Reason.TRUNCATED, f"the body ends after {transfer.wire_bytes}{of_all} bytes")
            )
        elif code == pycurl.E_GOT_NOTHING or (code in _OF_THE_SOCKET and number in (errno.ECONNRESET, errno.EPIPE)):
            self._end(transfer, FetchError(Reason.RESET, f"the connection was cut: {message}"))
        else:
            self._give_up(transfer)

    def _try_the_next(self, transfer: Transfer, error: OSError) -> None:
        if transfer.task.fetch_settings.proxy:
            self._give_up(transfer, is_for_good=False)
            return
        _, name, port = urls.split_origin(urls.origin(transfer.task.url))
        transfer.failures.append(dialer.connect_fault(error, transfer.addresses.pop(0) or name, port))
        if not transfer.addresses:
            raise dialer.most_telling(transfer.failures)
        self._good_addresses[name] = transfer.addresses[0] or name
        self._release_handle(transfer)
        self._connect(transfer)

    def _release_handle(self, transfer: Transfer) -> None:
        if handle := transfer.handle:
            self._multi.remove_handle(handle)
            handle.transfer = transfer.handle = None
            if not transfer.paused_until:
                self._spare_handles.append(handle)

    def _detach(self, transfer: Transfer) -> None:
        self._release_handle(transfer)
        self._transfers.discard(transfer)
        self._throttled.discard(transfer)

    def _end(self, transfer: Transfer, error: FetchError | None) -> None:
        self._detach(transfer)
        is_ours = error is not None and transfer.has_stood_still
        transfer.error = FetchError(Reason.OWN_TROUBLE, local_failures.STOOD_STILL) if is_ours else error
        self._pay_for(transfer)
        if transfer.paused_until > time.monotonic():
            self._owing.add(transfer)
        else:
            self._read(transfer)

    def _give_up(self, transfer: Transfer, *, is_for_good: bool = True) -> None:
        self._detach(transfer)
        if is_for_good:
            self._untidy[urls.origin(transfer.task.url)] = True
        self._hand_over(transfer.task)


def _note_request(transfer: Transfer, peer: str, *_: object) -> int:
    transfer.sent_at = transfer.heard_at = time.monotonic()
    transfer.peer = peer
    return int(pycurl.PREREQFUNC_OK)
