"""The migrate command."""

import click

from crawld.cli.common import Context, command
from crawld.cli.store_contents import contents, fail_over
from crawld.exceptions import UsageError
from crawld.settings import config as configs
from crawld.store import folder


@command(job=False)
@click.argument("url", metavar="POSTGRESQL_URL")
def migrate(context: Context, url: str) -> None:
    """Copy the SQLite store to PostgreSQL, and verify the copy. The state stays as it is."""
    from crawld.store import copies

    place, destination = context.location, configs.load(None, {"store": url}).daemon
    if destination.store is None:
        raise UsageError("give a URL that starts with postgresql://; `crawld backup` makes a SQLite copy")
    sizes, damaged, _ = copies.migrate(place, destination)
    hint = "Set `store` to that URL, and start crawld."
    if place.store is None and folder.holder(place.state):
        hint = f"A crawld still runs on SQLite, and the copy lacks what it does from now on. Stop it. {hint}"
    context.tell({"migrated": True, **sizes}, f"Copied and verified: {contents(sizes)}. {hint}")
    fail_over(damaged)
