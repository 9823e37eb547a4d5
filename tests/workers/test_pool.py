"""When `processes = "auto"` adds processes, whatever machine the test runs on."""

import contextlib
import os
import queue
import time

import pytest

from crawld.engine.jobs.credentials import Credentials
from crawld.model.tasks import Fetch
from crawld.rules import addresses
from crawld.settings.schema import JobSettings
from crawld.workers import pool
from tests.support.sites import page


class Imagined(pool.Machine):
    def __init__(self, cores, load):
        self.cores = lambda: cores
        self.cpu_seconds = lambda: load * time.monotonic()


@pytest.mark.parametrize(
    ("cores", "load", "hosts", "children"),
    [(2, 1.0, 40, 2), (2, 0.2, 40, 0), (2, 1.0, 1, 2), (1, 1.0, 40, 0)],
    ids=["busy", "idle", "one host", "one core"],
)
def test_auto_adds_processes_only_where_they_can_help(site, monkeypatch, cores, load, hosts, children):
    monkeypatch.setattr(pool, "_CHECK_EVERY", 0)
    site.otherwise, results = page(), queue.SimpleQueue()
    fetch_settings, access = (
        Credentials(JobSettings()).fetch_settings,
        addresses.access_for("always", site.address, is_seed_host=True),
    )
    with contextlib.closing(pool.Pool(4, None, results.put, Imagined(cores, load))) as workers:
        for _ in range(3):
            for number in range(40):
                workers.submit(Fetch(number, "page", site.url(), {}, fetch_settings, access), f"host {number % hosts}")
            workers.flush()
            assert [results.get(timeout=30).status for _ in range(40)] == [200] * 40
            workers.check()
        assert len(workers.pids) == children


@pytest.mark.parametrize("spare", [0, 1])
def test_children_keep_to_a_core_each_only_if_they_are_as_many_as_the_cores(site, spare):
    cores = os.sched_getaffinity(0)
    with contextlib.closing(pool.Pool(4, len(cores) + spare, (results := queue.SimpleQueue()).put)) as workers:
        _fetch_from_many_hosts(workers, site, results, 20 * len(cores))
        allowed = [os.sched_getaffinity(pid) for pid in workers.pids]
    if len(cores) == 1 or spare:
        assert all(own == cores for own in allowed)
    else:
        assert sorted(map(list, allowed)) == [[core] for core in sorted(cores)]


def test_very_many_threads_are_in_children_from_the_start(site):
    with contextlib.closing(pool.Pool(256, None, (results := queue.SimpleQueue()).put, Imagined(2, 0))) as workers:
        _fetch_from_many_hosts(workers, site, results, 40)
        assert len(workers.pids) == 2


def _fetch_from_many_hosts(workers, site, results, hosts):
    site.otherwise = page()
    fetch_settings, access = (
        Credentials(JobSettings()).fetch_settings,
        addresses.access_for("always", site.address, is_seed_host=True),
    )
    for number in range(hosts):
        workers.submit(Fetch(number, "page", site.url(), {}, fetch_settings, access), f"host {number}")
    workers.flush()
    assert [results.get(timeout=30).status for _ in range(hosts)] == [200] * hosts
