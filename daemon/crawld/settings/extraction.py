"""The rules of a job's `extract` table."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from crawld.settings import values
from crawld.settings.selectors import css_xpath

# An `extract` may have the name of any other field, and then stands in its place.
_OWN_FIELDS = frozenset(
    """job url outcome status title description content_type encoding depth fetched_at stale seq html text
    markdown links reason detail final_url""".split()  # noqa: SIM905
)
_LOOKS_LIKE_XPATH = re.compile(r"\.?/|\(|[a-z-]+\(")


class Rule(NamedTuple):
    xpath: str
    wants_all: bool


def parse_rule(rule: Any) -> Rule:
    """A CSS selector, perhaps with `::attr(NAME)`, or an XPath. In a list of one, it asks for every match."""
    wants_all = isinstance(rule, list) and len(rule) == 1
    return Rule(_xpath(values.text(rule[0] if wants_all else rule).strip()), wants_all)


@lru_cache(maxsize=256)
def _xpath(rule: str) -> str:
    from lxml import etree

    if not _LOOKS_LIKE_XPATH.match(rule):
        selector, attribute = re.findall(r"(?s)^(.*?)(?:::attr\(([\w-]+)\)|::text)?$", rule)[0]
        path = "." if attribute and not selector else css_xpath([values.selector(selector)])
        return f"{path}/@{attribute}" if attribute else path
    try:
        etree.Element("html").xpath(rule)
    except etree.XPathError as error:
        raise ValueError(f"{rule!r} is not an XPath: {str(error).lower()}") from None
    return rule


def table(value: Any) -> dict[str, Rule]:
    if not isinstance(value, dict):
        raise ValueError('expected a table of fields, such as { price = ".price" }')
    for name in value:
        if name.lower() in _OWN_FIELDS or not re.fullmatch(r"[^\W\d][\w-]*", name):
            raise ValueError(f"{name!r} cannot name a field: it is taken, or is not one word")
    return {name: parse_rule(rule) for name, rule in value.items()}


@lru_cache(maxsize=256)
def jmespath_of(expression: str) -> Any:
    import jmespath

    try:
        return jmespath.compile(expression)
    except ValueError as error:
        raise ValueError(f"{expression!r} is not a JMESPath expression: {str(error).splitlines()[0]}") from None


def json_path(value: Any) -> str:
    jmespath_of(values.text(value))
    return str(value)


def items(value: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(value, dict):
        raise ValueError("expected a table for each kind of item, such as [jobs.shop.items.products]")
    for name, kind in value.items():
        if not (
            isinstance(kind, dict)
            and kind.keys() - {"key"} == {"each", "fields"}
            and isinstance(kind["fields"], dict)
            and kind["fields"]
        ):
            raise ValueError(f'{name}: expected each = ".product" and fields = {{ price = ".price" }}')
        if "key" in kind and kind["key"] not in list(kind["fields"]):
            raise ValueError(f"{name}: key must name one of its fields: {', '.join(kind['fields'])}")
        if "url" in kind["fields"]:
            raise ValueError(f"{name}: `url` is the URL of an item's page, so call that field `link`")
        _require_of_one_kind([values.text(kind["each"]), *kind["fields"].values()], name)
    return value


def item_rules(tables: Mapping[str, Any]) -> list[tuple[str, str | None]]:
    """Each kind of item, with None for its `each` and then with each of its fields."""
    return [(kind, field) for kind in sorted(tables) for field in (None, *sorted(tables[kind]["fields"]))]


def _require_of_one_kind(rules: list[Any], name: str) -> None:
    """All must be fit for HTML, or all for JSON."""
    try:
        for rule in rules:
            parse_rule(rule)
    except ValueError as as_selector:
        try:
            for rule in rules:
                json_path(rule[0] if isinstance(rule, list) and rule else rule)
        except ValueError as as_path:
            raise ValueError(f"{name}: for HTML, {as_selector}; for JSON, {as_path}") from None
