"""What the inputs cost that could stall the daemon or fill its memory or disk. `daemon` runs these."""

import contextlib
import re
import socket
import time

import pytest

from crawld.control import sockets
from crawld.service import logs
from tests.bench import rig
from tests.support import flips
from tests.support.costly import ENDLESS_PATTERN, LONG_SLUG, resolving_to, sitemap, table
from tests.support.nights import Calendar, Changing
from tests.support.running import Crawld, wait_for
from tests.support.service import Service
from tests.support.sites import Site, page, response, robots


@contextlib.contextmanager
def _service(top="", **jobs):
    with rig.scratch() as folder, contextlib.closing(Crawld(folder)) as crawld:
        service = Service(crawld)
        service.configure(top, **jobs)
        service.start()
        yield service


def _longest_turn(service):
    return round(float(re.search(r"(?m)^crawld_longest_turn_seconds (\S+)", service.call("GET", "/metrics")[1])[1]), 3)


def idle_jobs():
    """A polite crawl with a folder, alone and beside 500 jobs that each have a folder and a webhook."""
    busy, others, hook, figures = Site("127.0.0.1"), Site("127.0.0.2"), Site("127.0.0.3"), {}
    busy.tree(400)
    others.otherwise, hook.otherwise = page(), response()
    for count in (0, 500):
        idle = {"schedule": "@yearly", "webhook": hook.url()}
        jobs = {f"j{n}": idle | {"seeds": [others.url(f"/{n}")], "output": f"out/{n}"} for n in range(count)}
        with _service(busy={"delay": 0.1, "output": "busy"}, **jobs) as service:
            wait_for(lambda count=count: len(hook.log) >= count and service.heard, 300)
            time.sleep(8)
            pid, busy.log[:] = service.process.pid, []
            service.crawld.run("add", busy.url(), "--job=busy")
            wait_for(lambda: len(busy.log) >= 20)
            before = rig.cpu_seconds(pid)
            wait_for(lambda: service.heard and len(busy.log) >= 320)
            figures[f"beside_{count}"] = {
                "milliseconds_a_page": round((rig.cpu_seconds(pid) - before) / 0.3, 1),
                "status_seconds": round(min(_seconds_of(service.crawld.run, "status") for _ in range(3)), 2),
                "longest_turn": _longest_turn(service),
            }
    for site in (busy, others, hook):
        site.stop()
    return figures


def jobs_on_one_host():
    """Seconds of the daemon's own processor time, until each job has its five pages."""
    site, figures = Site(), {}
    site.tree(5)
    for count in (100, 300, 1000):
        site.log[:] = []
        with _service(**{f"j{n}": {"seeds": [site.url()]} for n in range(count)}) as service:
            wait_for(lambda count=count: service.heard and len(site.log) > 5 * count, 300)
            figures[count] = round(rig.cpu_seconds(service.process.pid), 1)
    site.stop()
    return figures


def _seconds_of(function, *args):
    started = time.monotonic()
    function(*args)
    return time.monotonic() - started


def large_pages():
    """32 hosts that each serve one table, and the memory of all processes together."""
    sites, figures = [Site(f"127.0.0.{n}") for n in range(1, 33)], {}
    for megabytes in (4, 19):
        body = response(table(megabytes * 11_000))
        for site in sites:
            site.routes["/"] = body
        with rig.scratch() as folder, contextlib.closing(Crawld(folder)) as crawld:
            process, started, peak = crawld.start("crawl", *(site.url() for site in sites)), time.monotonic(), 0
            while process.poll() is None:
                peak = max(peak, rig.usage(process.pid)[0])
                time.sleep(0.02)
            assert len(crawld.pages()) == 32
            figures[f"{len(body) / 1e6:.1f} MB"] = {"megabytes": peak, "seconds": round(time.monotonic() - started)}
    for site in sites:
        site.stop()
    return figures


