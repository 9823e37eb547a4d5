"""Routes that live in the fragment, as in `/#/guide`. Each is a page of its own, once scripts have run."""

from urllib.parse import unquote

from crawld.parse.html import Element
from crawld.rules import urls


def references(root: Element) -> list[str]:
    found = root.xpath("/descendant::a/@href[contains(., '#/') or contains(., '#!')]", smart_strings=False)
    return list(dict.fromkeys(found))


def of_page(root: Element, base: str) -> list[str]:
    hrefs = references(root)
    routes = [url for href in hrefs if (url := urls.with_route(href.strip(), base)) and "#" in url]
    return list(dict.fromkeys(map(without_section, routes) if _names_sections_by_id(root, hrefs) else routes))


def section_of(reference: str) -> str:
    """The `id` in a route's query."""
    return reference.partition("#")[2].partition("?id=")[2].partition("&")[0].strip()


def without_section(url: str) -> str:
    place, _, route = url.partition("#")
    return urls.with_route(f"{place}#{urls.drop_params(route, ('id',))}") or url


def _names_sections_by_id(root: Element, hrefs: list[str]) -> bool:
    """As Docsify does, in `#/guide?id=install`. Elsewhere an `id` tells pages apart."""
    named = {unquote(section_of(href)) for href in hrefs}
    return any(heading.get("id") in named for heading in root.iter("h1", "h2", "h3", "h4") if heading.get("id"))


def is_elsewhere(asked: str, shown: str) -> bool:
    """Whether a script that has rewritten the address has gone to another page, and not only added to the query."""
    return _place(asked) != _place(shown)


def _place(url: str) -> list[str]:
    parts = (part.partition("?")[0] for part in url.split("#"))
    return [part.removesuffix("index.html").rstrip("/") for part in parts]
