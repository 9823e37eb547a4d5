"""The lists of links that the command and the dashboard give."""

import itertools
from collections import Counter
from collections.abc import Generator, Iterator
from typing import Any

from crawld.model.times import counted
from crawld.outputs import lookup
from crawld.outputs.exports.links import Graph
from crawld.settings.schema import DaemonSettings
from crawld.store.reader import Reader

CHECKS = ("broken", "unchecked")

Checked = dict[str, dict[str, dict[str, Any]]]  # links that were requested for the list: by verdict, and then by URL


def is_a_list(what: str, url: str | None) -> bool:
    return what in (("in", "out") if url is not None else (*CHECKS, "rank", "graph"))


def not_checked(unchecked: Counter[str]) -> str:
    causes = ", ".join(f"{count:,} {reason}" for reason, count in unchecked.most_common())
    return f"Not checked: {counted(unchecked.total(), 'link')} ({causes})"


def listed(
    location: DaemonSettings,
    job_name: str | None,
    what: str,
    url: str | None,
    limit: int | None,
    outside: Checked | None,
    unchecked: Counter[str],
) -> Generator[dict[str, Any], None, None]:
    """With the broken links, it counts the others that have no verdict, by their reasons."""
    with Reader.open(location) as store, store.snapshot():
        if url and what == "out":
            job, row = lookup.known_url(store, job_name, url)
            graph = Graph(store, job)
            items = graph.outgoing(row)
        elif url:
            knowing = [(job, r) for job in lookup.jobs(store, job_name) if (r := lookup.row_as_typed(store, job, url))]
            graph = Graph(store, knowing[0][0] if len(knowing) == 1 else lookup.one_job(store, job_name))
            items = graph.incoming(knowing[0][1].url if knowing else lookup.stored_form(url))
        else:
            graph = Graph(store, lookup.one_job(store, job_name))
            if what in CHECKS:
                graph.require_pages()
            if outside:
                outside = {verdict: graph.with_redirects_to(checked) for verdict, checked in outside.items()}
            if what == "broken":
                unchecked.update(link["reason"] for link in _unchecked(graph, outside))
                items = graph.linked(graph.failures() | (outside["broken"] if outside else {}))
                items = itertools.chain(items, graph.broken_anchors())
            elif what == "unchecked":
                items = _unchecked(graph, outside)
            else:
                items = graph.ranks() if what == "rank" else graph.edges()
        yield from itertools.islice(items, limit)
        graph.omissions.raise_if_any()


def _unchecked(graph: Graph, outside: Checked | None) -> Iterator[dict[str, Any]]:
    known = graph.without_verdict() | graph.unfollowed()
    if outside is None:
        return graph.linked(graph.unfetched_assets() | graph.outside() | known)
    not_asked = {url: link for url, link in known.items() if link["reason"] not in ("out_of_scope", "private_address")}
    return graph.linked(not_asked | outside["unchecked"])
