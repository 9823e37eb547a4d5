"""The benchmark's web: many hosts on loopback, each a tree of 30 KB pages with about 70 links.

Run as a program, it prints its port, and on SIGTERM a report of what the hosts saw.
"""

import argparse
import asyncio
import json
import random
import signal
import time

BRANCHES = 8
MENU = 40
CROSS_LINKS = 20
CROSSING_MENU, CROSSING_LINKS = 26, 34  # where half of the links lead to other hosts

_dice = random.Random(7)
_VOCABULARY = ["".join(_dice.choices("aeioubcdfghlmnprst", k=_dice.randint(2, 9))) for _ in range(3000)]
RARE_WORD = _VOCABULARY[200]
_FREQUENCY = [1 / (rank + 1) for rank in range(3000)]


def _phrase(length):
    return " ".join(_dice.choices(_VOCABULARY, _FREQUENCY, k=length))


def _section():
    rows = (
        f'<div class="line"><p>{_phrase(28)} <b>{_phrase(2)}</b> <span class="aside">{_phrase(8)}</span></p></div>'
        for _ in range(4)
    )
    return f'<section class="part"><h2>{_phrase(4)}</h2>{"".join(rows)}</section>\n'.encode()


_SECTIONS = [_section() for _ in range(509)]


def address(host):
    """Every address in 127.0.0.0/8 is this machine."""
    return f"127.{1 + host // 62500}.{host // 250 % 250}.{1 + host % 250}"


def path(number):
    return f"/doc/{number}.html" if number else "/"


def _items(links):
    return "".join(f'<li><a href="{link}">{_VOCABULARY[index]}</a></li>' for index, link in enumerate(links))


class Web:
    def __init__(self, hosts, pages, latency):
        self.hosts, self.pages, self.latency = hosts, pages, latency
        self.port = self.public_port = 0
        self.sections = 20  # of 1.3 KB
        self.has_a_tail = self.has_etags = self.has_tokens = self.is_changing = self.is_crossing = False
        self.menu = _items(map(path, range(min(MENU, pages))))
        self.served = [bytearray(pages) for _ in range(hosts)]
        self.open = [0] * hosts
        self.last_start = [0.0] * hosts
        self.seen = {"requests": 0, "pages": 0, "repeats": 0, "forbidden": 0, "most_at_once": 0, "least_gap": None}
        self.seen |= {"first_at": None, "last_at": None, "tenths": []}

    def page(self, host, number):
        links = [path(child) for child in range(number * BRANCHES + 1, min((number + 1) * BRANCHES + 1, self.pages))]
        links += self._abroad(host, number) if self.is_crossing else self._at_home(host, number)
        links += [f"//{address((host + 1) % self.hosts)}:{self.public_port}{path(number)}", f"/secret/{number % 5}"]
        head = (
            f'<!doctype html><html><head><meta charset="utf-8"><title>Host {host}, page {number}</title>'
            f'<meta name="description" content="Page {number}"></head><body><nav><ul>{self.menu}</ul></nav><main>'
        )
        news = "<p>More news</p>" * self.served[host][number] * self.is_changing
        if self.has_tokens:
            token = f"{_dice.getrandbits(128):x}"
            news += f"<input type=hidden name=csrf value={token}><script>var seen = '{token}'</script><!-- {token} -->"
        body = (_SECTIONS[(host * 37 + number * 11 + step * (1 + number % 97)) % 509] for step in range(self.sections))
        return b"".join([head.encode(), *body, f"{news}</main><ul>{_items(links)}</ul></body></html>".encode()])

    def _at_home(self, host, number):
        return [f"..{path((number * 613 + step * 7547 + host) % self.pages)}#s{step}" for step in range(CROSS_LINKS)]

    def _abroad(self, host, number):
        dice = random.Random(host * self.pages + number)
        hosts = ((host + dice.randrange(1, self.hosts)) % self.hosts for _ in range(CROSSING_LINKS))
        return [f"//{address(other)}:{self.public_port}{path(dice.randrange(self.pages))}" for other in hosts]

    def begin(self, host):
        seen, now = self.seen, time.time()
        self.open[host] += 1
        seen["requests"] += 1
        seen["most_at_once"] = max(seen["most_at_once"], self.open[host])
        seen["least_gap"] = min(seen["least_gap"] or 1e9, now - self.last_start[host])
        seen["first_at"] = seen["first_at"] or now
        self.last_start[host] = now

    def wait(self):
        """With a tail, `latency` is the median, and one response in a hundred takes ten times as long."""
        return self.latency * (_dice.lognormvariate(0, 1) if self.has_a_tail else 1)

    def respond(self, host, target, is_conditional):
        seen = self.seen
        self.open[host] -= 1
        seen["last_at"] = time.time()
        if target == "/robots.txt":
            return b"200 OK", b"text/plain", b"User-agent: *\nDisallow: /secret/\n"
        digits = target.removeprefix("/doc/").removesuffix(".html")
        number = int(digits) if digits.isdigit() else 0
        if target != path(number) or number >= self.pages:
            seen["forbidden"] += target.startswith("/secret/")
            return b"404 Not Found", b"text/plain", b"no"
        seen["repeats" if self.served[host][number] else "pages"] += 1
        self.served[host][number] = min(self.served[host][number] + 1, 255)
        if seen["pages"] * 10 >= self.hosts * self.pages * (len(seen["tenths"]) + 1):
            seen["tenths"].append(seen["last_at"])
        if is_conditional:
            return b"304 Not Modified", b"text/html", b""
        return b"200 OK", b"text/html; charset=utf-8", self.page(host, number)


