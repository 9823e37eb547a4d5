"""The link graph of a job, as its good copies have it now."""

import itertools
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from lru import LRU

from crawld.engine.jobs.job import ActiveJob
from crawld.engine.record.url_filter import UrlFilter
from crawld.exceptions import NotFoundError, missing_extra
from crawld.model.lazy import lazy
from crawld.model.reasons import Is, Reason, has
from crawld.model.records import NOFOLLOW, Job, Response, Url
from crawld.outputs import lookup
from crawld.outputs.exports.anchors import MOST_REFERRERS, Anchors
from crawld.outputs.exports.items import with_copies
from crawld.outputs.omissions import Omissions
from crawld.parse import compression
from crawld.parse.embeds import references
from crawld.rules import link_health, urls
from crawld.rules.scope import OUT_OF_SCOPE
from crawld.store import damage
from crawld.store.reader import Reader

DAMPING = 0.85

_TOLERANCE = 1e-12

Row = dict[str, Any]


class Graph:
    """Make and read it within one snapshot."""

    def __init__(self, store: Reader, job: Job) -> None:
        self._store = store
        self._job = job
        self.omissions = Omissions()
        self._dropped = lookup.settings_of(job).drop_params
        self._has_assets = lookup.settings_of(job).fetches_assets

    def _links_of(self, page: Url, compressed: bytes | None) -> list[str]:
        """As the crawl followed them."""
        links = self._unpacked(page, compressed)
        return list(dict.fromkeys(urls.drop_params(link, self._dropped) if "=" in link else link for link in links))

    def _unpacked(self, page: Url, compressed: bytes | None) -> list[str]:
        try:
            return compression.unpack_links(compressed)
        except ValueError:
            damage.note(self._store.state, page.id)
            self.omissions.add(f"the stored links of {page.url} are damaged; the next run fetches it again")
            return []

    def _pages(self) -> Iterator[tuple[Url, list[str]]]:
        for rows in self._store.batches(self._job, "pages", 200):
            stored = self._store.links_to_follow([row.version for row in rows if row.version])
            yield from ((row, self._links_of(row, stored[row.version or 0][0])) for row in rows)

    def _all_that_link(self) -> Iterator[tuple[Url, list[str]]]:
        """Also the pages that were read and not kept, as for noindex."""
        yield from self._pages()
        for rows in self._store.batches(self._job, "leading_on", 200):
            stored = self._store.links_to_follow([row.response for row in rows if row.response])
            yield from ((row, self._links_of(row, stored[row.response][0])) for row in rows if row.response in stored)

    def require_pages(self) -> None:
        """A site that was down must not pass for one without broken links."""
        if next(self._all_that_link(), None) is None and not self.omissions.count:
            raise NotFoundError(
                f"the job {self._job.name} has no page whose links could be checked; see `crawld status`"
            )

    def _all_that_refer(self) -> Iterator[tuple[Url, list[str]]]:
        """With what they embed. Where the crawl has not looked for that, the stored pages are read."""
        for page, links in self._all_that_link():
            yield page, list(dict.fromkeys([*links, *self._assets_of(page)]))
        for rows in self._store.batches(self._job, "copies") if self._has_assets else ():
            yield from ((row, self._assets_of(row)) for row in rows if row.asset)

    def _assets_of(self, page: Url) -> list[str]:
        if not self._has_assets:
            return self._read_pages[1].get(page.id, [])
        response = self._store.response(page.version)
        return self._unpacked(page, response.assets if response else None)

    @lazy
    def _read_pages(self) -> tuple[Anchors, dict[int, list[str]]]:
        """Their fragments and, for a job without `assets`, what each embeds."""
        anchors, embedded = Anchors(self._store, self._job), {}
        for rows in self._store.batches(self._job, "pages", 100):
            for item in with_copies(self._store, self._job, rows):
                with self.omissions.skipping():
                    if item.response and item.tree is not None:
                        anchors.note_links(item, item.tree)
                        if not self._has_assets:
                            assets = references.of_page(item.tree, item.row.url, item.response.encoding or "utf-8")
                            embedded[item.row.id] = list(map(sys.intern, assets))
        return anchors, embedded

    def broken_anchors(self) -> list[Row]:
        return sorted(self._read_pages[0].broken(), key=lambda link: (-link["inlinks"], link["url"]))

    def unfetched_assets(self) -> dict[str, Row]:
        """What pages embed and a job without `assets` has not asked for, as links without a verdict."""
        embedded = set() if self._has_assets else {url for urls in self._read_pages[1].values() for url in urls}
        return self._unknown(embedded, "no_assets", "the job does not fetch assets")

    def _unknown(self, links: Iterable[str], reason: str, detail: str | None) -> dict[str, Row]:
        """Those that the job has no row for."""
        common: Row = {"status": None, "reason": reason, "detail": detail, "chain": []}
        unknown = (url for url in links if lookup.row_of(self._store, self._job, url) is None)
        return {url: {"url": url, **common, "final_url": url} for url in unknown}

    def _redirects(self) -> dict[str, Url]:
        """Where each URL that redirects ends."""
        rows = (row for batch in self._store.batches(self._job, "redirects") for row in batch)
        return {row.url: lookup.end_of_redirects(self._store, row) for row in rows}

    def outgoing(self, row: Url, response: Response | None = None) -> Iterator[Row]:
        """Of that version of it, or else of the latest."""
        row = row if row.version or response else lookup.end_of_redirects(self._store, row)
        response = response or self._store.response(
            row.version or (row.response if has(row.reason, Is.LEADING_ON) else None)
        )
        for link in self._links_of(row, response.links if response else None):
            target = lookup.row_of(self._store, self._job, link)
            yield {"url": link, "outcome": target and target.outcome, "status": target and target.status}

    def incoming(self, url: str) -> Iterator[Row]:
        """Also the pages that reach it through a redirect."""
        names = {url, *(name for name, end in self._redirects().items() if end.url == url)}
        for page, links in self._all_that_link():
            if page.url != url and not names.isdisjoint(links):
                yield {"url": page.url, "via": None if url in links else min(names.intersection(links))}

    def failures(self) -> dict[str, Row]:
        """The known URLs that are broken, themselves or at the end of their redirects."""
        return self._measured("broken", self._store.batches(self._job, "broken"))

    def without_verdict(self) -> dict[str, Row]:
        """The known URLs that were not asked for, or whose response does not tell."""
        return self._measured("unchecked", self._store.batches(self._job, "all"))

    def _measured(self, verdict: str, batches: Iterable[list[Url]]) -> dict[str, Row]:
        rows = ((row.url, row) for batch in batches for row in batch if row.outcome != "redirect")
        ends = itertools.chain(rows, self._redirects().items())
        return {url: failure(self._store, self._job, url, end) for url, end in ends if link_health.of(end) == verdict}

    def leaving_scope(self) -> Iterator[str]:
        """Links that the crawl did not follow for its scope, some of them more than once."""
        seen: LRU[str, bool] = LRU(100_000)
        url_filter = UrlFilter(self._store, ActiveJob(self._job))
        yield from (end.url for end in self._redirects().values() if end.reason == Reason.OUT_OF_SCOPE)
        for _, links in self._all_that_link():
            for link in links:
                if link not in seen and not url_filter.covers(link):
                    yield link
                seen[link] = True

    def kept_private(self) -> Iterator[str]:
        """Links and embedded files that `private_addresses` kept the crawl from. It may allow them by now."""
        links = self.without_verdict().values()
        return (link["final_url"] for link in links if link["reason"] == Reason.PRIVATE_ADDRESS)

    def with_redirects_to(self, checked: dict[str, Row]) -> dict[str, Row]:
        """Links that were checked elsewhere, and with the same verdict the job's own URLs that redirect to them."""
        links = dict(checked)
        for url, end in self._redirects().items():
            if link := checked.get(end.url):
                ours = failure(self._store, self._job, url, end)["chain"][:-1]
                theirs = link["chain"] or [{"url": end.url, "status": link["status"]}]
                links[url] = link | {"url": url, "chain": [*ours, *theirs]}
        return links

    def outside(self) -> dict[str, Row]:
        """Those, as links without a verdict."""
        return self._unknown(self.leaving_scope(), OUT_OF_SCOPE.reason, OUT_OF_SCOPE.detail)

    def unfollowed(self) -> dict[str, Row]:
        """The links that only pages with nofollow have, as links without a verdict."""
        links = {link for page, links in self._all_that_link() if page.traits & NOFOLLOW for link in links}
        in_scope = filter(UrlFilter(self._store, ActiveJob(self._job)).covers, links)
        return self._unknown(in_scope, "nofollow", "the page that links to it says nofollow")

    def linked(self, among: dict[str, Row]) -> Iterator[Row]:
        """Those that some page links to, the most linked first."""
        counts: dict[str, int] = defaultdict(int)
        referrers: dict[str, list[str]] = defaultdict(list)
        for page, links in self._all_that_refer() if among else ():
            for link in among.keys() & links:
                counts[link] += 1
                if counts[link] <= MOST_REFERRERS:
                    referrers[link].append(page.url)
        for url in sorted(counts, key=lambda url: (-counts[url], url)):
            yield among[url] | {"inlinks": counts[url], "referrers": referrers[url]}

    def _adjacency(self) -> tuple[list[str], Iterator[set[int]]]:
        """The ok pages, and for each in turn the others that it links to, through redirects too."""
        names = [row.url for rows in self._store.batches(self._job, "pages") for row in rows]
        index = {url: number for number, url in enumerate(names)}
        index |= {url: index[end.url] for url, end in self._redirects().items() if url not in index and end.is_page}
        return names, (
            {index.get(link, source) for link in links} - {source} for source, (_, links) in enumerate(self._pages())
        )

    def edges(self) -> Iterator[Row]:
        names, adjacency = self._adjacency()
        for source, targets in zip(names, adjacency, strict=True):
            yield from ({"source": source, "target": names[target]} for target in sorted(targets))

    def ranks(self) -> Iterator[Row]:
        try:
            import numpy
        except ImportError:
            raise missing_extra("ranking", "rank") from None

        names, adjacency = self._adjacency()
        if not names:
            return iter(())
        all_targets, all_degrees = array("i"), array("q")
        for linked in adjacency:
            all_targets.extend(linked)
            all_degrees.append(len(linked))
        targets, degrees, count = numpy.array(all_targets, numpy.intp), numpy.array(all_degrees), len(names)
        rank, moved = numpy.full(count, 1 / count), 1.0
        while moved > _TOLERANCE:
            passed = numpy.bincount(targets, numpy.repeat(rank / numpy.maximum(degrees, 1), degrees), count)
            # What pages without links hold is spread over all.
            following = DAMPING * passed + (1 - DAMPING * passed.sum()) / count
            rank, moved = following, numpy.abs(following - rank).sum()
        inlinks = numpy.bincount(targets, minlength=count)
        order = numpy.argsort(-rank, kind="stable")
        return ({"url": names[page], "rank": float(rank[page]), "inlinks": int(inlinks[page])} for page in order)


def failure(store: Reader, job: Job, url: str, end: Url) -> Row:
    start = end if end.url == url else lookup.row_of(store, job, url)
    return {
        "url": url,
        "status": end.status,
        "reason": end.reason or end.outcome,
        "detail": end.detail or "not asked for yet",
        "final_url": end.url,
        "chain": lookup.chain_of(store, start or end),
    }