def _costly_jobs(site):
    """Each one's routes and settings."""
    rules = robots("User-agent: *\n" + "".join(f"Disallow: /*/{n}/*.html$\n" for n in range(500)))
    based = response(f'<base href="/{"b" * 20_000}/">' + "".join(f'<a href="{n}">' for n in range(20_000)))
    listed = [site.url(f"/listed/{n}") for n in range(50_000)]
    return {
        "suspect_pattern": ({"/": page(text="x" * 320_000)}, {"suspect_patterns": [".*Access denied.*"]}),
        "exclude": ({"/": page(*(f"/{n}{LONG_SLUG}" for n in range(3)))}, {"exclude": [ENDLESS_PATTERN]}),
        "watch": ({"/": lambda _: response(table(55_000, len(site.log)))}, {"watch": [".name", ".price"]}),
        "ignore": ({"/": lambda _: response(table(55_000, len(site.log)))}, {"ignore": ["tr:nth-child(2n)"]}),
        "robots": ({"/robots.txt": rules, "/": page(*(f"/x/{n % 500}/{n}.html" for n in range(1000)))}, {}),
        "large_page": ({"/": lambda _: response(table(209_000, len(site.log)))}, {}),
        "long_base": ({"/": based}, {}),
        "long_links": (
            {"/": page(*(f"/{n}" for n in range(200)))} | {f"/{n}": page(f"/{n}{'c' * 10**6}") for n in range(200)},
            {},
        ),
        "many_links": ({"/": page(*(f"/{n}" for n in range(99_000)))}, {"max_pages": 50}),
        "sitemap": ({"/": sitemap(listed)}, {"max_pages": 50}),
    }


def turns():
    """The engine's longest turn over two runs of each costly input, with a diff and an export that no one reads."""
    site, figures = Site(), {}
    for name, (routes, settings) in _costly_jobs(site).items():
        site.routes, site.otherwise = routes, page()
        site.routes.setdefault("/robots.txt", robots(""))
        with _service(job={"seeds": [site.url()], **settings}) as service:
            started = time.monotonic()
            service.wait_idle("job")
            with sockets.connect(service.crawld.state / "control.sock", 30) as stalled:
                stalled.sendall(b"GET /export?fields=html HTTP/1.0\r\n\r\n")
                service.crawld.run("run", "job")
                service.wait_idle("job", 2)
            seconds = round(time.monotonic() - started, 1)
            service.call("GET", f"/diff?url={site.url()}")
            figures[name] = {
                "longest_turn": _longest_turn(service),
                "seconds": seconds,
                "megabytes": rig.usage(service.process.pid)[0],
            }
    site.stop()
    return figures


def diff():
    """A table in which every price has changed."""
    site, figures = Site(), {}
    for rows in (1000, 10_000, 100_000):
        with rig.scratch() as folder:
            crawld = Crawld(folder)
            for price in (0, 10**6):
                site.routes["/"] = response(table(rows, price))
                crawld.run("crawl", site.url(), "--recrawl", "--delay=0")
            figures[f"command_{rows}"] = round(_seconds_of(crawld.run, "diff", site.url()), 2)
    site.stop()
    return figures


def year():
    """365 nights of a changing site with 90 days of history: the rows of each table, and the file."""
    logs.configure("error", "json")
    site, figures = Site(), {}
    with rig.scratch() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", resolving_to(lambda _: site.address))
        crawld, calendar, changing = Crawld(folder), Calendar(patch), Changing(site)
        for night in range(365):
            calendar.days = night
            changing.crawl(crawld, night, keep_versions="90d")
            if night + 1 in (100, 200, 300, 365):
                sizes = crawld.rows_by_table() | {"kilobytes": (crawld.state / "crawld.db").stat().st_size // 1000}
                for name, size in sizes.items():
                    figures.setdefault(name, []).append(size)
    site.stop()
    return figures


def flipped_bytes():
    """It ends with an error if any of them breaks a promise."""
    logs.configure("error", "json")
    site = Site()
    with rig.scratch() as folder:
        counts = flips.campaign(folder, site, range(200))
    site.stop()
    return counts
