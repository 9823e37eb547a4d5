"""The changes command."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from crawld.cli import describe, following, screen
from crawld.cli.common import Context, command, show_list
from crawld.cli.options import RUN, SINCE
from crawld.exceptions import UsageError
from crawld.model.records import Job
from crawld.outputs import lookup
from crawld.outputs.exports import changes as feed
from crawld.store.reader import Reader


@command()
@RUN
@SINCE
@click.option("--follow", is_flag=True, help="Go on printing changes as they come.")
@click.option("--alerts", is_flag=True, help="The times that the job's rules have fired, and not its changes.")
@click.option("--format", "kind", type=click.Choice(["atom"]), help="As a feed, with the diffs.")
def changes(context: Context, run: int | None, since: int | None, follow: bool, alerts: bool, kind: str | None) -> None:
    """List what is new, changed, moved, gone or removed: in the last run, or after SEQ."""
    if follow and (alerts or kind):
        raise UsageError("--follow takes neither --alerts nor --format; the setting atom keeps a feed up to date")
    if kind:
        _as_a_feed(context, run, since, alerts)
    elif alerts:
        fired = context.client().get("alerts", job=context.job, run=run, since=since)
        show_list(context, fired, describe.firing, "No rule has fired.")
    else:
        _as_a_list(context, run, since, follow)


def _as_a_feed(context: Context, run: int | None, since: int | None, of_alerts: bool) -> None:
    from crawld.outputs.atom import feed as atom
    from crawld.outputs.conditions import firings

    with Reader.open(context.location) as store, store.snapshot(settled=True):
        feed.changes(store, context.job, run, since)  # which refuses a wrong run or cursor

        def entries(job: Job) -> Iterator[atom.Entry]:
            if of_alerts:
                return atom.of_firings(store, firings.stored(store, job, run, since))
            logged = feed.entries(store, since or 0, job.id, (run or job.last_run) if since is None else None)
            return atom.of_changes(store, job, (entry for entry in logged if entry.change))

        jobs = lookup.jobs(store, context.job)
        sys.stdout.buffer.writelines(atom.document(store, jobs, (each for job in jobs for each in entries(job))))


def _as_a_list(context: Context, run: int | None, since: int | None, follow: bool) -> None:
    shown: list[tuple[str, int]] = []

    def show_change(change: dict[str, Any]) -> str:
        extra = {"moved": " -> {final_url}", "removed": " ({reason})"}.get(change["change"], "")
        if (of_run := (change["job"], change["run"])) not in shown[-1:]:
            shown.append(of_run)
            screen.note("Run {1} of {0}:".format(*of_run))
        return f"{change['change']:<8} {change['url']}{extra.format(**change)}"

    if follow:

        def read(store: Reader, cursor: int | None) -> Iterator[dict[str, Any]]:
            return feed.changes(store, context.job, run if cursor == since else None, cursor)

        items = following.rows(context.location, read, since)
    else:
        items = context.client().get("changes", job=context.job, run=run, since=since)
    show_list(context, items, show_change, "No changes.")
    if not (shown or context.as_json or since is not None):
        for name, job in context.client().get("status", job=context.job)["jobs"].items():
            if job["run"]:
                screen.note(f"That is run {run or job['run']} of {name}. `crawld runs` lists the others.")
