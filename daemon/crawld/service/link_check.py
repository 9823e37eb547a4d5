"""Checks links that leave a job's scope, by a crawl of their own that is thrown away."""

import itertools
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from crawld.outputs import lookup
from crawld.outputs.exports import links
from crawld.rules import link_health
from crawld.service import foreground
from crawld.settings import config
from crawld.settings.schema import HostSettings
from crawld.store.reader import Reader

# The job's manners and its way out, but none of its credentials.
_INHERITED = (
    *("delay", "per_host", "connect_timeout", "read_timeout", "deadline", "retry_wait", "backoff"),
    *("robots", "user_agent", "proxy", "ca_file", "private_addresses", "exclude"),
)


def of_job(loaded: config.Config, name: str | None) -> dict[str, dict[str, dict[str, Any]]]:
    def leaving() -> Iterator[str]:
        with store.snapshot():  # which ends before the first request
            graph = links.Graph(store, job)
            yield from itertools.chain(graph.leaving_scope(), graph.unfetched_assets(), graph.kept_private())

    with Reader.open(loaded.daemon) as store:
        job = lookup.one_job(store, name)
        return check(loaded.settings_of(job.name, job.settings), leaving(), loaded.hosts)


def check(
    of_the_job: config.Raw, urls: Iterable[str], paces: dict[str, HostSettings]
) -> dict[str, dict[str, dict[str, Any]]]:
    """The links that are "broken", and those that stay "unchecked"."""
    settings = {key: of_the_job[key] for key in _INHERITED if key in of_the_job}
    if settings.get("private_addresses", "seeds") == "seeds":
        settings["private_addresses"] = "never"  # these seeds are strangers' links
    # No type is wanted, so no body is downloaded.
    settings |= {"max_depth": 0, "retries": 1, "keep_bodies": False, "content_types": ["none/none"]}
    found: dict[str, dict[str, dict[str, Any]]] = {"broken": {}, "unchecked": {}}
    with tempfile.TemporaryDirectory(prefix="crawld-links-") as scratch:
        seed_file, state = Path(scratch, "links.txt"), Path(scratch, "state")
        with seed_file.open("w") as file:
            file.write("url\t\n")
            written = sum(file.write(f"{url}\t\n") for url in urls)
        if not written:
            return found
        own_config = replace(config.load(None, settings | {"state": str(state)}), hosts=paces)
        request = foreground.Request(own_config, seed_file=seed_file)
        with foreground.prepared(request) as daemon:
            daemon.crawl(None)
        with Reader.open(request.config.daemon) as store:
            [own] = store.jobs()
            rows = (row for batch in store.batches(own, "all") for row in batch)
            for row in rows:
                end = lookup.end_of_redirects(store, row)
                if (verdict := link_health.of(end)) in found:
                    found[verdict][row.url] = links.failure(store, own, row.url, end)
    return found
