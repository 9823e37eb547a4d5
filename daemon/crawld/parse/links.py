"""Where a page leads: by its markup, its plain scripts and its headers."""

import re
import threading
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from lxml import etree

from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import FetchError
from crawld.parse import charset, scripts, text
from crawld.parse.html import Element, base_of
from crawld.rules import urls

_PAGE_RELATIONS = frozenset(
    {"alternate", "canonical", "next", "prev", "previous", "first", "last", "up", "index", "contents"}
)
_FEED_TYPES = ("application/rss+xml", "application/atom+xml")
_SOURCES = {"area": "href", "frame": "src", "iframe": "src", "embed": "src", "object": "data"}
REFRESH = re.compile(r"""\s*([\d.]+)\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.+))""", re.I | re.S)
_HEADER_LINK = re.compile(r"""<([^<>]*+)>((?:[^,"]|"[^"]*+")*+)""")
_HEADER_PARAMETER = re.compile(r""";\s*(\w+)\s*=\s*(?:"([^"]*)"|([^\s;]*))""")
_ADDRESS_LIKE = re.compile(r"https?://|\.{0,2}/|[^\s?#]+\.\w{3,5}(\?|$)")
_NOT_A_PAGE = "/cdn-cgi/l/email-protection"  # Cloudflare's script turns these into mailto: links
_LONGEST_WAIT = 10.0  # seconds; a page that refreshes later is meant to be read first
_MOST_TEXT_IN_A_REDIRECT = 200
_SAYS_IT_REDIRECTS = re.compile(
    r"redirect|forward|moved|loading|please wait|click|weiterleit|跳转|跳轉|转向|重定向|稍[候等后]|加载|点击",
    re.IGNORECASE,
)


class _Paths(threading.local):
    """lxml locks an XPath while it runs, so each thread has its own."""

    def __init__(self) -> None:
        self.anchors = etree.XPath("/descendant::a/@href", smart_strings=False, regexp=False)
        self.handlers = etree.XPath("/descendant::*/@onclick", smart_strings=False, regexp=False)


_paths = _Paths()


class Links(NamedTuple):
    targets: list[str]
    canonical: str | None
    redirects: set[str]  # where a browser goes without being asked


NONE = Links([], None, set())


def read(root: Element, url: str, encoding: str) -> Links:
    """`encoding` is the page's, since browsers encode a link's query in it."""
    found = _References(root)
    encoding = charset.of_queries(encoding)
    base = (found.base and urls.resolve(url, found.base, encoding)) or url
    targets = urls.resolve_all(base, found.all, encoding)
    if len(targets) > limits.LINKS_PER_PAGE:
        raise FetchError(Reason.TOO_MANY_LINKS, urls.TOO_MANY_LINKS)
    return Links(
        [target for target in targets if _NOT_A_PAGE not in target] if _NOT_A_PAGE in "".join(targets) else targets,
        None if found.canonical is None else urls.resolve(base, found.canonical, encoding),
        set(urls.resolve_all(base, found.redirects, encoding)) if found.redirects else set(),
    )


class _References:
    """A page's addresses as they are written."""

    def __init__(self, root: Element) -> None:
        self.all: list[str] = _paths.anchors(root)
        self.base: str | None = None
        self.canonical: str | None = None
        self.redirects: list[str] = []
        in_anchors = [href for href in self.all if ":" in href and href.lstrip()[:11].lower() == "javascript:"]
        for script in (*map(unquote, in_anchors), *_paths.handlers(root)):
            self.all += scripts.references(script)
        for element in root.iter("base", "meta", "link", "script", "body", "select", "svg", *_SOURCES):
            self._take(element)

    def _take(self, element: Element) -> None:
        match element.tag:
            case "link":
                self._take_link(element)
            case "meta" if element.get("http-equiv", "").lower() == "refresh":
                self._take_refresh(element)
            case "script" if element.text and "json" not in (kind := element.get("type", "")) and "templ" not in kind:
                self._take_script(element.text)
            case "body":
                self._take_script(element.get("onload", ""))
            case "base" if self.base is None:
                self.base = element.get("href")
            case "select" if re.search(r"location|open\(|jumpMenu", element.get("onchange", "")):
                values = (option.get("value", "") for option in element.iter("option"))
                self.all += filter(_ADDRESS_LIKE.match, values)
            case "svg" if next(element.iterancestors("svg"), None) is None:
                self.all += filter(None, (anchor.get("xlink:href") for anchor in element.iter("a")))
            case str(tag) if tag in _SOURCES and (reference := element.get(_SOURCES[tag])):
                self.all.append(reference)

    def _take_link(self, link: Element) -> None:
        relations, href = set(link.get("rel", "").lower().split()), link.get("href")
        if href and _leads_to_page(relations, link.get("type", "html")):
            self.all.append(href)
            if "canonical" in relations and self.canonical is None:
                self.canonical = href

    def _take_refresh(self, meta: Element) -> None:
        if refresh := _refresh(meta.get("content", "")):
            self.all.append(refresh.reference)
            if refresh.is_prompt and next(meta.iterancestors("noscript"), None) is None:
                self.redirects.append(refresh.reference)

    def _take_script(self, script: str) -> None:
        if references := scripts.references(script):
            self.all += references
            self.redirects += filter(None, [scripts.plain_redirect(script)])


