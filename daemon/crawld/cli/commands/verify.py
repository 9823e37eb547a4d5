"""The verify command."""

import sys

from crawld.cli import screen
from crawld.cli.common import Context, command
from crawld.cli.store_contents import contents
from crawld.store.errors import RESCUE


@command(job=False)
def verify(context: Context) -> None:
    """Check the store's integrity, counters and body hashes."""
    from crawld.store import verify as checks
    from crawld.store.reader import Reader

    with Reader.open(context.location) as store, store.snapshot():
        report = checks.report(store)
    problems = report["problems"]
    if context.as_json:
        screen.json_lines([report])
    elif problems:
        screen.say("\n".join(["The store is damaged:", *(f"  {problem}" for problem in problems), f"{RESCUE}."]))
    else:
        screen.say(f"The store is sound: {contents(report)}.")
    sys.exit(1 if problems else 0)
