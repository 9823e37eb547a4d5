"""Traps end with default settings, and honest sites are not cut short."""

import itertools
import random
import re
from datetime import date, timedelta
from urllib.parse import parse_qsl, urlencode

import pytest

from tests.support.sites import page

REAL = [f"/real/{name}" for name in ("about", "news", "contact")]


def calendar_by_month(target):
    year, month = map(int, re.findall(r"\d+", target))
    months = (divmod(year * 12 + month - 1 + step, 12) for step in (-1, 1))
    return [f"/cal?year={y}&month={m + 1}" for y, m in months], f"No events in {date(2000, month, 1):%B} {year}"


def calendar_by_day(target):
    day = date.fromisoformat(target[-10:])
    return [f"/events/{day + timedelta(step)}" for step in (-1, 1, 7)], f"Nothing on {day:%A, %d %B %Y}"


def calendar_by_offset(target):
    return [f"/calendar/{int(target.rpartition('/')[2]) + 1}"], f"Week {target}"


def deeper(target):
    return ["x/", "y/", "z/"], f"You asked for {target}"


def filters(target):
    chosen = dict(parse_qsl(target.partition("?")[2]))
    links = [f"/shop?{urlencode(chosen | {name: value})}" for name in "abcdefg" for value in ("red", "big", "new")]
    return links, f"Products that are {' '.join(chosen.values())}"


def empty_series(target):
    return [f"/list?page={int(target.partition('=')[2]) + 1}"], "No more results"


@pytest.mark.parametrize(
    ("entrance", "trap"),
    [
        ("/cal?year=2025&month=1", calendar_by_month),
        ("/events/2025-01-01", calendar_by_day),
        ("/calendar/0", calendar_by_offset),
        ("/deep/", deeper),
        ("/shop", filters),
        ("/list?page=1", empty_series),
    ],
)
def test_a_trap_ends_and_the_real_pages_are_there(crawld, site, entrance, trap):
    def respond(request):
        links, text = trap(request.target)
        return page(*links, text=text)

    site.otherwise = respond
    site.routes = {"/robots.txt": page(), "/": page(entrance, REAL[0])}
    site.routes |= {path: page(after, text=path) for path, after in zip(REAL, [*REAL[1:], "/"], strict=True)}
    result = crawld.crawl(site.url(), per_host=8)
    assert crawld.pages() >= {site.url(path) for path in REAL}
    assert result["skips"]["trap"] and result["ok"] < 1200
    [skipped, *_] = crawld.rows("url", outcome="skipped")
    assert "trap_budget" in crawld.why(skipped["url"])["detail"]

    assert crawld.crawl(recrawl=True)["ok"] <= result["ok"]
    assert crawld.crawl(trap_budget="none", max_pages=result["ok"] + 50)["ok"] == result["ok"] + 50


@pytest.mark.parametrize("form", ["{}?PHPSESSID={}", "{};jsessionid={}", "{}?s={}", "/(S({1})){0}"])
def test_session_ids(crawld, site, form):
    dice = random.Random(1)

    def respond(request):
        number = int((re.findall(r"/p(\d+)", request.target) or [0])[0])
        session = dice.randbytes(16).hex()
        return page(*(form.format(f"/p{n % 30}", session) for n in (0, number + 1, number + 2)), title=f"Page {number}")

    site.otherwise = respond
    result = crawld.crawl(site.url(), threads=2)  # a budget is overdrawn by what is in flight
    assert {row["title"] for row in crawld.rows("title")} == {f"Page {number}" for number in range(30)}
    assert result["ok"] < 250


@pytest.mark.parametrize(
    ("form", "size"),
    [("/item?id={}", 5000), ("/view.php?mod=a&lang=en&id={}", 1500), ("/doc/{:032x}", 1500), ("/a/b/c/d/e/{}", 1500)],
)
@pytest.mark.slow
def test_a_large_honest_site_is_not_cut_short(crawld, site, form, size):
    paths = [form.format(number) for number in range(size)]
    site.routes = {path: page(*paths[n + 1 : n + 9], text=f"Item {n}") for n, path in enumerate(paths)}
    assert crawld.crawl(site.url(paths[0]), per_host=8)["ok"] == size


def test_a_dated_archive_with_real_articles_is_no_calendar(crawld, site):
    paths = [f"/news/{date(2020, 1, 1) + timedelta(number)}" for number in range(600)]
    words = ("".join(letters) for letters in itertools.product("bcdkqxz", repeat=4))
    site.routes = {path: page(*paths[n + 1 : n + 5], text=f"On {next(words)}") for n, path in enumerate(paths)}
    assert crawld.crawl(site.url(paths[0]), per_host=8)["ok"] == 600