class _Refresh(NamedTuple):
    reference: str
    is_prompt: bool


def _refresh(content: str) -> _Refresh | None:
    if not (match := REFRESH.match(content)):
        return None
    seconds = match[1].partition(".")[0][:10] or "0"
    return _Refresh("".join(match.groups("")[1:]), int(seconds) <= _LONGEST_WAIT)


def _leads_to_page(relations: set[str], kind: str) -> bool:
    return "html" in kind and "stylesheet" not in relations and not relations.isdisjoint(_PAGE_RELATIONS)


def with_headers(links: Links, url: str, link_headers: list[str], refresh_header: str | None) -> Links:
    """Adds what the response's Link and Refresh headers name."""
    if not (link_headers or refresh_header):
        return links
    targets, canonical, redirects = list(links.targets), links.canonical, set(links.redirects)
    for target, relations in _in_link_headers(url, link_headers):
        targets.append(target)
        canonical = canonical or (target if "canonical" in relations else None)
    if (refresh := _refresh(refresh_header or "")) and (next_url := urls.resolve_header(url, refresh.reference)):
        targets.append(next_url)
        redirects.update([next_url] * refresh.is_prompt)
    return Links(list(dict.fromkeys(targets)), canonical, redirects)


def _in_link_headers(url: str, headers: list[str]) -> Iterator[tuple[str, set[str]]]:
    for reference, rest in _HEADER_LINK.findall(",".join(headers)):
        parameters = {name.lower(): quoted or bare for name, quoted, bare in _HEADER_PARAMETER.findall(rest)}
        relations = set(parameters.get("rel", "").lower().split())
        if _leads_to_page(relations, parameters.get("type", "html")) and (
            target := urls.resolve_header(url, reference)
        ):
            yield target, relations


def sole_redirect(root: Element, links: Links, url: str) -> str | None:
    """Where a page leads that has nothing to say but that it leads there."""
    if len(links.redirects) != 1 or url in links.redirects or not links.redirects >= set(links.targets) - {url}:
        return None
    said = " ".join(text.blocks(root))
    if said and not (len(said) <= _MOST_TEXT_IN_A_REDIRECT and _SAYS_IT_REDIRECTS.search(said)):
        return None
    return next(iter(links.redirects))


def feeds(root: Element, url: str) -> list[str]:
    """The first few that a page announces, but for those of comments."""
    announced = (link for link in root.iter("link") if "alternate" in link.get("rel", "").lower().split())
    references = (link.get("href", "") for link in announced if link.get("type", "").strip().lower() in _FEED_TYPES)
    wanted = (reference for reference in references if reference and "comment" not in reference.lower())
    return [feed for feed in urls.resolve_all(base_of(root, url), islice(wanted, 5)) if len(feed) <= limits.URL_LENGTH]


def repeats_its_path(url: str, targets: list[str]) -> bool:
    """Whether a page has the very link that, from one folder further up, would lead to itself."""
    *folders, name = urls.request_target(url).partition("?")[0].split("/")[1:]
    if len(folders) < 2:
        return False
    here = f"{urls.origin(url)}/{'/'.join(folders)}"
    tails = ("/".join([*folders[-count:], name]) for count in range(1, min(len(folders), 4)))
    return any(f"{here}/{tail}" in targets for tail in tails)


def of_control(element: Element) -> list[str]:
    """The references of one link or button."""
    href = element.get("href", "").strip()
    plain = [href] if href and not href.startswith("#") else []
    return [*plain, *scripts.references(unquote(href)), *scripts.references(element.get("onclick", ""))]
