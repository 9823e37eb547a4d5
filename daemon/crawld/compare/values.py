"""The values of a job's `extract` and `items`, as lines. One that changes is a change of its page."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from lxml import etree

from crawld.extract import fields
from crawld.extract.content.template import Template
from crawld.model.reasons import Reason
from crawld.model.tasks import ExtractionRules, FetchError
from crawld.parse.document import Document
from crawld.parse.words import UNSPACED
from crawld.sandbox.pools import seconds_for
from crawld.sandbox.process import time_limit

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")


class Value(NamedTuple):
    lines: list[str]  # one for a field, and one for each item
    is_shown: bool  # the text that counts has its words, so a diff of that tells of it
    keys: Sequence[str] = ()  # of each item, if they have one


def extracted(document: Document, rules: ExtractionRules) -> dict[str, Any]:
    if names := [*rules.extract, *(fields.ITEMS + kind for kind in rules.items)]:
        try:
            with suppress(etree.XPathError):  # an export tells of that
                return fields.work_out(document, names, rules, Template())
        except FetchError as error:
            if error.fault.reason != Reason.BAD_ANSWER:  # broken JSON has no items
                raise
    return {}


def of(document: Document, rules: ExtractionRules, ignore_text: Iterable[str], text: list[str]) -> dict[str, Value]:
    """By name. `text` is what else counts of the page."""
    found = {name: value for name, value in extracted(document, rules).items() if value not in (None, [])}
    patterns, values = list(map(re.compile, ignore_text)), {}
    words = set(_WORD.findall("\n".join(text))) if found else set()
    for name, value in found.items():
        entries = [list(item.values()) for item in value] if name.startswith(fields.ITEMS) else [[value]]
        rows = [" | ".join(map(spelled, entry)) for entry in entries]
        lines = [f"{name}: {row}" for row in rows]
        for pattern in patterns:
            with time_limit(seconds_for(document.size), "ignore_text"):
                lines = [
                    pattern.sub("", f"{name}: {pattern.sub('', line.removeprefix(f'{name}: '))}") for line in lines
                ]
        key = rules.items[name.removeprefix(fields.ITEMS)].get("key") if name.startswith(fields.ITEMS) else None
        keys = [spelled(item[key]) for item in value] if key else ()
        values[name] = Value(lines, words.issuperset(_WORD.findall(" ".join(rows))), keys)
    return values


def spelled(value: Any) -> str:
    if isinstance(value, str):
        return " ".join(value.split())
    return "" if value is None else msgspec.json.encode(value, order="sorted").decode()


def as_lines(values: dict[str, Value], names: Iterable[str] | None = None) -> list[str]:
    return [line for name in sorted(values if names is None else values.keys() & names) for line in values[name].lines]