class Client(asyncio.Protocol):
    def __init__(self, web, host):
        self.web, self.host, self.unread = web, host, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        *requests, self.unread = (self.unread + data).split(b"\r\n\r\n")
        for request in requests:
            self.web.begin(self.host)
            target = request.split(b" ", 2)[1].decode()
            if self.web.latency:
                asyncio.get_running_loop().call_later(self.web.wait(), self.reply, target, b"If-None-Match" in request)
            else:
                self.reply(target, b"If-None-Match" in request)

    def reply(self, target, is_conditional):
        status, kind, body = self.web.respond(self.host, target, is_conditional)
        head = b"HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n" % (status, kind, len(body))
        head += b'ETag: "1"\r\n\r\n' if self.web.has_etags else b"\r\n"
        if not self.transport.is_closing():
            self.transport.write(head + body)


class Dripping(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, _):
        self.drip(b"HTTP/1.1 200 OK\r\n\r\n")

    def drip(self, data):
        if not self.transport.is_closing():
            self.transport.write(data)
            asyncio.get_running_loop().call_later(0.5, self.drip, b" ")


async def serve(options):
    loop, web = asyncio.get_running_loop(), Web(options.hosts, options.pages, options.latency)
    web.port, web.sections = options.port, options.sections
    for host in range(web.hosts):
        server = await loop.create_server(lambda host=host: Client(web, host), address(host), web.port, backlog=512)
        web.port = server.sockets[0].getsockname()[1]
    web.public_port, web.has_a_tail, web.has_etags = options.public_port or web.port, options.tail, options.etags
    web.is_changing, web.is_crossing, web.has_tokens = map(bool, (options.changing, options.crossing, options.tokens))
    if web.is_crossing:
        web.menu = _items(map(path, range(min(CROSSING_MENU, web.pages))))
    # These have the addresses after the living hosts. Those after them refuse to connect.
    for host, sick in enumerate([asyncio.Protocol] * options.silent + [Dripping] * options.dripping, web.hosts):
        await loop.create_server(sick, address(host), web.port)
    ended = asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, ended.set)
    loop.call_later(options.lifetime, ended.set)
    print(web.port, flush=True)
    await ended.wait()
    print(json.dumps(web.seen), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    defaults = {"hosts": 50, "pages": 200, "latency": 0.0, "lifetime": 3600, "sections": 20}
    counts = ("port", "public_port", "tail", "etags", "tokens", "changing", "crossing", "silent", "dripping")
    for name, default in (defaults | dict.fromkeys(counts, 0)).items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    asyncio.run(serve(parser.parse_args()))
