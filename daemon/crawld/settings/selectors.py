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


@lru_cache(maxsize=1)
def _translator() -> Any:
    from cssselect import HTMLTranslator

    class Translator(HTMLTranslator):
        xpath_scope_pseudo = HTMLTranslator.xpath_root_pseudo

    return Translator()


def _condition(selector: Any) -> str:
    from cssselect.parser import CombinedSelector

    if not isinstance(selector, CombinedSelector):
        simple = _translator().xpath(selector)
        own = _COUNT_OF_SIBLINGS.sub(r"siblings('\1', '\2')", simple.condition)
        return f"self::{simple.element} and ({own})" if own else f"self::{simple.element}"
    left, right = _condition(selector.selector), _condition(selector.subselector)
    if selector.combinator == "~":
        return f"{right} and siblings('preceding', {_translator().xpath_literal(f'*[{left}]')}) > 0"
    return f"{right} and {_TO_THE_LEFT[selector.combinator]}[{left}]"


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
