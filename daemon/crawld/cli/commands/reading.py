"""The commands that give out pages and their changes."""

import itertools
import sys
import time
from collections.abc import Generator, Iterator
from typing import Any

import click

from crawld.cli import screen
from crawld.cli.common import Context, command, show_list
from crawld.errors import NotFoundError
from crawld.model.times import rfc3339
from crawld.outputs import lookup
from crawld.outputs.exports import changes as feed
from crawld.outputs.read_ahead import read_ahead
from crawld.outputs.terminal import printable
from crawld.settings.schema import DaemonSettings
from crawld.store.database import AwayError
from crawld.store.reader import Reader

_RUN = click.option("--run", type=click.IntRange(1, 2**62), metavar="N", help="Of this run, not the last.")
SINCE = click.option("--since", type=click.IntRange(0, 2**62), metavar="SEQ", help="Only what changed after SEQ.")
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_RECONNECT_EVERY = 2.0
_FOLLOW_EVERY = 0.25


@command()
@click.argument("url")
@_RUN
@click.option("--text", "as_text", is_flag=True, help="Its visible text.")
@click.option("--raw", is_flag=True, help="The bytes as the site sent them, before any script has run.")
@click.option("--suspect", is_flag=True, help="The suspect answer, not the good copy.")
def show(context: Context, url: str, run: int | None, as_text: bool, raw: bool, suspect: bool) -> None:
    """Print a stored page."""
    import json

    from crawld.content import charset
    from crawld.outputs.exports import pages
    from crawld.outputs.exports.deriving import text_of

    with Reader.open(context.place) as store, store.snapshot():
        job, row = lookup.known_url(store, context.job, url)
        row, answer = pages.stored_page(store, row, run, suspect=suspect)
        body = pages.body_of(store, row, answer)
        rendering = pages.rendering_of(store, row, answer) if raw else None
        said = text_of(store, job, row, answer) if as_text else None
    source = charset.decode_as(body, answer.encoding) if body is not None and answer.encoding else None
    if context.as_json:
        names = ("outcome", "run", "seq", "status", "title", "description", "content_type", "encoding", "size")
        facts = {name: getattr(answer, name) for name in names} | {"fetched_at": rfc3339(answer.fetched_at)}
        facts["rendered"] = answer.rendering is not None
        screen.json_lines(
            [{"job": job.name, "url": row.url, **facts, "headers": json.loads(answer.headers), "html": source}]
        )
        return
    if body is None:
        raise NotFoundError(f"the body of {row.url} was not kept (keep_bodies = false); --json shows its fields")
    if run is None and (answer.seq != row.version or lookup.is_stale(job, row)):
        screen.note(
            f"This answer is from run {answer.run}. The URL is now {row.outcome}: {row.detail or 'unconfirmed'}"
        )
    if as_text:
        source = said
    if source is None and (as_text or sys.stdout.isatty()):
        why = f"has no text ({answer.problem})" if answer.problem else f"is {answer.content_type}, not text"
        raise NotFoundError(f"{row.url} {why}; to get its bytes, redirect the output to a file")
    if rendering and not as_text:
        body, source = rendering.raw, charset.decode(rendering.raw, None)[0]
    if source is not None and sys.stdout.isatty():
        print(printable(source.replace("\r\n", "\n"), keep="\n\t"))
    else:
        sys.stdout.buffer.write(body if source is None or raw else (source + "\n" * as_text).encode())


@command()
@click.argument("url")
@_RUN
@click.option("--words", is_flag=True, help="Mark the changed words as [-old-] and {+new+}, for a pipe or a file.")
def diff(context: Context, url: str, run: int | None, words: bool) -> None:
    """Show how a page's title, text and links last changed."""
    found = context.client().get("diff", job=context.job, url=url, run=run)
    if context.as_json:
        screen.json_lines([found])
        return
    for sign, side in (("---", found["old"]), ("+++", found["new"])):
        when = f"run {side['run']}, {screen.local_time(side['fetched_at'])}"
        click.secho(f"{sign} {side['url']}  {when}", bold=True)
    for line, marks in zip(found["lines"], found["marks"], strict=True):
        print(_with_marks(line, marks or [], in_words=words))


def _with_marks(line: str, marks: list[list[int]], *, in_words: bool) -> str:
    said, bounds = [], [0, *itertools.chain(*marks), len(line)]
    for number, (start, end) in enumerate(itertools.pairwise(bounds)):
        piece, is_marked = printable(line[start:end]), number % 2 == 1
        if is_marked and in_words:
            piece = f"[-{piece}-]" if line[0] == "-" else f"{{+{piece}+}}"
        said.append(click.style(piece, _COLOURS.get(line[0]), reverse=is_marked) if sys.stdout.isatty() else piece)
    return "".join(said)


@command()
@_RUN
@SINCE
@click.option("--follow", is_flag=True, help="Go on printing changes as they come.")
def changes(context: Context, run: int | None, since: int | None, follow: bool) -> None:
    """List what is new, changed, moved, gone or removed: in the last run, or after SEQ."""

    told: list[tuple[str, int]] = []

    def show_change(change: dict[str, Any]) -> str:
        extra = {"moved": " -> {final_url}", "removed": " ({reason})"}.get(change["change"], "")
        if (of_run := (change["job"], change["run"])) not in told[-1:]:
            told.append(of_run)
            screen.note("Run {1} of {0}:".format(*of_run))
        return f"{change['change']:<8} {change['url']}{extra.format(**change)}"

    if follow:
        items = _followed(context.place, context.job, run, since)
    else:
        items = context.client().get("changes", job=context.job, run=run, since=since)
    show_list(context, items, show_change, "No changes.")
    if not (told or context.as_json or since is not None):
        for name, job in context.client().get("status", job=context.job)["jobs"].items():
            if job["run"]:
                screen.note(f"That is run {run or job['run']} of {name}. `crawld runs` lists the others.")


def _news(
    store: Reader, job: str | None, run: int | None, since: int | None
) -> Generator[dict[str, Any] | int, None, None]:
    """The changes, and then the seq to go on from."""
    with store.snapshot(settled=True):
        yield from feed.changes(store, job, run, since)
        yield max(store.settled_seq, since or 0)


def _followed(place: DaemonSettings, job: str | None, run: int | None, since: int | None) -> Iterator[dict[str, Any]]:
    """Reads the store itself, so it carries on while the daemon or the database restarts."""
    while True:
        try:
            with Reader.open(place) as store:
                while True:
                    for change in read_ahead(_news(store, job, run, since), place):
                        if isinstance(change, int):
                            run, since = None, change
                        else:
                            yield change
                            since = since if since is None else change["seq"]
                    sys.stdout.flush()
                    time.sleep(_FOLLOW_EVERY)
        except AwayError as error:
            if since is None:
                raise
            screen.note(f"{error}; trying again")
            time.sleep(_RECONNECT_EVERY)
