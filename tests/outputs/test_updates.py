"""`updates`, applied in order from any cursor, equals the export."""

import json
import random
import subprocess

import pytest

import crawld as package
from crawld.exceptions import PrunedError, UsageError
from tests.support.handbook import Handbook
from tests.support.sites import page

FIELDS = ("id", "url", "title", "description", "main_text")


def applied(index, updates):
    index = dict(index)
    for update in updates:
        if update["op"] == "delete":
            index.pop(update["id"], None)
        else:
            index[update["id"]] = {name: value for name, value in update.items() if name not in ("op", "seq")}
    return index


def exported(crawld, chunks, fields=FIELDS):
    return {row["id"]: row for row in crawld.rows(*() if chunks else fields, chunks=chunks)}


@pytest.mark.each_store
@pytest.mark.parametrize("chunks", [False, True])
def test_it_equals_the_export_from_any_cursor_through_edits_and_new_settings(crawld, site, calendar, chunks):
    book, dice, readers = Handbook(site), random.Random(5), []
    settings = {3: {"chunk_size": 300}, 5: {"content": "h1"}, 6: {"content": "none", "follow_only": ["/$"]}}
    crawld.crawl(site.url(), max_pages=2)  # too few for a template
    readers.append(({}, None))
    for night in range(9):
        for index, cursor in list(readers):
            updates = crawld.get("updates", since=cursor, chunks=chunks)
            assert applied(index, updates) == exported(crawld, chunks)
            assert [each["seq"] for each in updates] == sorted(each["seq"] for each in updates)
        # The last reader goes on, and another is stopped in the middle of what it has been sent.
        for count in (dice.randrange(len(updates)) + 1, len(updates)) if updates else ():
            readers.append((applied(index, updates[:count]), updates[count - 1]["seq"]))
        readers = [*dice.sample(readers[:-2], min(len(readers[:-2]), 2)), *readers[-2:]]
        book.pass_a_day(dice)
        calendar.days += 1
        crawld.crawl(recrawl=True, max_pages="none", **settings.get(night, {}))
    assert crawld.problems() == []


def test_an_edited_paragraph_sends_its_chunk_and_markup_sends_nothing(crawld, site):
    book = Handbook(site)
    crawld.crawl(site.url())
    cursor = json.loads(crawld.run("export", "--chunks").stderr)["seq"]
    first, second, third, *_ = book.pages
    book.pages[first][1][1][0] += " It is edited."
    book.extra[second] = "<span class=new></span>"
    book.publish()
    crawld.crawl(recrawl=True)
    [update] = crawld.json("updates", "--chunks", "--since", cursor)
    assert (update["op"], update["url"], "It is edited." in update["text"]) == ("upsert", site.url(first), True)
    assert crawld.json("updates", "--chunks", "--since", update["seq"]) == []
    assert list(package.updates(state=crawld.state, since=cursor, fields=["title"])) == []

    follower = crawld.start("updates", "--since", update["seq"], "--follow", stdout=subprocess.PIPE)
    del site.routes[third]
    crawld.crawl(recrawl=True)
    assert json.loads(follower.stdout.readline()).items() >= {"op": "delete", "url": site.url(third)}.items()


def test_a_config_that_is_newer_than_the_store_counts(crawld, site):
    Handbook(site, 3)
    config = crawld.folder / "crawld.toml"
    config.write_text(f'[jobs.a]\nseeds = ["{site.url()}"]\ndelay = 0\n')
    crawld.run("crawl")
    first = crawld.json("updates", "--chunks")
    config.write_text(config.read_text() + "chunk_size = 250\n")
    later = crawld.json("updates", "--chunks", "--since", first[-1]["seq"])
    assert later and applied({}, first + later) == {row["id"]: row for row in crawld.json("export", "--chunks")}


def test_what_cannot_be_kept_true_is_refused(crawld, site):
    book = Handbook(site, 3)
    crawld.crawl(site.url())
    pages = crawld.get("updates")
    with pytest.raises(UsageError, match="stale changes while its page does not"):
        crawld.get("updates", fields="url,stale")
    crawld.post("purge", job="default", match=f"{next(iter(book.pages))}$")
    assert applied({}, pages + crawld.get("updates", since=pages[-1]["seq"])) == exported(crawld, False)
    with pytest.raises(PrunedError, match="start over"):
        crawld.get("updates", since=pages[-1]["seq"], chunks=True)


@pytest.mark.each_store
def test_follow_only_pages_lead_on_and_are_in_no_export_or_feed(crawld, site):
    site.routes = {"/": page("/list/2", "/a"), "/list/2": page("/b"), "/a": page(text="A"), "/b": page(text="B")}
    summary = crawld.crawl(site.url(), follow_only=["/list/", r"\d/$"])
    assert crawld.pages() == {site.url("/a"), site.url("/b")} and summary["warnings"] + summary["hints"] == []
    site.routes |= {"/list/2": page("/b", "/c"), "/c": page(text="C")}
    assert crawld.recrawl() == {"/c": "new"} and crawld.outcomes()["/list/2"] == "follow_only"
    crawld.crawl(follow_only=["/list/", "/a$"])
    assert {(each["url"], each["change"]) for each in crawld.get("changes")} == {
        (site.url(), "new"),
        (site.url("/a"), "removed"),
    }
    assert crawld.problems() == []


def test_follow_only_holds_where_a_worker_must_ask_the_patterns(crawld, site, monkeypatch):
    monkeypatch.setattr("crawld.rules.patterns.Screen.prefetch", lambda *_: None)
    site.routes = {"/": page("/list"), "/list": page("/a"), "/a": page(text="A")}
    crawld.crawl(site.url(), follow_only=["/list"])
    assert crawld.pages() == {site.url(), site.url("/a")}
