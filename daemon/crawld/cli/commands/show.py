"""The show command."""

import sys

import click

from crawld.cli import screen
from crawld.cli.common import Context, command
from crawld.cli.options import AT, RUN
from crawld.exceptions import NotFoundError
from crawld.outputs import lookup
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
    from crawld.outputs.exports import pages
    from crawld.outputs.exports.derived_fields import text_of
    from crawld.outputs.reports import stored_page
    from crawld.parse import charset

    with Reader.open(context.location) as store, store.snapshot():
        page = stored_page.read(store, context.job, url, run, at, suspect)
        job, row, response, body = page.job, page.row, page.response, page.body
        rendering = pages.rendering_of(store, row, response) if raw else None
        source = text_of(store, job, row, response) if as_text else page.source
    if context.as_json:
        screen.json_lines([page.as_json()])
        return
    if body is None:
        raise NotFoundError(f"the body of {row.url} was not kept (keep_bodies = false); --json shows its fields")
    if run is None and at is None and (response.seq != row.version or lookup.is_stale(job, row)):
        screen.note(
            f"This response is from run {response.run}. The URL is now {row.outcome}: {row.detail or 'unconfirmed'}"
        )
    if source is None and (as_text or sys.stdout.isatty()):
        why = f"has no text ({response.problem})" if response.problem else f"is {response.content_type}, not text"
        raise NotFoundError(f"{row.url} {why}; to get its bytes, redirect the output to a file")
    if rendering and not as_text:
        body, source = rendering.raw, charset.decode(rendering.raw, None)[0]
    if source is not None and sys.stdout.isatty():
        print(printable(source.replace("\r\n", "\n"), keep="\n\t"))
    else:
        sys.stdout.buffer.write(body if source is None or raw else (source + "\n" * as_text).encode())
