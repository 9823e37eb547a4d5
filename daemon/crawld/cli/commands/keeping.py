"""The commands that check, copy and move the store."""

import sys
from pathlib import Path

import click

from crawld.cli import screen
from crawld.cli.common import FILE, Context, command
from crawld.errors import UsageError
from crawld.model.times import counted
from crawld.settings import config as configs
from crawld.store import folder


def _contents(sizes: dict[str, int]) -> str:
    return f"{counted(sizes['urls'], 'URL')}, {sizes['bodies']:,} bodies"


@command(job=False)
def verify(context: Context) -> None:
    """Check the store's integrity, counters and body hashes."""
    from crawld.store import verify as checks
    from crawld.store.reader import Reader

    with Reader.open(context.place) as store, store.snapshot():
        problems = list(checks.problems(store))
        sizes = {} if problems else checks.sizes(store)
    if context.as_json:
        screen.json_lines([{"ok": not problems, "problems": problems, **sizes}])
    elif problems:
        screen.say("\n".join(["The store is damaged:", *(f"  {problem}" for problem in problems)]))
    else:
        screen.say(f"The store is sound: {_contents(sizes)}.")
    sys.exit(1 if problems else 0)


@command(job=False)
@click.argument("into", type=FILE, metavar="DIR")
def backup(context: Context, into: Path) -> None:
    """Copy the store, also while it runs, into a new state folder, and verify the copy."""
    from crawld.store import copying

    sizes = copying.back_up(context.place, into.absolute())
    context.tell({"backup": str(into.absolute()), **sizes}, f"Backed up to {into} and verified: {_contents(sizes)}.")


@command(job=False)
@click.argument("url", metavar="POSTGRESQL_URL")
def migrate(context: Context, url: str) -> None:
    """Copy the SQLite store to PostgreSQL, and verify the copy. The state stays as it is."""
    from crawld.store import copying

    place, destination = context.place, configs.load(None, {"store": url}).daemon
    if destination.store is None:
        raise UsageError("give a URL that starts with postgresql://; `crawld backup` makes a SQLite copy")
    sizes = copying.migrate(place, destination)
    hint = "Set `store` to that URL, and start crawld."
    if place.store is None and folder.holder(place.state):
        hint = f"A crawld still runs on SQLite, and the copy lacks what it does from now on. Stop it. {hint}"
    context.tell({"migrated": True, **sizes}, f"Copied and verified: {_contents(sizes)}. {hint}")
