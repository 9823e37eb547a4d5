import queue

import pytest

from crawld.engine.jobs.identity import Identity
from crawld.fetch.resolver import Resolver
from crawld.fetch.room import Room
from crawld.fetch.threads import ThreadPool
from crawld.model.tasks import Access, Fetch
from crawld.settings.schema import JobSettings, parse


@pytest.fixture(params=["requests", "curl"])
def fetch(request):
    """On each transport. Its `names` stand in for DNS: each maps to addresses, or to a function that gives them."""
    names, results = {}, queue.SimpleQueue()
    resolver = Resolver(lambda name: names[name]() if callable(names[name]) else names[name])
    workers = ThreadPool(4, results.put, Room(), resolver)

    def run(url, private=True, **settings):
        identity = Identity(parse(JobSettings, settings))
        headers = identity.headers("", with_credentials=True)
        workers.submit(
            Fetch(1, "page", url, headers, identity.profile, Access(private), by_curl=request.param == "curl")
        )
        return results.get(timeout=60)

    run.names = names
    yield run
    workers.close()
