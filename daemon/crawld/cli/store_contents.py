"""What the commands that check or copy the store say of it."""

from crawld.exceptions import UnreadablePageError
from crawld.model.times import counted
from crawld.store.errors import RESCUE

SHOWN = 100


def contents(sizes: dict[str, int]) -> str:
    return f"{counted(sizes['urls'], 'URL')}, {sizes['bodies']:,} bodies"


def fail_over(damaged: list[str]) -> None:
    if damaged:
        first = f"the copy was kept, though it has the original's damage; {RESCUE}:"
        raise UnreadablePageError("\n  ".join([first, *damaged[:SHOWN]]))
