"""What each rule sees in one version of a page. This runs in a worker process, since the patterns are the user's."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple
from urllib.parse import urljoin

from crawld.compare import files, values, views
from crawld.extract import fields
from crawld.extract.numbers import number_of
from crawld.model.tasks import Comparison, ExtractionRules
from crawld.parse import html, text
from crawld.parse.document import Document
from crawld.sandbox.pools import seconds_for
from crawld.sandbox.process import time_limit
from crawld.settings.alerts import OF_NUMBERS, AlertRule

_MOST_LINES = 2000
_LONGEST = 400  # characters that are kept of a line or a value
_OF_A_LINK = re.compile(r"(::attr\(|@)(href|src)\)?\s*$")
_TITLE_PARTS = re.compile(r" [-–—·] |[|_｜]|--|(?<=[^\x00-\x7f])-(?=[^\x00-\x7f])")


class Thing(NamedTuple):
    """An item, a line, or the page's own field."""

    key: int
    text: str
    is_match: bool = True  # of the rule's pattern
    digest: int = 0  # of the whole text
    number: Decimal | None = None
    item: dict[str, Any] | None = None


class Sighting(NamedTuple):
    things: list[Thing]
    links: int = 0  # a hash of them
    problem: str | None = None


def hash_of(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])


def of_page(
    document: Document | None,
    kept: dict[str, Any],
    language: str | None,
    rules: Sequence[AlertRule],
    comparison: Comparison,
    extraction: ExtractionRules,
) -> list[Sighting]:
    """Without a `document`, the page has the fields that were `kept`. `language` is that of its headers."""
    found, view, base = kept, None, ""
    if document and any(rule.items or rule.field_name for rule in rules):
        found = values.extracted(document, extraction)
    if document and document.is_html:
        language = document.tree.get("lang") or language
        base = html.base_of(document.tree, document.url)
    if document and any(rule.reads_text for rule in rules):
        view = (
            views.view(document, comparison)[0]
            if document.is_html
            else files.view(document, comparison, ExtractionRules())
        )
    sightings = []
    for rule in rules:
        with time_limit(seconds_for(document.size if document else 0), f"alerts: {rule.name}"):
            sightings.append(
                _of_text(rule, view) if rule.reads_text else _of_values(rule, found, extraction, language, base)
            )
    return sightings


def _of_text(rule: AlertRule, view: views.View | None) -> Sighting:
    if view is None:
        return Sighting([])
    if rule.pattern is None:
        return Sighting([Thing(0, (view.title or "")[:_LONGEST], digest=hash_of(view.digest()))])
    # A title's parts count apart, since the site's name may have the word.
    lines = [*_TITLE_PARTS.split(view.title or ""), *(line.replace(text.CELL, " | ") for line in view.lines)]
    things: list[Thing] = []
    for line in dict.fromkeys(each.strip() for each in lines):
        if line and (found := re.search(rule.pattern, line)) and len(things) < _MOST_LINES:
            start = max(min(found.start() - _LONGEST // 4, len(line) - _LONGEST), 0)
            things.append(Thing(hash_of("".join(line.split())), "…" * bool(start) + line[start : start + _LONGEST]))
    return Sighting(things, hash_of(view.links))


def _of_values(
    rule: AlertRule, found: dict[str, Any], extraction: ExtractionRules, language: str | None, base: str
) -> Sighting:
    if rule.items:
        kind, things = extraction.items[rule.items], dict[int, Thing]()
        key = kind.get("key")
        for item in found.get(fields.ITEMS + rule.items) or ():
            identity = hash_of(values.spelled(item[key] if key and item.get(key) not in (None, "") else item))
            if identity not in things and any(map(values.spelled, item.values())):
                # It is judged as the page has it, so that a site's move changes no item.
                shown = {name: _shown(each, kind["fields"].get(name), base) for name, each in item.items()}
                thing = _thing(rule, identity, _subject(rule, item), language)
                things[identity] = thing._replace(text=_said(_subject(rule, shown))[:_LONGEST], item=shown)
        seen = list(things.values())
    else:
        seen = [_thing(rule, 0, found.get(rule.field_name) if rule.field_name else "", language)]
    return Sighting(seen, problem=next(_problems(rule, seen), None))


def _subject(rule: AlertRule, item: dict[str, Any]) -> Any:
    return (
        item.get(rule.field_name) if rule.field_name else " | ".join(filter(None, map(values.spelled, item.values())))
    )


def _shown(value: Any, selector: Any, base: str) -> Any:
    """A link is made absolute, since a message has no page that it could be relative to."""
    if not isinstance(value, str):
        return value
    if value and _OF_A_LINK.search(str(selector)):
        with suppress(ValueError):
            value = urljoin(base, value)
    return value[:_LONGEST]


def _said(value: Any) -> str:
    return values.spelled(None if value == [] else value)


def _thing(rule: AlertRule, key: int, value: Any, language: str | None) -> Thing:
    said, first = _said(value), value[0] if isinstance(value, list) and value else value
    is_match = re.search(rule.pattern, said) is not None if rule.pattern else bool(said or not rule.field_name)
    number = number_of(first, language) if rule.condition in OF_NUMBERS else None
    return Thing(key, said[:_LONGEST], is_match, hash_of(said), number)


def _problems(rule: AlertRule, things: list[Thing]) -> Iterator[str]:
    """One item of many may be without a price, as when it is sold out."""
    if rule.condition in OF_NUMBERS and all(each.number is None for each in things):
        yield from (f"{rule.field_name} is no number: {each.text[:60]!r}" for each in things if each.text)
