"""What a page shows of itself beside its content: that it needs scripts, how it logs out, which selectors fit it."""

import re
from collections.abc import Iterator
from itertools import islice

from lxml import etree

from crawld.parse import charset, html, links, routes, text
from crawld.parse.document import Document
from crawld.parse.html import Element
from crawld.rules import sessions, urls

_MOST_LINKS_IN_A_SHELL = 5
_MOST_LINKS_IN_A_MENU = 100  # above a shell
_MOST_TEXT_IN_A_SHELL = 300
_FEWEST_PARAGRAPHS = 5  # of a page that is plainly no shell
_MEDIA = ("img", "video", "audio", "embed", "object", "iframe", "frame", "svg", "input")
_MOUNT_POINT = re.compile(r"(__)?(root|app|next|nuxt)|___gatsby|(react|vue|q)-(root|app)|swagger-ui", re.IGNORECASE)
_MOST_LINKS_IN_A_CONTROL = 3
_CONFIRMS = re.compile(r"confirm(?!ed)|are.?you.?sure|\bprompt\(|[确確][定认認]", re.IGNORECASE)
_ACTING_ATTRIBUTE = re.compile(r"click|^onmouse|^class$|toggle$|action$")
_MOST_TEXT_BESIDE_A_HOLLOW = 100
_CONTAINERS = ("div", "main", "app-root", "section", "article", "ul", "ol", "table", "tbody")
_MAIN_PART = re.compile(r"(main[-_]?)?content|main", re.IGNORECASE)
_FETCHES_DATA = re.compile(r"fetch\(|XMLHttpRequest|\.ajax\(|\.getJSON\(|\$\.get\(|axios|\.innerHTML|document\.write")
_WRITES_LINKS = re.compile(r"document\.write(?:ln)?\([^;]{0,200}<a\s|createPage\w*\(")  # the latter is a pager
_NAMED_LEAVES = etree.XPath("descendant::div[@id][not(*/*)] | descendant::app-root")
_SAYS_LOADING = re.compile(r"\W*(loading|please wait|(正在)?加载中?|请稍[候等后])\W*", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    rf"{_SAYS_LOADING.pattern}"
    r"|.*((enable|turn on|requires?|needs?|without)\W+javascript|(启用|开启|打开)\s*javascript).*",
    re.IGNORECASE,
)


def has_media(root: Element) -> bool:
    return any(next(element.iterancestors("noscript"), None) is None for element in root.iter(*_MEDIA))


def has_scripts(root: Element) -> bool:
    return any("json" not in script.get("type", "") for script in root.iter("script"))


def scripted_markup(root: Element) -> str:
    """What the pages of one kind have in common: their scripts, and the empty boxes that those may fill."""
    parts = {script.get("src", "").partition("?")[0] for script in root.iter("script")}
    parts |= {call for script in root.iter("script") for call in _FETCHES_DATA.findall(script.text or "")}
    parts |= {box.get("id") or box.get("class", "") for box in root.iter(*_CONTAINERS) if _is_hollow(box)}
    return " ".join(sorted(parts))


def needs_scripts(document: Document, link_count: int) -> bool:
    """Whether it is a shell, which says next to nothing until its scripts have run."""
    root = document.tree
    if link_count > _MOST_LINKS_IN_A_MENU or not has_scripts(root):
        return False
    if link_count > _MOST_LINKS_IN_A_SHELL:
        if len(list(islice(root.iter("p"), _FEWEST_PARAGRAPHS))) == _FEWEST_PARAGRAPHS:  # spares most the search
            return False
        is_hollow = any(_is_empty_mount_point(each) and _is_hollow(each) for each in _NAMED_LEAVES(root))
        return is_hollow and text.length_outside_links(root) <= _MOST_TEXT_BESIDE_A_HOLLOW
    blocks = document.blocks
    if sum(map(len, blocks)) > _MOST_TEXT_IN_A_SHELL:
        return False
    if any(map(_is_empty_mount_point, root.iter("div", "main", "app-root"))):
        return True
    if _asks_for_scripts(root) and any(div.get("id") and not len(div) and not div.text for div in root.iter("div")):
        return True
    if blocks:
        return all(map(_PLACEHOLDER.fullmatch, blocks))
    return not link_count and not has_media(root)


