"""The links command."""

import itertools
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import click

from crawld.cli import ending, screen
from crawld.cli.common import Context, command, show_list
from crawld.exceptions import UsageError
from crawld.model.times import counted
from crawld.outputs import lookup
from crawld.outputs.read_ahead import read_ahead
from crawld.store.reader import Reader

_REFERRERS_SHOWN = 5


def _broken(link: dict[str, Any]) -> str:
    lines = [f"{link['url']}  {link['detail']}"]
    lines += [f"    {hop['status']} to {after['url']}" for hop, after in itertools.pairwise(link["chain"])]
    lines += [f"    on {url}" for url in link["referrers"][:_REFERRERS_SHOWN]]
    more = link["inlinks"] - _REFERRERS_SHOWN
    return "\n".join(lines + [f"    and on {counted(more, 'more page')}"] * (more > 0))


_TEXTS: dict[str, Callable[[Any], str]] = {
    "in": lambda link: link["url"] + (f"  (through {link['via']})" if link["via"] else ""),
    "out": lambda link: link["url"],
    "broken": _broken,
    "unchecked": _broken,
    "rank": lambda page: "{rank:.6f} {inlinks:>7}  {url}".format(**page),
    "graph": lambda edge: f"{edge['source']} {edge['target']}",
}


@command()
@click.argument("what", type=click.Choice(list(_TEXTS)))
@click.argument("url", required=False)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="At most this many.")
@click.option("--external", is_flag=True, help="With broken or unchecked: also request the links that leave the scope.")
@click.option("--strict", is_flag=True, help="With broken or unchecked: exit with status 3 if there are any.")
def links(context: Context, what: str, url: str | None, limit: int | None, external: bool, strict: bool) -> None:
    """List the links in to or out of URL, the broken or unchecked ones, the pages by PageRank, or all edges."""
    from crawld.outputs.exports import link_lists

    if not link_lists.is_a_list(what, url) or ((external or strict) and what not in link_lists.CHECKS):
        raise UsageError(
            "use: links in URL, links out URL, links broken|unchecked [--external] [--strict], "
            "links rank or links graph"
        )
    outside = _check_outside(context) if external else None
    unchecked: Counter[str] = Counter()
    items = read_ahead(
        link_lists.listed(context.location, context.job, what, url, limit, outside, unchecked), context.location
    )
    has_any = show_list(context, items, _TEXTS[what], "There are none.")
    if what in link_lists.CHECKS:
        _note_warnings(context)
    if unchecked:
        more = ", and --external asks those outside the scope" if "out_of_scope" in unchecked and not external else ""
        more += ". The setting assets, or --external, checks embedded files" if "no_assets" in unchecked else ""
        more += ". On a site of your own, robots_meta = false follows nofollow" if "nofollow" in unchecked else ""
        listing = "`crawld links unchecked --external`" if external else "`crawld links unchecked`"
        listing += " with the same --set" if external and context.config().job_overrides else ""
        note = f"{link_lists.not_checked(unchecked)}. {listing} lists them{more}."
        screen.note(screen.as_typed(note, context.options(context.job)))
    if strict and has_any:
        sys.exit(ending.WITH_WARNINGS)


def _note_warnings(context: Context) -> None:
    with Reader.open(context.location) as store:
        job = lookup.one_job(store, context.job)
        run, is_unfinished = store.last_finished_run(job.id), store.unfinished_run(job) is not None
    if is_unfinished:
        screen.note(f"Run {job.last_run} has not finished, so this list may be incomplete or out of date.")
    elif run and run.warnings:
        codes = ", ".join(dict.fromkeys(warning["code"] for warning in run.warnings))
        note = f"The last run has warnings ({codes}), so this list may be incomplete. `crawld status` has them."
        screen.note(screen.as_typed(note, context.options(context.job)))


def _check_outside(context: Context) -> dict[str, dict[str, dict[str, Any]]]:
    from crawld.service import link_check, logs

    logs.configure("warning", "auto", without=["run_warning", "origin_given_up"])  # the list itself tells of those
    return link_check.of_job(context.config(), context.job)
