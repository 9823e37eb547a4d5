"""The links command."""

import itertools
from collections.abc import Callable
from typing import Any

import click

from crawld.cli.commands.looking import show_list
from crawld.cli.common import Context, command
from crawld.errors import UsageError
from crawld.model.times import counted
from crawld.outputs import lookup
from crawld.store.reader import Reader

_REFERRERS_SHOWN = 5


def _broken(link: dict[str, Any]) -> str:
    lines = [f"{link['url']}  {link['detail']}", *(f"    on {url}" for url in link["referrers"][:_REFERRERS_SHOWN])]
    more = link["inlinks"] - _REFERRERS_SHOWN
    return "\n".join(lines + [f"    and on {counted(more, 'more page')}"] * (more > 0))


_TEXTS: dict[str, Callable[[Any], str]] = {
    "in": lambda link: link["url"] + (f"  (through {link['via']})" if link["via"] else ""),
    "out": lambda link: link["url"],
    "broken": _broken,
    "rank": lambda page: "{rank:.6f} {inlinks:>7}  {url}".format(**page),
    "graph": lambda edge: f"{edge['source']} {edge['target']}",
}


@command()
@click.argument("what", type=click.Choice(list(_TEXTS)))
@click.argument("url", required=False)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="At most this many.")
@click.option("--external", is_flag=True, help="With broken: also request the links that leave the scope.")
def links(context: Context, what: str, url: str | None, limit: int | None, external: bool) -> None:
    """List the links in to or out of URL, the broken ones, the pages by PageRank, or all edges."""
    from crawld.outputs.exports.links import Graph

    if (url is None) == (what in ("in", "out")) or (external and what != "broken"):
        raise UsageError("use: links in URL, links out URL, links broken [--external], links rank or links graph")
    with Reader.open(context.place) as store, store.snapshot():
        if url and what == "out":
            job, row = lookup.known_url(store, context.job, url)
            items = Graph(store, job).outgoing(row)
        elif url:
            knowing = [
                (job, r) for job in lookup.jobs(store, context.job) if (r := lookup.row_as_typed(store, job, url))
            ]
            job = knowing[0][0] if len(knowing) == 1 else lookup.one_job(store, context.job)
            items = Graph(store, job).incoming(knowing[0][1].url if knowing else lookup.stored_form(url))
        else:
            job = lookup.one_job(store, context.job)
            graph = Graph(store, job)
            if what == "broken":
                failures = graph.failures()
                if external:
                    from crawld.service import link_check, logs

                    logs.configure("warning", "auto")
                    failures |= link_check.failures(job, graph.leaving_scope())
                items = graph.broken(failures)
            else:
                items = graph.ranks() if what == "rank" else graph.edges()
        show_list(context, itertools.islice(items, limit), _TEXTS[what], "There are none.")
