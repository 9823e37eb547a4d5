"""Finds links whose #fragment names nothing in their page."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from crawld.model.records import NEEDS_SCRIPTS, Job
from crawld.outputs import lookup
from crawld.outputs.exports.items import Item
from crawld.parse import charset
from crawld.parse.html import Element, base_of
from crawld.rules import urls
from crawld.store.reader import Reader

MOST_REFERRERS = 100


class Anchors:
    """Is shown every page once, and keeps the fragments that it links to and the hashes of those that it has."""

    def __init__(self, store: Reader, job: Job) -> None:
        self._store = store
        self._job = job
        self._dropped = lookup.settings_of(job).drop_params
        self._wanted: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._names: dict[int, array[int]] = {}  # by the id of the page

    def note_links(self, item: Item, tree: Element) -> None:
        assert item.response
        url, encoding = item.row.url, charset.of_queries(item.response.encoding or "utf-8")
        base, fragments = base_of(tree, url, encoding), defaultdict[str, set[str]](set)
        names = _names_in(tree)
        self._names[item.row.id] = array("q", map(hash, names))
        for href in tree.xpath("/descendant::a/@href[contains(., '#')]", smart_strings=False):
            place, _, fragment = href.strip().partition("#")
            if fragment := _element_named_by(fragment):
                fragments[place].add(fragment)
        for place, named in fragments.items():
            if target := urls.resolve(base, place, encoding):
                for fragment in named - names if target == url else named:
                    referrers = self._wanted[target][fragment]
                    referrers += [url] * (url not in referrers[-1:])

    def broken(self) -> Iterator[dict[str, Any]]:
        for url, fragments in self._wanted.items():
            row = lookup.row_of(self._store, self._job, urls.drop_params(url, self._dropped))
            if row is None or (end := lookup.end_of_redirects(self._store, row)).traits & NEEDS_SCRIPTS:
                continue
            if end.id not in self._names:  # it has no copy, or is no HTML
                continue
            names = set(self._names[end.id])
            missing = [fragment for fragment in fragments if hash(fragment) not in names]
            chain = lookup.chain_of(self._store, row) if missing else []
            for fragment in missing:
                yield {
                    "url": f"{url}#{fragment}",
                    "status": end.status,
                    "reason": "missing_anchor",
                    "detail": "the page has no such anchor",
                    "final_url": end.url,
                    "chain": chain,
                    "inlinks": len(fragments[fragment]),
                    "referrers": fragments[fragment][:MOST_REFERRERS],
                }


def _element_named_by(fragment: str) -> str:
    """Empty for the top of a page, a script's route or settings, and a piece of text."""
    name = unquote(fragment.partition(":~:")[0])
    return "" if name.lower() == "top" or name.startswith(("/", "!")) or "=" in name else name


def _names_in(tree: Element) -> set[str]:
    names = tree.xpath("/descendant::*/@id", smart_strings=False)
    names += tree.xpath("/descendant::a/@name", smart_strings=False)
    return set(map(unquote, names))
