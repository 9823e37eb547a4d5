"""The add command."""

import gc
from pathlib import Path

import click

from crawld.cli import screen
from crawld.cli.common import FILE, Context, command
from crawld.cli.steering import crawl_of
from crawld.exceptions import UsageError
from crawld.store import folder


@command()
@click.argument("urls", nargs=-1, metavar="[URL]...")
@click.option("--seeds", type=FILE, metavar="FILE", help="A list, table, JSON or .xlsx of URLs; - is standard input.")
def add(context: Context, urls: tuple[str, ...], seeds: Path | None) -> None:
    """Queue URLs, with or without a daemon up. It returns when they are on disk."""
    from crawld.control import seed_upload
    from crawld.settings.schema import SEED_OPTIONS, JobSettings, names, seed_options

    if not urls and seeds is None:
        raise UsageError("give a URL or --seeds FILE")
    settings = context.overrides.keys() & set(names(JobSettings)) - set(SEED_OPTIONS)
    if settings and folder.holder(context.state):
        raise UsageError(f"--set cannot change {', '.join(sorted(settings))} in a running crawld; edit its config")
    gc.set_threshold(200_000)  # a batch is many objects and no cycle
    with context.client() as client:
        response = seed_upload.add(client, context.job, urls, seeds, seed_options(context.overrides), _report_bad_line)
        crawl = crawl_of(response["job"])
        hint = f" {crawl} or `crawld serve` fetches them." if client.is_alone and response["added"] else ""
    context.tell(response, seed_upload.in_words(response, response["job"]) + hint)


def _report_bad_line(where: str, problem: str, text: str) -> None:
    screen.note(f"{where}: {problem}" + f": {text[:200]!r}" * bool(text))
