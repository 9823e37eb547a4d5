"""A stored page to click on, and the selector of what was clicked. Both are made in a worker process."""

import itertools
import re

from lxml import etree

from crawld.exceptions import NotFoundError
from crawld.parse import text
from crawld.parse.document import Document
from crawld.parse.html import Element
from crawld.settings.selectors import css_xpath, evaluate

_NUMBER = "data-crawld"
_LEFT_OUT = (
    "script",
    "noscript",
    "link",
    "meta",
    "base",
    "iframe",
    "frame",
    "object",
    "embed",
    "svg",
    "math",
    "template",
)
_KEPT = ("id", "class", "style", "alt", "colspan", "rowspan", "lang", "dir", "hidden", "type", "value", _NUMBER)
_LASTING_NAME = re.compile(r"[A-Za-z][A-Za-z_-]{1,40}[0-9]?")  # one with more digits is likely to be generated
_STYLE = """
html { background: #fff; color: #111; font-family: system-ui, sans-serif; }
body *:hover:not(:has(:hover)) { outline: 2px dashed #0f766e; cursor: pointer; }
[data-picked] { outline: 3px solid #0f766e !important; background: #dcf3ef !important; }
"""


def _elements(document: Document) -> list[Element]:
    return list(document.tree.iter(etree.Element))


def inert_copy(document: Document) -> bytes:
    """It has no script and no address. Its policy forbids both all the same."""
    root = document.tree
    for number, element in enumerate(_elements(document)):
        for name in element.attrib.keys():  # noqa: SIM118 (it changes meanwhile)
            if name not in _KEPT and name.isascii() and re.fullmatch(r"[\w:.-]+", name):
                del element.attrib[name]
        element.set(_NUMBER, str(number))
    etree.strip_elements(root, *_LEFT_OUT, etree.Comment, with_tail=False)
    etree.SubElement(root, "style").text = _STYLE
    return b"<!doctype html>" + etree.tostring(root, method="html", encoding="utf-8")


def _step(element: Element) -> str:
    tag = str(element.tag) if re.fullmatch(r"[a-z][a-z0-9-]*", str(element.tag)) else "*"
    if _LASTING_NAME.fullmatch(element.get("id", "")):
        return f"#{element.get('id')}"
    return tag + "".join(f".{name}" for name in element.get("class", "").split()[:2] if _LASTING_NAME.fullmatch(name))


def selector_of(document: Document, number: int) -> dict[str, str]:
    """The shortest that finds this element alone, and goes by names before places. With its text."""
    elements = _elements(document)
    if number >= len(elements):
        raise NotFoundError("the page has changed; open it again")
    chain = [elements[number], *elements[number].iterancestors()]

    def placed(element: Element) -> str:
        parent, step = element.getparent(), _step(element)
        siblings = [] if parent is None else list(parent.iterchildren(str(element.tag)))
        is_one_of_several = sum(_step(each).startswith(step) for each in siblings) > 1
        return f"{step}:nth-of-type({siblings.index(element) + 1})" if is_one_of_several and step[0].isalpha() else step

    own, names = _step(chain[0]), (_step(each) for each in chain[1:9])
    by_names = [own, *(f"{name} {own}" for name in names if not name.isalnum() or name in ("main", "article"))]
    by_places = itertools.accumulate(map(placed, chain[:30]), lambda below, above: f"{above} > {below}")
    chosen = own
    for chosen in itertools.chain(by_names, by_places):
        if evaluate(document.tree, css_xpath([chosen])) == chain[:1]:
            break
    return {"selector": chosen, "text": " ".join(text.blocks(chain[0]))[:300]}
