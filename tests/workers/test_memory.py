"""What a process that runs for months may keep of the pages that it has read and stored."""

import contextlib
import queue
import threading
from pathlib import Path

import pytest
from lxml import etree

from crawld.engine.jobs.credentials import Credentials
from crawld.http.memory_budget import MemoryBudget
from crawld.model.tasks import Access, Fetch
from crawld.sandbox import memory
from crawld.settings.schema import JobSettings
from crawld.workers.threads import ThreadPool
from tests.support.sites import page

PAGES, NAMES_IN_A_PAGE, SHIFT, AT_ONCE = 120, 100, 5, 3


@pytest.mark.parametrize("by_curl", [False, True], ids=["requests", "curl"])
def test_the_names_of_attributes_do_not_pile_up_in_the_parser(site, monkeypatch, by_curl):
    monkeypatch.setattr(memory, "TASKS_PER_THREAD", SHIFT)
    for number in range(PAGES):
        markup = "".join(f"<i data-v-{number}-{each}></i>" for each in range(NAMES_IN_A_PAGE))
        site.routes[f"/{number}"] = page(text=markup)
    fetch_settings, results, responses = Credentials(JobSettings()).fetch_settings, queue.SimpleQueue(), []

    def deliver(result):
        results.put((result.id, result.status, etree.memory_debugger.dict_size()))

    etree.HTML("<p>")  # the names of this thread are counted in with those of the others
    before = etree.memory_debugger.dict_size()
    with contextlib.closing(ThreadPool(AT_ONCE, deliver, MemoryBudget())) as workers:
        for first in range(0, PAGES, AT_ONCE):
            for number in range(first, first + AT_ONCE):
                workers.submit(
                    Fetch(number, "page", site.url(f"/{number}"), {}, fetch_settings, Access(True), by_curl=by_curl)
                )
            responses += [results.get(timeout=60) for _ in range(AT_ONCE)]

    assert sorted(response[:2] for response in responses) == [(number, 200) for number in range(PAGES)]
    most_names = max(names for *_, names in responses)
    assert NAMES_IN_A_PAGE <= most_names < before + 3 * SHIFT * NAMES_IN_A_PAGE


def test_a_thread_stays_on_while_the_machine_allows_no_other(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    threads = queue.SimpleQueue()
    is_wanted = iter([True, True, False])

    def shift():
        monkeypatch.setattr(threading.Thread, "start", refuse)
        threads.put(threading.current_thread())
        return next(is_wanted)

    memory.start_recycled("worker", shift)
    assert len({threads.get(timeout=60) for _ in range(3)}) == 1


def reads_of_this_thread():
    counts = dict(line.split(": ") for line in Path("/proc/thread-self/io").read_text().splitlines())
    return int(counts["rchar"])


def test_a_trim_empties_the_cache_of_the_store(crawld, monkeypatch):
    monkeypatch.setattr(memory, "_TRIM_EVERY", 0)
    crawld.state.mkdir()
    text = "x" * 1_000_000

    def bytes_read_for_the_text():
        before = reads_of_this_thread()
        assert store.meta("text") == text
        return reads_of_this_thread() - before

    with crawld.writer() as store:
        with store.write() as tx:
            tx.set_meta("text", text)
        assert bytes_read_for_the_text() < len(text) / 10
        memory.Trimmer(store.db.drop_cache).trim_if_due()
        assert bytes_read_for_the_text() > len(text)
