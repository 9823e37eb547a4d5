"""Decides what becomes of the URLs that pages embed. One that the job's rules let in as a page is a page."""

from collections.abc import Iterator, Sequence
from copy import copy

from crawld.engine.record.job_writer import JobWriter
from crawld.model import limits
from crawld.model.reasons import Is, Reason, has
from crawld.model.records import DAMAGED, EMBEDDED, NO_PAGE, Response, Url
from crawld.parse import compression
from crawld.rules import redirects

_COST_OF_A_SEEN_ASSET = 0.02  # against one that must be looked up
_SLICE = 250


class AssetQueue:
    """The engine's `Embeds`."""

    def __init__(self, writer: JobWriter) -> None:
        self._writer = writer
        self._fresh: list[tuple[Url, Sequence[str]]] = []
        self._stored: list[Url] = []

    def collect(self, page: Url, assets: Sequence[str]) -> None:
        if assets and self._writer.job.settings.fetches_assets:
            self._fresh.append((page, assets))

    def collect_stored(self, page: Url) -> None:
        if page.version and self._writer.job.settings.fetches_assets:
            self._stored.append(page)

    def finish(self) -> None:
        writer = self._writer
        wanted = self._unseen()
        known = writer.find(wanted)
        writer.job.filters.prefetch(wanted)
        for url, page in wanted.items():
            self._meet(url, known.get(url), page, _depth_under(page))
            writer.seen_cache.see_embedded(url, _depth_under(page))

    def _pending_links(self) -> Iterator[tuple[Url, Sequence[str]]]:
        fresh, stored, self._fresh, self._stored = self._fresh, self._stored, [], []
        yield from fresh
        self._writer.load_responses(page.version for page in stored)
        for page in stored:
            try:
                yield page, assets_of(self._writer.response(page.version))
            except ValueError:
                if not page.traits & DAMAGED:
                    page.traits |= DAMAGED
                    self._writer.queue(page)

    def _unseen(self) -> dict[str, Url]:
        """Each with a page that embeds it."""
        writer, wanted = self._writer, dict[str, Url]()
        seen = writer.seen_cache.embedded
        for page, assets in self._pending_links():
            depth = _depth_under(page)
            for start in range(0, len(assets), _SLICE):
                if writer.allowance.left <= 0:
                    writer.defer(page, "assets", assets[start:])
                    break
                part = assets[start : start + _SLICE]
                unseen = [url for url in part if url not in seen or seen[url] > depth]
                writer.allowance.left -= len(unseen) + len(part) * _COST_OF_A_SEEN_ASSET
                for url in unseen:
                    wanted.setdefault(url[: limits.URL_LENGTH + 1], page)
        return wanted

    def _meet(self, url: str, row: Url | None, referrer: Url, depth: int, hops: int = 0) -> Url:
        writer = self._writer
        if row is None:
            row = writer.create(url, depth, referrer)
            row.asset = True
        elif row.asset and writer.is_visited(row) and row.reason not in (Reason.UNUSED, Reason.UNCONFIRMED):
            return row
        elif not row.asset and not self._is_no_page(row):
            row.traits |= EMBEDDED
            return row
        row.traits |= EMBEDDED
        row.referrer, row.hops = referrer.id, hops
        self._queue(row, depth)
        return row

    def _is_no_page(self, row: Url) -> bool:
        if row.version or row.seed or row.sitemap or row.pending or row.outcome == "queued":
            return False
        return not self._writer.is_visited(row) or (row.outcome == "skipped" and row.reason != Reason.ROBOTS)

    def _queue(self, row: Url, depth: int) -> None:
        writer = self._writer
        row.traits |= NO_PAGE if not row.asset and has(row.reason, Is.LEADING_ON) else 0
        row.asset, row.depth, row.family, row.misses = True, depth, None, 0
        if fault := writer.url_filter.refusal(row, writer.now):
            writer.skip(row, fault)
        else:
            writer.queue(row)

    def keep_if_embedded(self, row: Url) -> None:
        is_turned_away = row.traits & EMBEDDED and not row.asset and row.outcome == "skipped"
        if is_turned_away and self._writer.job.settings.fetches_assets and self._is_no_page(row):
            self._queue(row, 1)

    def redirect(self, row: Url, location: str) -> Url:
        writer = self._writer
        target = writer.find([location]).get(location)
        if target and target.asset and self._leads_back(target, row):  # as when a cookie is set on the way
            target.hops = row.hops + 1
            writer.queue(target)
        else:
            target = self._meet(location, target, row, row.depth, row.hops + 1)
        row.target = target.id
        return target

    def _leads_back(self, start: Url, row: Url) -> bool:
        return any(hop is row for hop in redirects.chain(start, self._writer.row))

    def make_page(self, row: Url, depth: int, *, insist: bool = False) -> bool:
        writer, as_page = self._writer, copy(row)
        as_page.asset, as_page.depth = False, depth
        if not insist and (row.traits & NO_PAGE or writer.url_filter.refusal(as_page, writer.now)):
            return False
        writer.withdraw(row, "removed")  # it was not read as pages are
        row.asset, row.depth, row.hops = False, depth, 0
        return True


def assets_of(response: Response | None) -> list[str]:
    """Raises ValueError if they are damaged."""
    return compression.unpack_links(response.assets if response else None)


def _depth_under(page: Url) -> int:
    return page.depth + 1 if page.asset else 1
