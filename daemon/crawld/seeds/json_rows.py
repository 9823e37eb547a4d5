"""The entries of a seed file in JSON or JSON Lines, as rows of a table."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from crawld.exceptions import UsageError
from crawld.seeds.table_layout import names_urls

_ARRAY = re.compile(r"""\s*\[\s*["{\[\]]""")
_OBJECT = re.compile(r"""\s*\{\s*["}]""")
_PREAMBLE = re.compile(r"\A(?:\s*+(?:#|//\s|```).*+)*+")  # comments, or the fence of a block of Markdown
_DEEPEST = 5  # objects within objects whose fields are columns


def format_of(start: str) -> str | None:
    """json or jsonl, for a text that starts so. Else None."""
    start = _PREAMBLE.sub("", start.replace("\r", "\n"), count=1)
    if not _OBJECT.match(start):
        return "json" if _ARRAY.match(start) else None
    first, _, rest = start.lstrip().partition("\n")
    entry = _decoded(first)
    if not isinstance(entry, dict):
        return "jsonl" if rest.lstrip("\n").startswith("{") else "json"
    names_a_url = any(names_urls(key) and isinstance(value, str) for key, value in entry.items())
    has_a_list = any(isinstance(value, list) for value in entry.values())
    return "jsonl" if rest.strip() or names_a_url or not has_a_list else "json"


def _decoded(line: str) -> Any:
    """A line that is not JSON stands for itself, and so gives a bad row."""
    try:
        return msgspec.json.decode(line.rstrip().removesuffix(","))
    except (msgspec.DecodeError, RecursionError):
        return line.strip()


def is_damaged(text: str) -> bool:
    """Whether it starts as JSON does, and is not."""
    return text.startswith(("{", "[", '"')) and _decoded(text) == text


def of_lines(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Any]]:
    return ((number, _decoded(line)) for number, line in lines)


def of_document(pieces: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """The items of its outermost arrays, numbered. It is never whole in memory."""
    import ijson

    events = ijson.basic_parse(ijson.from_iter(map(str.encode, pieces)), use_float=True, multiple_values=True)
    number, depth, builder = 0, 0, ijson.ObjectBuilder()  # the depth counts from such an array
    try:
        for event, value in events:
            if depth == 0 or (depth == 1 and event == "end_array"):
                depth = int(event == "start_array")
                continue
            builder.event(event, value)
            depth += event.startswith("start_") - event.startswith("end_")
            if depth == 1:
                number += 1
                yield number, builder.value
                builder = ijson.ObjectBuilder()
    except ijson.JSONError as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"is not valid JSON after entry {number}: {cause}") from None


def fields(entry: Any, prefix: str = "") -> dict[str, str]:
    """By their dotted names. A list's items go by their numbers, and a bare value has the name ""."""
    if isinstance(entry, list) and not prefix:
        return {str(number): _text(item) for number, item in enumerate(entry, 1)}
    if not isinstance(entry, dict) or prefix.count(".") >= _DEEPEST:
        return {prefix.removesuffix("."): _text(entry)}
    return {name: text for key, value in entry.items() for name, text in fields(value, f"{prefix}{key}.").items()}


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()
    return text.replace("\0", "\ufffd")
