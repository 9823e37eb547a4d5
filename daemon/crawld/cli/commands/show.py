"""The show command."""

import sys

import click

from crawld.cli import screen
from crawld.cli.common import Context, command
from crawld.cli.options import AT, RUN
from crawld.errors import NotFoundError, UsageError
from crawld.model.times import rfc3339
from crawld.outputs import lookup, moments
from crawld.outputs.terminal import printable
from crawld.store.reader import Reader


@command()
@click.argument("url")
@RUN
@AT
@click.option("--text", "as_text", is_flag=True, help="Its visible text.")
@click.option("--raw", is_flag=True, help="The bytes as the site sent them, before any script has run.")
@click.option("--suspect", is_flag=True, help="The suspect response, not the good copy.")
def show(context: Context, url: str, run: int | None, at: str | None, as_text: bool, raw: bool, suspect: bool) -> None:
    """Print a stored page."""
    import json

    from crawld.outputs.exports import pages
    from crawld.outputs.exports.derived_fields import text_of
    from crawld.parse import charset

    moments.require_one(run, at)
    if suspect and at is not None:
        raise UsageError("only the last suspect response is kept, so --suspect takes no --at")
    with Reader.open(context.location) as store, store.snapshot():
        job, row = lookup.known_url(store, context.job, url)
        if at is None:
            row, response = pages.stored_page(store, row, run, suspect=suspect)
        else:
            row, response = pages.version_at(store, row, moments.at_time(store, job, at))
        body = pages.body_of(store, row, response)
        rendering = pages.rendering_of(store, row, response) if raw else None
        said = text_of(store, job, row, response) if as_text else None
    source = charset.decode_as(body, response.encoding) if body is not None and response.encoding else None
    if context.as_json:
        names = ("outcome", "run", "seq", "status", "title", "description", "content_type", "encoding", "size")
        facts = {name: getattr(response, name) for name in names} | {"fetched_at": rfc3339(response.fetched_at)}
        facts["rendered"] = response.rendering is not None
        screen.json_lines(
            [{"job": job.name, "url": row.url, **facts, "headers": json.loads(response.headers), "html": source}]
        )
        return
    if body is None:
        raise NotFoundError(f"the body of {row.url} was not kept (keep_bodies = false); --json shows its fields")
    if run is None and at is None and (response.seq != row.version or lookup.is_stale(job, row)):
        screen.note(
            f"This response is from run {response.run}. The URL is now {row.outcome}: {row.detail or 'unconfirmed'}"
        )
    if as_text:
        source = said
    if source is None and (as_text or sys.stdout.isatty()):
        why = f"has no text ({response.problem})" if response.problem else f"is {response.content_type}, not text"
        raise NotFoundError(f"{row.url} {why}; to get its bytes, redirect the output to a file")
    if rendering and not as_text:
        body, source = rendering.raw, charset.decode(rendering.raw, None)[0]
    if source is not None and sys.stdout.isatty():
        print(printable(source.replace("\r\n", "\n"), keep="\n\t"))
    else:
        sys.stdout.buffer.write(body if source is None or raw else (source + "\n" * as_text).encode())
