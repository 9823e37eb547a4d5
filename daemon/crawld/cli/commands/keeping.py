"""The commands that check, copy and move the store."""

import sys
from pathlib import Path

import click

from crawld.cli import screen
from crawld.cli.common import FILE, Context, command
from crawld.errors import UnreadablePageError, UsageError
from crawld.model.times import counted
from crawld.settings import config as configs
from crawld.store import folder
from crawld.store.database import RESCUE

_SHOWN = 100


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
        screen.say("\n".join(["The store is damaged:", *(f"  {problem}" for problem in problems), f"{RESCUE}."]))
    else:
        screen.say(f"The store is sound: {_contents(sizes)}.")
    sys.exit(1 if problems else 0)


@command(job=False)
@click.argument("into", type=FILE, metavar="DIR")
@click.option("--keep", type=click.IntRange(1), metavar="N", help="Make a dated folder in DIR, and keep the latest N.")
def backup(context: Context, into: Path, keep: int | None) -> None:
    """Copy the store, also while it runs, into a new state folder, and verify the copy."""
    from crawld.store import copying, retention

    series, into = into, retention.next_folder(into) if keep else into
    sizes, damaged, withheld = copying.back_up(context.place, into.absolute())
    if keep and not damaged:  # a damaged copy must not push a sound one out
        retention.thin(series, keep)
    said = f"Backed up to {into} and verified: {_contents(sizes)}."
    if withheld:
        said += f" A backup holds no secret, so after a restore give these again: {', '.join(withheld)}."
    context.tell({"backup": str(into.absolute()), **sizes, "withheld": withheld}, said)
    _fail_over(damaged)


def _fail_over(damaged: list[str]) -> None:
    if damaged:
        first = f"the copy was kept, though it has the original's damage; {RESCUE}:"
        raise UnreadablePageError("\n  ".join([first, *damaged[:_SHOWN]]))


@command(job=False)
@click.argument("into", type=FILE, metavar="DIR")
def rescue(context: Context, into: Path) -> None:
    """Copy all that can be read of a damaged store into a new state folder, and queue what was lost."""
    from crawld.store.rescue import rescuing

    sizes, losses = rescuing.rescue(context.place, into.absolute())
    lines = [f"Rescued to {into} and verified: {_contents(sizes)}."]
    if losses.page_count:
        lines.append(f"Lost the copies of {counted(losses.page_count, 'page')}, and queued them:")
        lines += [f"  {url}" for url in losses.pages[:_SHOWN]] + ["  and more"] * (losses.page_count > _SHOWN)
    lines += [f"Lost {what}." for what in losses.others]
    if len(lines) == 1:
        lines.append("Nothing was lost.")
    lines.append(f"Move {context.state} away, put {into} in its place, and start crawld.")
    lost = {"lost_pages": losses.page_count, "lost_urls": losses.pages, "lost": losses.others}
    context.tell({"rescued": str(into.absolute()), **sizes, **lost}, "\n".join(lines))


@command(job=False)
@click.argument("url", metavar="POSTGRESQL_URL")
def migrate(context: Context, url: str) -> None:
    """Copy the SQLite store to PostgreSQL, and verify the copy. The state stays as it is."""
    from crawld.store import copying

    place, destination = context.place, configs.load(None, {"store": url}).daemon
    if destination.store is None:
        raise UsageError("give a URL that starts with postgresql://; `crawld backup` makes a SQLite copy")
    sizes, damaged, _ = copying.migrate(place, destination)
    hint = "Set `store` to that URL, and start crawld."
    if place.store is None and folder.holder(place.state):
        hint = f"A crawld still runs on SQLite, and the copy lacks what it does from now on. Stop it. {hint}"
    context.tell({"migrated": True, **sizes}, f"Copied and verified: {_contents(sizes)}. {hint}")
    _fail_over(damaged)
