"""What working out content costs, and how right it is: `python -m tests.bench.content [ARTICLES]`."""

import contextlib
import itertools
import json
import random
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import trafilatura

from crawld.parse.words import UNSPACED
from crawld.service import logs
from tests.bench import rig
from tests.support import manuals, news, programs
from tests.support.nights import article, word
from tests.support.running import Crawld, path_of
from tests.support.service import Service
from tests.support.sites import Site, response


def timed(crawld, *command):
    started = time.monotonic()
    lines = crawld.run(*command).stdout.splitlines()
    return time.monotonic() - started, lines


def manual(crawld):
    with programs.serving_folder(programs.PYTHON_MANUAL) as url:
        pages = crawld.crawl(url)["pages"]
    seconds, _ = timed(crawld, "export", "--fields=url,markdown")
    print(f"Markdown of {pages} pages: {seconds:.1f} s")
    seconds, _ = timed(crawld, "search", "asyncio")
    print(f"Indexing them: {seconds:.1f} s, {pages / seconds:.0f} pages a second")


def parts_kept(crawld, name):
    counts, lost = manuals.measure(crawld, manuals.MANUALS[name])
    lost = Counter(kind for _, kind, _ in lost)
    print(f"{name}, lost:", ", ".join(f"{lost[kind]} of {count:,} {kind}" for kind, count in sorted(counts.items())))


def chinese_news(crawld):
    pages, site = {f"/n/{number}": news.news(number) for number in range(1980)}, Site()
    site.routes = {path: response(each.html) for path, each in pages.items()}
    crawld.crawl(*map(site.url, pages), max_depth=0)
    rows = crawld.rows("url", "published", "summary", "main_text", "author", "language")
    right = sum(not news.mistakes(pages[path_of(row["url"])], row) for row in rows)
    print(f"Made-up Chinese news: {right} of {len(rows)} right in every field")


def _shingles(said):
    """Each run of four words. In a script without spaces, each character counts as a word."""
    words = re.findall(rf"[{UNSPACED}]|[^\W{UNSPACED}]+", said or "")
    return Counter(zip(words, words[1:], words[2:], words[3:], strict=False))


def _f1(texts, truths):
    pairs = [(_shingles(said), _shingles(truth)) for said, truth in zip(texts, truths, strict=True)]
    precision = statistics.mean((found & true).total() / max(found.total(), 1) for found, true in pairs)
    recall = statistics.mean((found & true).total() / max(true.total(), 1) for found, true in pairs)
    return statistics.harmonic_mean([precision, recall])


def articles(crawld, folder):
    """`folder` has each page as html/NAME.html, and its article's text as txt/NAME.txt."""
    names = [path.stem for path in folder.glob("html/*.html") if (folder / f"txt/{path.stem}.txt").exists()]
    pages, site = {f"/{name}": (folder / f"html/{name}.html").read_text() for name in names}, Site()
    site.routes = {path: response(html, kind="text/html; charset=utf-8") for path, html in pages.items()}
    crawld.crawl(*map(site.url, pages), max_depth=0, robots_meta=False)
    ours = {path_of(row["url"]): row["main_text"] for row in crawld.rows("url", "main_text")}
    truths = [(folder / f"txt/{name}.txt").read_text() for name in names]
    theirs = [trafilatura.extract(html, include_comments=False) for html in pages.values()]
    print(
        f"F1 on {len(names)} articles: {_f1(map(ours.get, pages), truths):.3f}, trafilatura {_f1(theirs, truths):.3f}"
    )


def large_json(crawld):
    site = Site()

    def night(number, *command):
        choose = random.Random(number)
        rows = [{"id": n, "name": f"item {choose.random()}", "price": choose.random()} for n in range(200_000)]
        site.routes["/"] = response(json.dumps(rows), kind="application/json")
        return rig.run([*rig.CRAWLD, *command], crawld.folder, every=0.05)

    night(1, "crawl", site.url(), "--set=max_bytes=20MB")
    for name, *command in (("Comparing", "crawl", "--recrawl"), ("Showing", "diff", site.url())):
        seconds, samples = night(2, *command)
        print(f"{name} 15 MB of JSON that has all changed: {seconds:.1f} s, {max(samples)[0]} MB")


def large_index(crawld):
    choose, site = random.Random(1), Site()
    words = [word(number) for number in range(20_000)]
    weights = list(itertools.accumulate(1 / (rank + 1) for rank in range(len(words))))

    def page(request):
        said = " ".join(choose.choices(words, cum_weights=weights, k=200))
        return article(request.target, f"{said} {news.news(int(request.target[1:])).paragraphs[0]}")

    site.otherwise, site.routes["/robots.txt"] = page, response(status=404)
    crawld.crawl(*(site.url(f"/{number}") for number in range(100_000)), max_depth=0, per_host=8)
    service = Service(crawld)
    service.configure()
    service.start()
    crawld.start("search", "qb", stdout=subprocess.DEVNULL).wait()
    for query in ("qb", "qb+qc+qd", "%22qb+qc%22", word(15_000), "%E5%B1%85%E6%B0%91"):
        times = []
        for _ in range(9):
            started = time.monotonic()
            hits = service.call("GET", f"/search?q={query}")[1].splitlines()
            times.append(time.monotonic() - started)
        assert json.loads(hits[0])["snippet"]
        print(f"A search of 100,000 pages for {query}: {1000 * statistics.median(times):.0f} ms")


if __name__ == "__main__":
    logs.configure("warning", "text")
    usual = [
        manual,
        *(partial(parts_kept, name=name) for name in manuals.MANUALS),
        chinese_news,
        large_json,
        large_index,
    ]
    works = [partial(articles, folder=Path(name)) for name in sys.argv[1:]] or usual
    for work in works:
        with rig.scratch() as folder, contextlib.closing(Crawld(folder)) as runner:
            work(runner)
