"""Two writers on one PostgreSQL store, with their transactions open at the same time."""

import contextlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from crawld.model.records import LogEntry, Response, Site, Url
from crawld.store.errors import ConflictError, NeedsExclusiveError
from crawld.store.lock_modes import exclusive_on, shared_on
from crawld.store.reader import Reader
from tests.support.running import Crawld, wait_for

BESIDE = shared_on([1])


@pytest.fixture
def crawld(postgres, tmp_path):
    runner = Crawld(tmp_path, postgres.new_database())
    runner.state.mkdir()
    return runner


@pytest.fixture
def writers(crawld):
    with crawld.writer() as one, crawld.writer() as other:
        one.db.part, other.db.part = 1, 2
        yield one, other


@pytest.fixture
def elsewhere():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def someone_waits(postgres, crawld):
    query = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
    return wait_for(lambda: postgres.sql(query, crawld.store))


def add_url(tx, url):
    row = Url(tx.next_url_id(1), 1, url, 0, 1)
    tx.write_urls(1, [row], [])
    return row


def add_page(tx, digest=b"same"):
    seq = tx.ids.next_seq()
    response = Response(seq, 1, 1, 1, "ok", 0.0, 200, "[]", digest=digest)
    tx.append([LogEntry(seq, 1, 1, 1, "http://a/", 0.0, "new")], [response], {seq: b"body"})
    return response


def test_writers_commit_while_others_are_open(writers):
    one, other = writers
    with one.write(BESIDE) as first:
        rows = [add_url(first, "http://a/1")]
        first.count(1, 1, Counter(requests=2))
        assert first.totals(1, 1).queued == 1
        with other.write(BESIDE) as second:
            rows.append(add_url(second, "http://a/2"))
            second.count(1, 1, Counter(requests=3))
    assert sorted(one.urls([row.id for row in rows]), key=lambda row: row.url) == rows
    assert (one.totals(1, 1).queued, one.run_counts(1, 1)) == (2, {"requests": 5})
    with one.write() as tx:
        tx.gather_counts(1)
    assert one.db.execute("SELECT part, n FROM counters UNION ALL SELECT part, n FROM run_counts") == [(0, 2), (0, 5)]


@pytest.mark.parametrize("thing", ["new URL", "known URL", "origin", "body"])
def test_of_two_that_write_the_same_thing_the_later_keeps_nothing(writers, thing):
    one, other = writers
    with one.write() as tx:
        known = add_url(tx, "http://a/")
    write = {
        "new URL": lambda tx: add_url(tx, "http://a/\\" + "".join(map(str, range(2000)))),
        "known URL": lambda tx: tx.write_urls(1, [], [(known, replace(known, depth=1))]),
        "origin": lambda tx: tx.add_sites([Site(tx.ids.next_id("sites"), 1, "a", "http://a", "a")]),
        "body": add_page,
    }[thing]
    with pytest.raises(ConflictError), one.write(BESIDE) as later:
        assert later.meta("x") is None
        later.set_meta("x", 1)
        with other.write(BESIDE) as earlier:
            write(earlier)
        write(later)
    with one.write() as tx:
        assert tx.meta("x") is None


def test_a_writer_that_is_alone_waits_only_for_its_own_job(postgres, crawld, writers, elsewhere):
    one, other = writers

    def read_exclusive(job):
        with other.write(exclusive_on([job])) as tx:
            return tx.totals(1, 1).queued

    with one.write(BESIDE) as tx:
        add_url(tx, "http://a/")
        assert (tx.totals(1, 1).queued, read_exclusive(2)) == (1, 0)
        waiting = elsewhere(read_exclusive, 1)
        someone_waits(postgres, crawld)
    assert waiting.result() == 1


def test_a_writer_that_had_to_wait_sees_what_it_waited_for(postgres, crawld, writers, elsewhere):
    one, other = writers

    def read_shared():
        with other.write(BESIDE) as tx:
            return tx.meta("x")

    with one.write(exclusive_on([1])) as tx:
        tx.set_meta("x", 1)
        assert tx.meta("x") == 1
        waiting = elsewhere(read_shared)
        someone_waits(postgres, crawld)
    assert waiting.result() == 1


def test_a_body_that_another_job_begins_to_share_is_not_pruned(postgres, crawld, writers, elsewhere):
    one, other = writers
    with one.write() as tx:
        old = add_page(tx)

    def prune(lock_mode):
        with other.write(lock_mode) as tx:
            tx.delete_responses([old.seq])

    with pytest.raises(NeedsExclusiveError):
        prune(shared_on([2]))
    with one.write(BESIDE) as tx:
        new = add_page(tx)
        pruning = elsewhere(prune, exclusive_on([2]))
        someone_waits(postgres, crawld)
    pruning.result()
    assert (one.response(old.seq), one.compressed_body_of(new.seq)) == (None, b"body")


@pytest.mark.parametrize("does_commit", [True, False])
def test_the_feed_skips_no_seq_that_commits_late(postgres, crawld, writers, elsewhere, does_commit):
    one, other = writers
    third = crawld.writer()

    def follow():
        with Reader.open(crawld.place) as store, store.snapshot(settled=True):
            return [entry.seq for entry in store.feed(0, 10)], store.settled_seq

    with third, contextlib.ExitStack() as open_at_the_end:
        with contextlib.suppress(KeyError), one.write(BESIDE) as slow:
            first = add_page(slow, b"1").seq
            with other.write(BESIDE) as quick:
                second = add_page(quick, b"2").seq
            following = elsewhere(follow)
            someone_waits(postgres, crawld)
            add_page(open_at_the_end.enter_context(other.write(BESIDE)), b"3")
            with third.write(BESIDE) as latest:
                add_page(latest, b"4")
            if not does_commit:
                raise KeyError
        assert following.result() == ([first] * does_commit + [second], second)
