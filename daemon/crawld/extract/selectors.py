"""A job's own fields and items, by its selectors and its JMESPath expressions."""

import json
import math
import re
from contextlib import suppress
from typing import Any

import msgspec
from lxml import etree

from crawld.model.reasons import Reason
from crawld.model.tasks import FetchError
from crawld.parse import text
from crawld.parse.html import Element
from crawld.settings.extraction import jmespath_of, parse_rule
from crawld.settings.selectors import evaluate

Item = dict[str, Any]


def field(root: Element, rule: Any, *, is_of_an_item: bool = False) -> Any:
    """The text of the first match or, for a rule in a list, of all."""
    parsed = parse_rule(rule)
    # Within an item, `//a` would find the first link of the whole page for each of them.
    found = evaluate(root, re.sub(r"(^|[(|,]\s*)//", r"\1.//", parsed.xpath) if is_of_an_item else parsed.xpath)
    if not isinstance(found, list):
        return None if isinstance(found, float) and not math.isfinite(found) else _plain(found)
    values = [_plain(match) for match in (found if parsed.wants_all else found[:1])]
    return values if parsed.wants_all else next(iter(values), None)


def _plain(match: Any) -> Any:
    if isinstance(match, etree._Element):
        # A script's text is what was asked for, if the rule names the script.
        return " ".join(text.blocks(match)) or re.sub(r"\s+", " ", "".join(match.itertext())).strip()
    if isinstance(match, float):
        return int(match) if match.is_integer() else match
    return match if isinstance(match, bool) else " ".join(str(match).split())


def item_elements(root: Element, table: dict[str, Any]) -> list[Element]:
    found = evaluate(root, parse_rule(table["each"]).xpath)
    return [each for each in found if isinstance(each, etree._Element)] if isinstance(found, list) else []


def items_of_page(root: Element, table: dict[str, Any]) -> list[Item]:
    """Rules that are written for JSON find none."""
    try:
        elements, rules = item_elements(root, table), table["fields"].items()
        return [{name: field(element, rule, is_of_an_item=True) for name, rule in rules} for element in elements]
    except ValueError:
        return []


def may_be_data(content_type: str) -> bool:
    return content_type.endswith(("json", "/plain"))


def data_of(source: str, content_type: str) -> Any:
    """None if it is not JSON. Raises FetchError if its type says that it is."""
    try:
        return msgspec.json.decode(source)
    except (msgspec.DecodeError, RecursionError) as error:
        if content_type.endswith(("/json", "+json")) and source.strip():
            raise FetchError(Reason.BAD_ANSWER, f"it is not valid JSON: {error}") from None
        return None


def search(expression: Any, data: Any) -> Any:
    """None if the data is of another shape, or the rule is written for HTML."""
    with suppress(ValueError, TypeError):
        return jmespath_of(expression[0] if isinstance(expression, list) else expression).search(data)
    return None


def items_of_data(data: Any, table: dict[str, Any]) -> list[Item]:
    found = search(table["each"], data)
    entries = found if isinstance(found, list) else [] if found is None else [found]
    return [{name: search(rule, entry) for name, rule in table["fields"].items()} for entry in entries]


def has_any_field(data: Any, expressions: tuple[str, ...]) -> bool:
    """Also one that is null, as `next` is on a last page. JMESPath alone does not tell that from a missing one."""
    filled = json.loads(json.dumps(data), object_hook=_without_nulls)
    return any(search(expression, filled) not in (None, []) for expression in expressions)


class _Null(dict[str, Any]):
    """It has every field, so that `links.next.href` is there when `links.next` is null."""

    def get(self, *_: Any) -> Any:
        return self


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: _Null() if value is None else value for name, value in fields.items()}


def references_in_data(data: Any, expressions: tuple[str, ...]) -> list[str]:
    found = [search(expression, data) for expression in expressions]
    values = (value for each in found for value in (each if isinstance(each, list) else [each]))
    return [value for value in values if isinstance(value, str) and value]
