"""What sitemap runs and polls save, and what they catch: `python -m tests.bench.freshness [WORK]...`."""

import contextlib
import json
import random
import shutil
import statistics
import sys
import time
from datetime import datetime

import pytest

from crawld.service import logs
from tests.bench import rig, web
from tests.support.dated import Board, DatedSite
from tests.support.nights import Calendar, codes
from tests.support.running import Crawld, children_of, kill, wait_for
from tests.support.service import Service
from tests.support.sites import Site, response

PAGES, EDITS = 10_000, 100
WGET2 = ["wget2", "--no-config", "-q", "-r", "-l", "inf", "-N"]


def _first_night(crawld):
    dated = DatedSite(Site(), PAGES, per_part=1000)
    crawld.crawl(dated.site.url(), revisit="sitemap", per_host=4)
    return dated


def _day(dated, calendar, dice):
    calendar.days += 0.5
    dated.edit(*(edited := dice.sample(range(PAGES), EDITS)))
    calendar.days += 0.5
    dated.site.log.clear()
    return {dated.site.url(dated.path(number)) for number in edited}


def nights(crawld, calendar):
    """Thirty of them, one each with `all` and wget2, and then those until a lie about one page is found."""
    dated, dice, requests, missed = _first_night(crawld), random.Random(1), [], 0
    rig.run([*WGET2, dated.site.url()], crawld.folder)
    for _ in range(30):
        edited = _day(dated, calendar, dice)
        assert crawld.crawl(recrawl=True)["warnings"] == []
        missed += len(edited ^ {change["url"] for change in crawld.get("changes")})
        requests.append(len(dated.site.log))
    figures = {"missed": missed, "most_requests": max(requests), "mean_requests": round(statistics.mean(requests))}
    dated.site.log.clear()
    rig.run([*WGET2, dated.site.url()], crawld.folder)
    figures["wget2_requests"] = len(dated.site.log)

    dated.edit(max(dated.modified, key=dated.modified.get), is_dated=False)  # which was confirmed last
    figures["nights_to_find_one_lie"] = 1
    while _day(dated, calendar, dice) and "false_lastmod" not in codes(crawld.crawl(recrawl=True)):
        figures["nights_to_find_one_lie"] += 1
        assert figures["nights_to_find_one_lie"] < 30
    _day(dated, calendar, dice)
    crawld.crawl(recrawl=True, revisit="all")
    return figures | {"all_requests": len(dated.site.log)}


def polite(crawld, calendar, delay=0.05):
    """One night of each, with one request at a time."""
    dated = _first_night(crawld)
    rig.run([*WGET2, dated.site.url()], crawld.folder)
    _day(dated, calendar, random.Random(1))
    started = time.monotonic()
    crawld.run("crawl", "--recrawl", f"--delay={delay}", "--set=per_host=1", env=calendar.env)
    ours = time.monotonic() - started
    dated.site.log.clear()
    # In seconds, since wget2 1.99 takes "50ms" for 50 minutes.
    theirs = rig.run([*WGET2, "--max-threads=1", f"--wait={delay}", dated.site.url()], crawld.folder)[0]
    assert len(dated.site.log) >= PAGES
    return {"seconds": round(ours, 1), "wget2_seconds": round(theirs, 1)}


def lies(crawld, calendar, tries=100):
    """A fifth of the pages change under their old dates: scattered, or in every other try side by side."""
    dated, caught = _first_night(crawld), 0
    _day(dated, calendar, random.Random(1))
    edits, saved = dict(dated.edits), shutil.copytree(crawld.state, crawld.folder / "saved")
    for seed in range(tries):
        dice, dated.edits = random.Random(seed), dict(edits)
        start = dice.randrange(PAGES - PAGES // 5)
        dated.edit(
            *(range(start, start + PAGES // 5) if seed % 2 else dice.sample(range(PAGES), PAGES // 5)), is_dated=False
        )
        shutil.rmtree(crawld.state)
        shutil.copytree(saved, crawld.state)
        dated.site.log.clear()
        process = crawld.start("crawl", "--recrawl", env=calendar.env)
        # No run that trusts the sitemap asks for so many, so the rest of it is spared.
        wait_for(lambda process=process: len(dated.site.log) > PAGES // 9 or process.poll() is not None)
        caught += process.poll() is None
        kill(process)
    return {"caught": caught, "tries": tries}


def _padded(listing):
    """To the size of a real list."""
    filler = web.Web(1, 1, 0).page(0, 0).partition(b"<main>")[2].partition(b"</main>")[0]
    return lambda request: response(listing(request).partition(b"\r\n\r\n")[2] + filler)


def polls(crawld, _, jobs=500, seconds=180):
    """Each job polls a list of 30 KB with a clock and a token each minute. There are five on a host."""
    sites = [Site(web.address(number)) for number in range(jobs // 5)]
    boards = [Board(sites[number // 5], 2, folder=f"/{number}") for number in range(jobs)]
    for number, board in enumerate(boards):
        board.site.routes[f"/{number}/"] = _padded(board.site.routes[f"/{number}/"])
    service, job = Service(crawld), {"poll_every": "1m", "delay": [0.3, 0.8], "scope": "prefix"}
    service.configure(**{f"j{n}": job | {"seeds": [each.list], "poll": [each.list]} for n, each in enumerate(boards)})
    service.start()
    wait_for(lambda: time.sleep(5) or all(each["last_poll_at"] for each in service.status()["jobs"].values()), 300)

    def spent():
        return sum(map(rig.cpu_seconds, [service.process.pid, *children_of(service.process.pid)]))

    for site in sites:
        site.log.clear()
    dice, published, before, started = random.Random(1), {}, spent(), time.time()
    while time.time() < started + seconds:
        if time.time() < started + seconds - 70:
            published[dice.choice(boards).publish()] = time.time()
        service.heard  # noqa: B018 (empties the socket, whose queue is short)
        time.sleep(2)
    share = (spent() - before) / (time.time() - started)
    stored = {each["url"]: each["at"] for each in crawld.get("changes", since=0)}
    waits = [datetime.fromisoformat(stored[url]).timestamp() - at for url, at in published.items()]
    targets = [request.target for site in sites for request in site.log]
    return {
        "share_of_a_core": round(share, 3),
        "notices": len(waits),
        "longest_wait": round(max(waits), 1),
        "polls": sum(target.endswith("/") for target in targets),
        "other_requests": sum(not target.endswith("/") for target in targets),
    }


if __name__ == "__main__":
    logs.configure("error", "text")
    works = {work.__name__: work for work in (nights, lies, polite, polls)}
    for name in sys.argv[1:] or works:
        with (
            rig.scratch() as folder,
            contextlib.closing(Crawld(folder)) as runner,
            pytest.MonkeyPatch.context() as patch,
        ):
            print(name, json.dumps(works[name](runner, Calendar(patch))), flush=True)