def may_need_scripts(document: Document, link_count: int) -> bool:
    """Also of a page that has its menus, and leaves its content or a part of that to scripts."""
    root = document.tree
    scripts = [script for script in root.iter("script") if "json" not in script.get("type", "")]
    if not scripts:
        return False
    if needs_scripts(document, link_count) or any(href.startswith("#") for href in routes.references(root)):
        return True
    if any(_WRITES_LINKS.search(script.text) for script in scripts if script.text):
        return True
    fetching = " ".join(script.text for script in scripts if script.text and _FETCHES_DATA.search(script.text))
    hollows = [element for element in root.iter(*_CONTAINERS) if _is_hollow(element)]
    for hollow in hollows:
        name, said = hollow.get("id", ""), "".join(hollow.itertext()).strip()
        if hollow.tag in ("main", "app-root") or _MOUNT_POINT.fullmatch(name) or _MAIN_PART.fullmatch(name):
            return True
        if (said and _SAYS_LOADING.fullmatch(said)) or (name and name in fetching):
            return True
    return any(hollow.get("id") for hollow in hollows) and text.length_outside_links(root) <= _MOST_TEXT_BESIDE_A_HOLLOW


def _is_hollow(element: Element) -> bool:
    if len(element) > 1 or any(map(len, element)) or (element.tag == "div" and not element.attrib):
        return False
    if has_media(element) or any(map(text.is_unseen, (element, *element.iterancestors()))):
        return False
    return all(map(_PLACEHOLDER.fullmatch, text.blocks(element)))


def _asks_for_scripts(root: Element) -> bool:
    notes = (" ".join("".join(noscript.itertext()).split()) for noscript in root.iter("noscript"))
    return any(map(_PLACEHOLDER.fullmatch, notes))


def _is_empty_mount_point(element: Element) -> bool:
    is_mount_point = element.tag == "app-root" or _MOUNT_POINT.fullmatch(element.get("id", ""))
    return bool(is_mount_point) and all(map(_PLACEHOLDER.fullmatch, text.blocks(element))) and not has_media(element)


def generator(root: Element) -> str | None:
    """The software that the page says it was made by."""
    metas = (meta for meta in root.iter("meta") if meta.get("name", "").lower() == "generator")
    return next((meta.get("content", "")[:100] for meta in metas), None)


def logout_links(root: Element, url: str, encoding: str) -> list[str]:
    """Those whose words say so, whatever their URLs look like."""
    controls = (each for each in root.iter(etree.Element) if each.tag == "a" or each.get("onclick"))
    leaving = (control for control in controls if sessions.says_log_out(_label(control)))
    references = [reference for control in leaving for reference in links.of_control(control)]
    return urls.resolve_all(html.base_of(root, url), references, charset.of_queries(encoding))


def asking_links(root: Element, url: str, encoding: str) -> list[str]:
    """Those that ask before they act, or that a script turns into a DELETE. Many sites act on a plain GET too."""
    asking = (element for element in root.iter(etree.Element) if _asks_first(element))
    # A confirmation may be set on the cell or the button around the link, but not on a whole part of the page.
    controls = [
        control
        for element in asking
        for control in (element, *_few(element.iterdescendants("a")), *islice(element.iterancestors("a"), 1))
    ]
    references = [reference for control in controls for reference in links.of_control(control)]
    return urls.resolve_all(html.base_of(root, url), references, charset.of_queries(encoding))


def _few(links_within: Iterator[Element]) -> list[Element]:
    found = list(islice(links_within, _MOST_LINKS_IN_A_CONTROL + 1))
    return found if len(found) <= _MOST_LINKS_IN_A_CONTROL else []


def _asks_first(element: Element) -> bool:
    for name, value in element.items():
        if _CONFIRMS.search(name) or (_ACTING_ATTRIBUTE.search(name) and _CONFIRMS.search(value)):
            return True
        if name.endswith("-method") and value.lower() in ("post", "put", "patch", "delete"):
            return True
    return False


def _label(control: Element) -> str:
    return "".join(control.itertext()) or control.get("title") or control.get("value", "")
