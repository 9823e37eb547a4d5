import queue

import pytest

from crawld.engine.jobs.credentials import Credentials
from crawld.http.memory_budget import MemoryBudget
from crawld.http.resolver import Resolver
from crawld.model.tasks import Access, Fetch
from crawld.settings.schema import JobSettings, parse
from crawld.workers.threads import ThreadPool


@pytest.fixture(params=["requests", "curl"])
def fetch(request):
    """On each transport. Its `names` stand in for DNS: each maps to addresses, or to a function that gives them."""
    names, results = {}, queue.SimpleQueue()
    resolver = Resolver(lambda name: names[name]() if callable(names[name]) else names[name])
    workers = ThreadPool(4, results.put, MemoryBudget(), resolver)

    def run(url, private=True, **settings):
        credentials = Credentials(parse(JobSettings, settings))
        headers = credentials.headers("", with_credentials=True)
        workers.submit(
            Fetch(1, "page", url, headers, credentials.fetch_settings, Access(private), by_curl=request.param == "curl")
        )
        return results.get(timeout=60)

    run.names = names
    yield run
    workers.close()
