"""CSS selectors as XPath that takes linear time.

cssselect walks a selector from left to right, joins a group with `|`, and counts an element's siblings anew for
each element. libxml2 takes quadratic time over each of those. Here a selector is a condition on one element.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

_COUNT_OF_SIBLINGS = re.compile(r"count\((preceding|following)-sibling::([^()']+)\)")
_LIST_MARK = re.compile(r"(?<=\w)\[\*?\](?=\.|$)")
_TO_THE_LEFT = {" ": "ancestor::*", ">": "parent::*", "+": "preceding-sibling::*[1]/self::*"}
_TO_THE_ROW = {" ": "ancestor-or-self::tr", ">": "self::tr"}
_STEP_TO_TABLE = "self::*[{}]/parent::*"


@lru_cache(maxsize=1)
def _translator() -> Any:
    from cssselect import HTMLTranslator

    class Translator(HTMLTranslator):
        xpath_scope_pseudo = HTMLTranslator.xpath_root_pseudo

    return Translator()


def _compound(selector: Any) -> str:
    simple = _translator().xpath(selector)
    own = _COUNT_OF_SIBLINGS.sub(r"siblings('\1', '\2')", simple.condition)
    return f"self::{simple.element} and ({own})" if own else f"self::{simple.element}"


def _split(selector: Any) -> tuple[Any, str, str]:
    """What stands before its last combinator if it has one, that combinator, and the condition after it."""
    from cssselect.parser import CombinedSelector

    if isinstance(selector, CombinedSelector):
        return selector.selector, selector.combinator, _compound(selector.subselector)
    return None, "", _compound(selector)


def _condition(selector: Any) -> str:
    """Browsers put a table's rows in a `tbody`, and libxml2 does not. A selector may be written for either tree."""
    left, combinator, own = _split(selector)
    if table := _table_of(selector):
        return f"({_STEP_TO_TABLE.format(own)} | self::table[tr and not(tbody)])[{table}]"
    if left is None:
        return own
    if combinator in _TO_THE_ROW and (table := _table_of(left)):
        with_tbody = f"self::*[{own}]/{_TO_THE_LEFT[combinator]}/{_STEP_TO_TABLE.format(_split(left)[2])}"
        among_rows = own.replace("', '*')", "', 'tr')") if combinator == ">" else own  # without the `thead`
        return f"({with_tbody} | self::*[{among_rows}]/{_TO_THE_ROW[combinator]}/parent::table)[{table}]"
    if combinator == "~":
        return f"{own} and siblings('preceding', {_translator().xpath_literal(f'*[{_condition(left)}]')}) > 0"
    if combinator == ">" and re.match(r"self::tr( |$)", own):
        return f"{own} and (parent::* | parent::tbody/parent::table)[{_condition(left)}]"
    return f"{own} and {_TO_THE_LEFT[combinator]}[{_condition(left)}]"


def _table_of(selector: Any) -> str | None:
    """If it ends in a `tbody` that a browser could have made, the condition on that one's table."""
    left, combinator, own = _split(selector)
    if not re.fullmatch(r"self::tbody( [^@]*)?", own) or combinator not in ("", *_TO_THE_ROW):
        return None
    if left is None:
        return "true()"
    return _condition(left) if combinator == ">" else f"ancestor-or-self::*[{_condition(left)}]"


def without_list_marks(css: str) -> str:
    """A path in JSON may be written as JMESPath has it: `items[*].price`."""
    return _LIST_MARK.sub("", css)


@lru_cache(maxsize=1024)
def _conditions(css: str) -> str:
    import cssselect

    css = without_list_marks(css)
    _translator().css_to_xpath(css)  # for its errors
    return " or ".join(f"({_condition(selector.parsed_tree)})" for selector in cssselect.parse(css))


def css_xpath(selectors: Iterable[str]) -> str:
    """For `evaluate`. It finds the elements that match any of them."""
    return f"descendant-or-self::*[{' or '.join(map(_conditions, selectors))}]"


def evaluate(root: Any, xpath: str) -> Any:
    return root.xpath(xpath, extensions={(None, "siblings"): _siblings}, smart_strings=False)


def _siblings(context: Any, side: str, step: str) -> int:
    """How many of the element's siblings on that side the step finds. All of a parent's are counted at once."""
    element, known = context.context_node, context.eval_context
    if (parent := element.getparent()) is None:
        return 0
    counts = known.setdefault((side, step), {})
    if element not in counts:
        found, count = set(evaluate(parent, step)), 0
        for child in parent if side == "preceding" else reversed(parent):
            counts[child] = count
            count += child in found
    return int(counts[element])
