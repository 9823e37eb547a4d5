"""Which of a job's selectors find something in a page, so that the verdict can name those that never do."""

from contextlib import suppress
from typing import Any

from lxml import etree

from crawld.extract import selectors
from crawld.parse.html import Element
from crawld.sandbox.pools import seconds_for
from crawld.sandbox.process import time_limit
from crawld.settings.extraction import item_rules
from crawld.settings.selectors import evaluate


def matched(root: Element, size: int, selectors: tuple[tuple[str, str], ...]) -> int:
    """A bit for each that finds something."""
    bits = 0
    for index, (setting, xpath) in enumerate(selectors):
        with suppress(etree.XPathError), time_limit(seconds_for(size), setting):
            found = evaluate(root, xpath)
            bits |= (found not in ([], "")) << index
    return bits


def matched_items(content: object, size: int, tables: dict[str, Any]) -> int:
    """A bit for each of `item_rules` that finds something in a tree, or in data."""
    found = {kind: _items_in(content, size, kind, table) for kind, table in tables.items()}
    bits = 0
    for index, (kind, field) in enumerate(item_rules(tables)):
        if (items := found[kind]) is not None:
            bits |= (field is None or any(item[field] not in (None, []) for item in items)) << index
    return bits


def _items_in(content: object, size: int, kind: str, table: dict[str, Any]) -> list[selectors.Item] | None:
    """None if it has no such list. Only data can tell that from an empty one."""
    with (
        suppress(etree.XPathError, RecursionError),
        time_limit(seconds_for(size) * len(table["fields"]), f"items.{kind}"),
    ):
        if isinstance(content, etree._Element):
            return selectors.items_of_page(content, table) or None
        if selectors.search(table["each"], content) is not None:
            return selectors.items_of_data(content, table)
    return None
