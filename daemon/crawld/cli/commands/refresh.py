"""The refresh command."""

import click

from crawld.cli import screen
from crawld.cli.common import Context, command
from crawld.cli.steering import crawl_of
from crawld.exceptions import NotFoundError
from crawld.model.times import counted


@command()
@click.argument("urls", nargs=-1, required=True, metavar="URL...")
def refresh(context: Context, urls: tuple[str, ...]) -> None:
    """Fetch known pages again now, ahead of all others."""
    with context.client() as client:
        response = client.post("refresh", job=context.job, urls=urls)
        crawls = [crawl_of(job) for job, count in response["queued"].items() if count and client.is_alone]
    hint = f" {' and '.join(crawls[:3])} or `crawld serve` fetches them." if crawls else ""
    context.tell(response, f"Queued {counted(sum(response['queued'].values()), 'URL')} again.{hint}")
    for each in response["skipped"]:
        screen.note(f"{each['url']} is left out: {each['detail']}")
    if unknown := response["unknown"]:
        more = f" and {counted(len(unknown) - 1, 'more URL')}" if len(unknown) > 1 else ""
        raise NotFoundError(f"no job knows {unknown[0]}{more}; `crawld add` queues a new URL")
