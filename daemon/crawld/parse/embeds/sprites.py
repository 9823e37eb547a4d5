"""Puts the icons of an SVG sprite into a page. From the disk, a browser lets `<use>` reach no other file."""

import re
from contextlib import suppress
from copy import deepcopy

from lxml import etree

from crawld.parse.html import Element

_REFERENCE = re.compile(r"""(^|url\(["']?)#([^\s"')]+)""")
_MAY_REFER = (
    "href",
    "style",
    "fill",
    "stroke",
    "clip-path",
    "mask",
    "filter",
    "marker-start",
    "marker-mid",
    "marker-end",
)
_NO_PICTURE = ("{*}script", "{*}foreignObject", "{*}title", "{*}desc", "{*}metadata")
_HIDDEN = '<svg aria-hidden="true" style="position:absolute;width:0;height:0;overflow:hidden"><defs>{}</defs></svg>'


class Icons:
    """Those that one page uses. Each gets an id that no other sprite's has."""

    def __init__(self) -> None:
        self._sprites: dict[bytes, dict[str, Element]] = {}
        self._taken: dict[str, str] = {}  # their markup, by their new ids

    def take(self, sprite: bytes, name: str) -> str | None:
        """Returns its id in the page, or None if the sprite has no such icon."""
        if sprite not in self._sprites:
            self._sprites[sprite] = _elements_by_id(sprite)
        elements, prefix = self._sprites[sprite], f"sprite{list(self._sprites).index(sprite)}-"
        waiting = [name]
        while waiting:
            if (wanted := waiting.pop()) in elements and prefix + wanted not in self._taken:
                self._taken[prefix + wanted], referred = _markup(elements[wanted], prefix)
                waiting += referred
        return prefix + name if name in elements else None

    @property
    def markup(self) -> str:
        """For the end of the page."""
        return _HIDDEN.format("".join(self._taken.values())) if self._taken else ""


def _elements_by_id(sprite: bytes) -> dict[str, Element]:
    with suppress(etree.LxmlError, ValueError):
        parser = etree.XMLParser(remove_comments=True, remove_pis=True, resolve_entities=False, no_network=True)
        root = etree.fromstring(sprite, parser)
        etree.strip_elements(root, etree.Entity, *_NO_PICTURE, with_tail=False)
        return {name: element for element in root.iter(etree.Element) if (name := element.get("id"))}
    return {}


def _markup(icon: Element, prefix: str) -> tuple[str, list[str]]:
    """With the ids that it refers to, such as those of its gradients."""
    icon, referred = deepcopy(icon), list[str]()
    for element in icon.iter(etree.Element):
        element.tag = etree.QName(element).localname
        attributes = {etree.QName(name).localname: value for name, value in element.items()}
        element.attrib.clear()
        for name, value in attributes.items():
            if name == "id":
                element.set(name, prefix + value)
            elif name in _MAY_REFER and not (name != "href" and value.startswith("#")):  # which is a colour
                referred += [found[2] for found in _REFERENCE.finditer(value)]
                element.set(name, _REFERENCE.sub(rf"\1#{prefix}\2", value))
            elif not name.lower().startswith("on"):
                element.set(name, value)
    etree.cleanup_namespaces(icon)
    return etree.tostring(icon, encoding="unicode", with_tail=False), referred
