"""A run's warnings and hints, in the form that users get."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from crawld.model.records import Finding

EXAMPLES = 5
WARNING, HINT = True, False

Found = tuple[bool, Finding]  # with whether it is a warning


def finding(code: str, count: int, examples: Iterable[str], advice: str, fix: dict[str, Any] | None = None) -> Finding:
    """`fix` has the settings that would set it right, each with its whole new value."""
    found = {"code": code, "count": count, "examples": list(islice(examples, EXAMPLES)), "advice": advice}
    return found | {"set": fix} if fix else found
