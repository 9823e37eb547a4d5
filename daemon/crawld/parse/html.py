"""Parses HTML as leniently as browsers do, and reads its fields."""

import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from lxml import etree

from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import FetchError
from crawld.parse import streaming
from crawld.rules import robots, urls

Element = etree._Element

_FLATTEN_BELOW = 1000
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# libxml2 takes quadratic time over one tag's attributes, so large pages are searched for such a tag first.
_SEARCH_ABOVE = 100_000
_TAG = rb"<[a-z][^\s/>]*+"
_ATTRIBUTE = rb"""(?:[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?+)"""
_RAW_TEXT = b"|".join(rb"<%s[\s>].*?(?:</%s|\Z)" % (tag, tag) for tag in (b"script", b"style", b"textarea"))
# Only a short cut, which halves the time: an end tag, or a tidy start tag that opens no raw text.
_USUAL_TAG = rb"""(?-i:<(?:/|(?!sc|st|te)[a-z][a-z0-9]*+(?: [a-z-]++="[^"]*+"){0,50}+>)[^<]*+)"""
_CROWDED_TAG = re.compile(
    rb"(?:%s++|[^<]++|<!--.*?(?:-->|\Z)|%s|%s%s{0,%d}+[\s/]*+(?:>|\Z)|<(?![a-z]))*+<"
    % (_USUAL_TAG, _RAW_TEXT, _TAG, _ATTRIBUTE, limits.ATTRIBUTES_PER_TAG),
    re.IGNORECASE | re.DOTALL,
)


class _Tools(threading.local):
    """lxml locks a parser while it runs, so each thread has its own."""

    def __init__(self) -> None:
        self.parser = etree.HTMLParser(
            encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True, collect_ids=False
        )
        self.commenting_parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_pis=True, collect_ids=False)


_tools = _Tools()


class Fields(NamedTuple):
    title: str | None
    description: str | None
    directives: set[str]
    referrer_policy: str


def parse(utf8: bytes) -> Element:
    """The whole document as one tree, even if it is empty or goes on after `</html>`."""
    if len(utf8) > _SEARCH_ABOVE and _CROWDED_TAG.match(utf8):
        raise FetchError(Reason.TOO_COMPLEX, f"a tag has more than {limits.ATTRIBUTES_PER_TAG} attributes")
    is_streamed = b"$" in utf8 and b"$R" in utf8 and any(mark in utf8 for mark in streaming.MARKS)
    parser: Any = _tools.commenting_parser if is_streamed else _tools.parser
    root: Any = etree.fromstring(utf8, parser)
    if any(error.level == etree.ErrorLevels.FATAL for error in parser.error_log):
        parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, target=_Flattener())  # type: ignore[call-overload]
        root = etree.fromstring(utf8, parser)
    if root is None:
        return etree.Element("html")
    root.extend(list(root.itersiblings()))
    if is_streamed:
        streaming.settle(root)
    return root  # type: ignore[no-any-return]


class _Flattener:
    """Builds the tree of a page too deep for libxml2, with the deepest elements side by side."""

    def __init__(self) -> None:
        self._builder: Any = etree.TreeBuilder()
        self._open = ["html"]
        self._builder.start("html", {})
        self._depth = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._depth += 1
        if self._depth > limits.NESTING:
            raise FetchError(Reason.TOO_COMPLEX, f"elements are nested more than {limits.NESTING} deep")
        if len(self._open) > _FLATTEN_BELOW:
            self._builder.end(self._open.pop())
        self._open.append(tag if tag.isascii() and tag.isalnum() else "span")
        element = self._builder.start(self._open[-1], {})
        for name, value in attributes.items():
            with suppress(ValueError):
                element.set(name, _NOT_IN_XML.sub(" ", value))

    def end(self, tag: str) -> None:
        self._depth -= 1
        if len(self._open) > min(self._depth + 1, _FLATTEN_BELOW):
            self._builder.end(self._open.pop())

    def data(self, text: str) -> None:
        self._builder.data(_NOT_IN_XML.sub(" ", text))

    def close(self) -> Element:
        while self._open:
            self._builder.end(self._open.pop())
        return self._builder.close()  # type: ignore[no-any-return]


def read(root: Element, agent_token: str) -> Fields:
    title: Element | None = None
    metas: dict[str, str] = {}
    rules: list[str] = []
    for element in root.iter("title", "meta"):
        if element.tag == "meta":
            name = (element.get("name") or element.get("property") or "").strip().lower()
            content = element.get("content", "")
            metas.setdefault(name, content)
            if name in ("robots", agent_token) and name:
                rules.append(content)
        elif title is None and next(element.iterancestors("svg", "template"), None) is None:
            title = element
    return Fields(
        _field(title.text if title is not None else None) or _field(metas.get("og:title")),
        _field(metas.get("description")) or _field(metas.get("og:description")),
        robots.directives(rules, agent_token) if rules else set(),
        metas.get("referrer", ""),
    )


def base_of(root: Element, url: str, encoding: str = "utf-8") -> str:
    named = next((href for base in root.iter("base") if (href := base.get("href")) is not None), None)
    return (named and urls.resolve(url, named, encoding)) or url


def _field(text: str | None) -> str | None:
    return " ".join(text[: 4 * limits.FIELD_LENGTH].split())[: limits.FIELD_LENGTH] or None if text else None
