"""The search command."""

import os
from typing import Any

import click

from crawld.cli import screen
from crawld.cli.common import Context, command, show_list
from crawld.service import accounts
from crawld.store.reader import Reader


@command()
@click.argument("words", nargs=-1, required=True)
@click.option("--host", metavar="HOST", help="Only this host's pages.")
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="At most this many.")
def search(context: Context, words: tuple[str, ...], host: str | None, limit: int) -> None:
    """Find the pages that have all WORDS, the best first. Words in double quotes must stand together."""
    query = " ".join(words)
    if os.access(context.state, os.W_OK):
        found = _search_here(context, query, host, limit)
    else:  # only a daemon can bring the index up to date
        found = context.client().get("search", job=context.job, q=query, host=host, limit=limit)
    show_list(
        context,
        found,
        lambda page: f"{page['title'] or ''}\n  {page['url']}\n  {page['snippet']}\n",
        "Nothing matches.",
    )


def _search_here(context: Context, query: str, host: str | None, limit: int) -> list[dict[str, Any]]:
    from crawld.outputs.search import searching

    place = context.location
    accounts.act_as_owner(place.state)
    with Reader.open(place) as store, store.snapshot(settled=True):
        index = searching.opened(store)
        with screen.progress(lambda: f"Indexing: {index.indexed:,} pages"):
            return searching.search(index, store, context.job, query, host, limit)
