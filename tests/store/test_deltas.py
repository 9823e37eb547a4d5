"""Old versions are stored as differences."""

import itertools
import random

import pytest

from crawld.exceptions import UnreadablePageError
from crawld.outputs.exports import pages
from crawld.parse import compression
from crawld.store import bodies
from crawld.store.reader import Reader
from tests.support.nights import word
from tests.support.running import Crawld
from tests.support.sites import response

pytestmark = pytest.mark.each_store

_dice = random.Random(1)
TEXT = "".join(f"<p>{' '.join(word(_dice.randrange(9999)) for _ in range(30))}" for _ in range(60))


def body(number):
    return f"<title>Log</title>{TEXT}<p>Entry {number}".encode()


def crawl(crawld, site, numbers, path="/", **settings):
    for number in numbers:
        site.routes[path] = response(body(number))
        crawld.crawl(site.url(path), recrawl=True, **settings)
    crawld.post("prune")


def stored(crawld, url, job="default"):
    """Each version's body, or None if it cannot be read."""
    with Reader.open(crawld.place) as store, store.snapshot():
        row, found = store.find_one(store.job_named(job).id, url, "127.0.0.1"), []
        for version in pages.versions_of(store, row):
            try:
                found.append(pages.body_of(store, row, version))
            except UnreadablePageError:
                found.append(None)
        return found


def table(crawld):
    """Each body's id, whether it is whole, and its size."""
    with Reader.open(crawld.place) as store, store.snapshot():
        return store.db.execute("SELECT id, base = 0, length(compressed) FROM bodies ORDER BY id")


def test_chains_are_short_and_one_damaged_byte_costs_no_more_than_one(crawld, site, monkeypatch):
    monkeypatch.setattr(bodies, "MOST_DELTAS", 3)
    crawl(crawld, site, range(10))
    assert stored(crawld, site.url()) == list(map(body, range(10))) and crawld.problems() == []
    assert [bool(is_whole) for _, is_whole, _ in table(crawld)] == [False, False, False, True] * 2 + [False, True]
    assert all(size < 100 for _, is_whole, size in table(crawld) if not is_whole)

    with crawld.writer() as store, store.write() as tx:
        seventh = table(crawld)[6][0]
        [(delta, _)] = tx.db.rows("body", id=seventh)
        tx.db.update("bodies", ("id",), ("compressed",), [(seventh, delta[:-2] + bytes([delta[-2] ^ 1]) + delta[-1:])])
    left = [None if number in (4, 5, 6) else body(number) for number in range(10)]
    assert stored(crawld, site.url()) == left
    assert len(crawld.problems()) == 3 and all("an earlier response" in problem for problem in crawld.problems())

    backup, rescued = Crawld(crawld.folder / "backup"), Crawld(crawld.folder / "rescued")
    crawld.start("backup", backup.state).wait()
    assert stored(backup, site.url()) == left
    crawld.run("rescue", rescued.state)
    assert stored(rescued, site.url()) == list(filter(None, left)) and rescued.problems() == []


@pytest.mark.parametrize("is_edited_meanwhile", [False, True])
def test_a_damaged_copy_that_is_fetched_again_keeps_its_past(crawld, site, is_edited_meanwhile):
    crawl(crawld, site, [1, 2])
    with crawld.writer() as store, store.write() as tx:
        tx.db.update("bodies", ("id",), ("compressed",), [(table(crawld)[-1][0], b"damaged")])
    assert stored(crawld, site.url()) == [None, None] and crawld.problems()
    crawl(crawld, site, [2 + is_edited_meanwhile])
    if is_edited_meanwhile:
        assert "dropped as damaged" in crawld.run("export", "--run=2", status=1).stderr
    else:
        assert stored(crawld, site.url()) == list(map(body, [1, 2, 2])) and crawld.problems() == []
        assert [row["change"] for row in crawld.get("history", url=site.url())] == ["new", "changed", "restated"]
        assert crawld.rows("html", run=2) == [{"html": body(2).decode()}]


def test_a_current_copy_is_whole_also_when_it_was_a_delta_or_is_anothers_old_version(crawld, site):
    crawl(crawld, site, [1], "/still", job="other")
    crawl(crawld, site, [1, 2, 3, 2], job="default")
    assert [bool(is_whole) for _, is_whole, _ in table(crawld)] == [True, True, False]
    assert stored(crawld, site.url()) == list(map(body, [1, 2, 3, 2])) and crawld.problems() == []


def test_a_purge_leaves_none_of_its_bodies_and_all_of_the_others(crawld, site):
    crawl(crawld, site, [1, 2], job="default")
    crawl(crawld, site, [1, 3], job="other")
    crawld.post("purge", job="default", all=True)
    crawl(crawld, site, [1, 2], job="third")
    crawld.post("purge", job="other", all=True)
    assert stored(crawld, site.url(), "third") == [body(1), body(2)]
    assert len(table(crawld)) == 2 and crawld.problems() == []


def test_a_count_drops_versions_from_the_middle_of_a_chain(crawld, site):
    for night in range(6):
        site.routes["/"] = response(body(min(night, 1)) + b"<p class=n%d>" % night)
        crawld.crawl(site.url(), recrawl=True, keep_versions=2)
        crawld.post("prune")
    assert [each[-5:] for each in stored(crawld, site.url())] == [b"s=n0>", b"s=n1>", b"s=n5>"]
    assert [bool(is_whole) for _, is_whole, _ in table(crawld)] == [False, False, True] and crawld.problems() == []


@pytest.mark.sqlite_only
@pytest.mark.parametrize("size", [1, 5000, 12_000_000])
def test_a_small_edit_takes_a_small_delta_at_any_size(size):
    old = random.Random(1).randbytes(size)
    new = b"".join(itertools.chain([b"edited"], (old[: size // 2], b"here", old[size // 2 :])))
    delta = compression.delta(old, new)
    assert compression.patched(new, delta) == old and len(delta) < 100 + size / 500
