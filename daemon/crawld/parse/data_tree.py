"""JSON and XML as trees that CSS selectors can be used on. Names are in lower case, and have no namespace."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from lxml import etree

from crawld.parse import normalize
from crawld.parse.html import Element
from crawld.settings.selectors import css_xpath, without_list_marks

JSON_ROOT = "crawld-json"

_NOT_IN_A_NAME = re.compile(r"[^\w-]|^[\d-]|^$")
_DOT_IN_A_PATH = re.compile(r"(?<=[\w\]])\.(?=\w)")
_LEADING_SIGN = re.compile(r"(?<![\w\])])[.#](?=\w)")


def of(source: str, content_type: str) -> Element | None:
    """None for any other type, and for what does not parse."""
    with suppress(ValueError, ArithmeticError, RecursionError, msgspec.MsgspecError, etree.LxmlError):
        if content_type.endswith("ndjson"):
            return _of_json([normalize.json_data(line) for line in source.split("\n") if line.strip()])
        if content_type.endswith("json"):
            return _of_json(normalize.json_data(source))
        if content_type.endswith("xml"):
            return _of_xml(normalize.xml_tree(source))
    return None


def path_as_css(selector: str) -> str:
    """JSON has neither classes nor ids, so `meta.updated` is a path, and `.price` a key."""
    from cssselect import SelectorError

    css = _LEADING_SIGN.sub("", _DOT_IN_A_PATH.sub(" > ", without_list_marks(selector)))
    try:
        css_xpath([css])
    except SelectorError:  # it is written for HTML
        return selector
    return css


def _of_xml(root: Element) -> Element:
    for element in root.iter(etree.Element):
        element.tag = etree.QName(element).localname.lower()
        for name in element.keys():  # noqa: SIM118 (an element iterates over its children)
            element.set(etree.QName(name).localname.lower(), element.attrib.pop(name))
    return root


def _of_json(data: Any) -> Element:
    root = etree.Element(JSON_ROOT)
    for key, value in sorted(data.items()) if isinstance(data, dict) else [("item", data)]:
        _add(root, key, value)
    return root


def _add(parent: Element, key: str, value: Any) -> None:
    """As in XML, a list's entries stand side by side, each under the list's name."""
    for entry in value if isinstance(value, list) and value else [value]:
        try:
            element = etree.SubElement(parent, _NOT_IN_A_NAME.sub("_", key.lower()))
        except ValueError:  # a letter that XML allows in no name
            element = etree.SubElement(parent, "_")
        if element.tag != key.lower():
            element.set("key", ascii(key))
        if isinstance(entry, dict | list) and entry:
            for inner_key, inner in sorted(entry.items()) if isinstance(entry, dict) else [(key, entry)]:
                _add(element, inner_key, inner)
        else:
            element.text = normalize.json_text(entry).replace("\ufffe", "").replace("\uffff", "")


def lines(element: Element, without: Container[Element], path: str = "") -> Iterator[str]:
    """One for each attribute and each text in it, behind the names of the elements that lead there."""
    if element in without or not isinstance(element.tag, str):
        return
    path += "" if element.tag == JSON_ROOT else f"{'.' * bool(path)}{element.tag}"
    if path and not element.text:  # so that a value which moves to the next entry of a list shows
        yield f"{path}:"
    yield from (f"{path}[{name}]: {' '.join(value.split())}" for name, value in sorted(element.items()))
    if said := " ".join((element.text or "").split()):
        yield f"{path}: {said}"
    for child in element:
        yield from lines(child, without, path)
        if said := " ".join((child.tail or "").split()):
            yield f"{path}: {said}"
