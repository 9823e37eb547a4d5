"""Decides what becomes of the URLs that a run meets: seeds, links, redirects and sitemap entries."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

import structlog
from msgspec.structs import asdict

from crawld.engine.events import SeedsAdded
from crawld.engine.record.job_writer import JobWriter
from crawld.model import limits
from crawld.model.reasons import Is, Reason, has
from crawld.model.records import (
    DAMAGED,
    DATE_HOLDS,
    DATED,
    EMBEDDED,
    IN_SITEMAP,
    SEED_GIVEN,
    SEED_REDIRECT,
    UNLINKED,
    VOUCHED_FOR,
    LinkKind,
    PendingLinks,
    Response,
    Url,
)
from crawld.model.tasks import Fault, Sitemap
from crawld.parse import compression
from crawld.rules import redirects, revisit, scope, traps, urls

log = structlog.get_logger()

_SLICE = 250
_OF_ONE_RUN = IN_SITEMAP | DATED | DATE_HOLDS
_COST_OF_A_SEEN_LINK = 0.02  # against one that must be looked up


class _Beside(Url):
    """Stands for a page, one step nearer, so that its links come to lie at the page's own depth."""


class _Allowed(list[str]):
    """Links that the transaction's allowance has paid for already, so that none of them is deferred."""


class _Link(NamedTuple):
    """A URL that a batch of pages links to, and that must be looked up."""

    as_written: str
    pages: list[Url]

    @property
    def nearest(self) -> Url:
        return min(self.pages, key=lambda page: page.depth)

    def family(self, url: str) -> int | None:
        """That of the trap which it would belong to, unless a page from outside that trap has the link."""
        kind = traps.kind(url, self.nearest.depth + 1)
        is_self_fed = kind and all(not p.sitemap and traps.feeds(p.url, p.depth, url, kind) for p in self.pages)
        return traps.family(url, kind) if kind and is_self_fed else None


class Admission:
    """Collects the links of a batch of pages, so that `finish` looks them up together."""

    def __init__(self, writer: JobWriter) -> None:
        self._writer = writer
        self._job = writer.job
        self._fresh: list[tuple[Url, Sequence[str]]] = []
        self._stored: list[Url] = []
        self._entries: list[tuple[str, str]] = []  # of sitemaps, each with its date or with none
        self._new_seeds: list[Url] = []  # that seeds redirect to
        self.assets = writer.embeds()

    def decide(self, row: Url) -> None:
        """Queues the URL or skips it."""
        if fault := self._writer.url_filter.refusal(row, self._writer.now):
            self._writer.skip(row, fault)
        else:
            self._writer.queue(row)

    def revisit(self, row: Url) -> None:
        """For a URL of an earlier run that this one meets for the first time."""
        now = self._writer.now
        row.hops = 0
        is_orphan = self._writer.run().phase in ("orphans", "leftovers") and not row.seed
        row.traits = (row.traits | UNLINKED if is_orphan else row.traits & ~UNLINKED) & ~_OF_ONE_RUN
        if row.outcome == "gone" and not revisit.is_gone_page_due(row.changed_at or 0, row.tried_at or 0, now):
            row.run = self._writer.run().number
            return
        is_as_wanted = row.variant == self._job.record.variant and not row.traits & DAMAGED
        row.traits |= DATE_HOLDS * (is_as_wanted and revisit.date_holds(row))
        can_wait = is_as_wanted and self._can_wait(row)
        self.decide(row)
        if can_wait and row.outcome == "queued":
            row.handling, row.reason = "not_due", Reason.NOT_DUE

    def _can_wait(self, row: Url) -> bool:
        """With `sitemap`, that is for now. The run's end asks for it after all, if no sitemap vouches for it."""
        settings, now = self._job.settings, self._writer.now
        if settings.revisit == "sitemap" and self._writer.run().is_full:
            return bool(row.traits & DATE_HOLDS) and not revisit.is_overdue(row, now, settings.revisit_bounds)
        return settings.revisit == "adaptive" and not revisit.is_due(row, now, settings.revisit_bounds)

    def seeds(self, wanted: Sequence[str], bit: int, list_start: str | None = None) -> list[Url]:
        """The row of each, in order. `list_start` is the first host of the list that they come from."""
        writer = self._writer
        wanted = wanted if self._job.settings.renders else list(map(urls.without_route, wanted))
        known = writer.find(wanted)
        self._prefetch(wanted, known)
        rows = []
        for url in wanted:
            if row := known.get(url):
                row.seed |= bit
                row.family = None
                self._meet(row, 0, insist=True)
                self.pass_on(row)
            else:
                row = writer.create(url, 0)
                row.seed = bit
                if fault := self._job.filters.refusal(row):
                    writer.skip(row, fault)
            rows.append(row)
        for row in {row.site: row for row in rows}.values():
            writer.note_list_start(writer.site(row.url), list_start)
        self.widen(rows)
        return rows

    def links(self, page: Url, links: Sequence[str]) -> None:
        if self._job.settings.max_depth != 0:
            self.collect(page, links)

    def collect(self, page: Url, links: Sequence[str]) -> None:
        self._fresh.append((page, links))

    def leads(self, page: Url, links: Sequence[str], depth: int | None = None) -> None:
        """Those that a processor or a poll has found. By default, like a redirect, they cost no depth."""
        beside = _Beside(**asdict(page))
        beside.depth = (page.depth if depth is None else depth) - 1
        self.collect(beside, links)

    def harmful_links(self, page: Url, links: Sequence[str], trait: int) -> None:
        """Those that a job with credentials must not request. `trait` says why."""
        job, writer = self._job, self._writer
        covered = [link for link in links if writer.url_filter.covers_host(link)]
        wanted = [urls.drop_params(link, job.settings.drop_params) for link in covered if link != page.url]
        known = writer.find(wanted)
        for url in wanted if job.settings.max_depth != 0 else ():
            row = known.get(url) or writer.create(url, page.depth + 1, page)
            row.traits |= trait
            if row.outcome == "queued":
                self.decide(row)

    def stored_links(self, page: Url) -> None:
        """Also what its copy embeds."""
        self.assets.collect_stored(page)
        if self._job.settings.max_depth != 0 and (page.version or page.response) and not page.asset:
            self._stored.append(page)

    def redirect(self, row: Url, location: str) -> Url:
        """Follows a redirect, which costs no depth, and returns its target. One that is pending widens no scope."""
        writer = self._writer
        if row.asset:
            return self.assets.redirect(row, location)
        target = writer.find([location]).get(location)
        is_new = target is None or not writer.is_visited(target)
        if target and target.asset and not (is_new := self.assets.make_page(target, row.depth, insist=bool(row.seed))):
            row.target = target.id
            return target
        if target is None:
            target = writer.create(location, row.depth, row)
            target.family, target.sitemap, target.traits = row.family, row.sitemap, row.traits & VOUCHED_FOR
        row.target = target.id
        target.traits |= row.traits & EMBEDDED
        if row.pending and target.version is None:
            target.referrer = row.id
            if target.pending is None:
                writer.note_pending(target, "newcomer")
        if row.seed and not row.pending:
            target.seed |= SEED_REDIRECT
            self._new_seeds.append(target)
        # A site may send a visitor round in a circle, to set a cookie on the way.
        if is_new or any(hop is row for hop in self.chain(target)):
            target.depth, target.hops = min(target.depth, row.depth), row.hops + 1
            self.decide(target)
            self.assets.keep_if_embedded(target)
            target.priority = min(target.priority, row.priority)
        else:
            self._meet(target, row.depth)
            self.pass_on(target)
        return target

    def chain(self, row: Url) -> Iterable[Url]:
        return redirects.chain(row, self._writer.row)

    def accepted_chain(self, row: Url) -> Iterable[Url]:
        """The row and those that it last redirected through, leaving aside a redirect that is pending."""
        return redirects.walk(row, self._accepted_target)

    def _accepted_target(self, hop: Url) -> Url | None:
        pending = self._writer.pending_of(hop)
        return self._writer.row(pending.former_target if pending and pending.kind == "redirected" else hop.target)

    def sitemaps(self, wanted: Sequence[str], parent: Url | None) -> None:
        """Those that an index names or, with no parent, that a robots.txt does."""
        writer = self._writer
        wanted = self._within_allowance(parent, "sitemaps", wanted)
        known = writer.find(wanted)
        self._prefetch(wanted, known)
        for url in wanted:
            row = known.get(url)
            is_vouched_for = not parent or (parent.traits & VOUCHED_FOR and urls.origin(parent.url) == urls.origin(url))
            was_an_asset = row and row.asset and self.assets.make_page(row, 1, insist=True)
            if row is None or was_an_asset or not writer.is_visited(row):
                row = row or writer.create(url, parent.depth if parent else 1, parent)
                row.traits |= VOUCHED_FOR if is_vouched_for else 0
                row.sitemap, row.hops = True, parent.hops + 1 if parent else 0
                if row.hops > limits.SITEMAP_NESTING:
                    writer.skip(row, Fault(Reason.TOO_COMPLEX, "sitemap indexes are nested too deeply"))
                else:
                    self.decide(row)

    def sitemap_entries(self, row: Url, sitemap: Sitemap) -> None:
        self.sitemaps(sitemap.sitemaps, row)
        if self._job.settings.max_depth != 0:
            self._take_entries(row, [f"{url}\t{date or ''}" for url, date in sitemap.pages])

    def _take_entries(self, sitemap: Url, lines: Sequence[str]) -> None:
        """Each line has a URL, a tab and any `lastmod`. A URL is admitted in the transaction that takes its date."""
        entries = [
            (url, date) for line in self._within_allowance(sitemap, "dates", lines) for url, date in [line.split("\t")]
        ]
        self.collect(sitemap, _Allowed(url for url, _ in entries))
        self._entries += entries

    def _note_dates(self) -> None:
        writer, dropped = self._writer, self._job.settings.drop_params
        dates, self._entries = (
            [(urls.drop_params(url, dropped), float(date)) for url, date in self._entries if date],
            [],
        )
        known = writer.find(url for url, _ in dates if writer.url_filter.covers_host(url))
        for url, date in dates:
            if (page := known.get(url)) and not page.asset:
                revisit.note_date(page, date, writer.now, writer.run().started_at)
                if page.handling == "not_due" and page.hinted_at and writer.is_visited(page):
                    writer.queue(page)

    def _within_allowance(self, page: Url | None, kind: LinkKind, lines: Sequence[str]) -> Sequence[str]:
        """The first of them. The rest are deferred."""
        allowance = self._writer.allowance
        count = min(max(math.ceil(allowance.left), 0), len(lines))
        allowance.left -= count
        self._writer.defer(page, kind, lines[count:])
        return lines[:count]

    def take_up(self, deferred: PendingLinks) -> None:
        """What an earlier transaction has deferred."""
        page = self._writer.row(deferred.page)
        lines = compression.unpack_links(deferred.compressed)
        if deferred.kind == "sitemaps":
            self.sitemaps(lines, page)
        elif page is None:  # it was purged
            pass
        elif deferred.kind == "dates":
            self._take_entries(page, lines)
        elif deferred.kind == "assets":
            self.assets.collect(page, lines)
        elif deferred.kind == "leads":
            self.leads(page, lines)
        elif deferred.compressed is None:
            self.stored_links(page)
        else:
            self.collect(page, lines)

    def finish(self) -> None:
        writer = self._writer
        self.widen(self._new_seeds)
        self._new_seeds = []
        while self._fresh or self._stored:
            links = self._unseen()
            known = writer.find(links)
            self._prefetch(links, known)
            writer.tx.prefetch([partial(self._load_for, links)])
            families = {url: self._subhost_family(url, link) or link.family(url) for url, link in links.items()}
            writer.url_filter.load_families(families.values())
            for url, link in links.items():
                row = self._admit(url, known.get(url), link.nearest, families[url])
                row.traits |= IN_SITEMAP * any(page.sitemap for page in link.pages)
                if row.family is None:  # otherwise a link from outside its trap must still be noticed
                    writer.seen_cache.see(link.as_written, link.nearest.depth + 1 if row.asset else row.depth)
        self._note_dates()
        self.assets.finish()

    def _load_for(self, links: Mapping[str, _Link]) -> None:
        writer = self._writer
        families = [*writer.subhost_counters(links), *(link.family(url) for url, link in links.items())]
        writer.tx.prefetch(
            [partial(writer.url_filter.load_families, families), partial(writer.url_filter.prefetch, links)]
        )

    def _prefetch(self, wanted: Iterable[str], known: Mapping[str, Url]) -> None:
        """For those that the job's patterns may be asked of."""
        is_visited = self._writer.is_visited
        self._job.filters.prefetch(
            url for url in wanted if (row := known.get(url)) is None or row.outcome == "skipped" or not is_visited(row)
        )

    def _subhost_family(self, url: str, link: _Link) -> int | None:
        """For a link to one of a domain's many sub-hosts that only others of them have."""
        site = self._writer.site(url, is_found=True)
        if site.subhost <= traps.FREE_SUBHOSTS or site.seeded:
            return None
        domain = urls.domain(site.hostname)
        for page in link.pages:
            own = self._writer.site(page.url)
            if own is site or not own.subhost or page.sitemap or urls.domain(own.hostname) != domain:
                return None
        return traps.subhost_family(domain)

    def _pending_links(self) -> Iterator[tuple[Url, Sequence[str]]]:
        writer = self._writer
        fresh, stored, self._fresh, self._stored = self._fresh, self._stored, [], []
        yield from fresh
        writer.load_responses(page.version or page.response for page in stored)
        for page in stored:
            response = writer.response(page.version or page.response)
            if not (response and response.links) or (response.nofollow and self._job.settings.obeys_meta):
                continue
            if writer.allowance.left <= 0:
                writer.defer(page, "links", None)
            else:
                yield page, self._links_of(page, response)

    def _links_of(self, page: Url, response: Response) -> list[str]:
        try:
            return compression.unpack_links(response.links)
        except ValueError:
            log.error("page_damaged", job=self._job.name, url=page.url, hint="it is fetched again")
            if not page.traits & DAMAGED:
                page.traits |= DAMAGED
                self._writer.queue(page)
            return []

    def _with_scopes_known(self, pending_links: list[tuple[Url, Sequence[str]]]) -> Iterator[tuple[Url, Sequence[str]]]:
        seen = self._writer.seen_cache.seen
        unseen = (link for _, links in pending_links for link in links if link not in seen)
        soonest = islice(unseen, max(math.ceil(self._writer.allowance.left), 0))
        self._writer.url_filter.prefetch_hosts({urls.origin(link): link for link in soonest}.values())
        return iter(pending_links)

    def _unseen(self) -> dict[str, _Link]:
        writer = self._writer
        dropped = self._job.settings.drop_params
        wanted: dict[str, _Link] = {}
        pending_links = self._pending_links()
        if writer.tx.is_shared:
            pending_links = self._with_scopes_known(list(pending_links))
        for page, links in pending_links:
            depth = page.depth + 1
            for start in range(0, len(links), _SLICE):
                if writer.allowance.left <= 0 and not isinstance(links, _Allowed):
                    writer.defer(page, "leads" if isinstance(page, _Beside) else "links", links[start:])
                    break
                part = links[start : start + _SLICE]
                unseen = part if page.sitemap else writer.seen_cache.unseen(part, depth)
                if not isinstance(links, _Allowed):
                    writer.allowance.left -= len(unseen) + len(part) * _COST_OF_A_SEEN_LINK
                for link in unseen:
                    if writer.url_filter.covers_host(link):
                        url = urls.drop_params(link, dropped)[: limits.URL_LENGTH + 1]
                        wanted.setdefault(url, _Link(link, [])).pages.append(page)
                    else:
                        writer.seen_cache.see(link, 0)
        return wanted

    def _admit(self, url: str, row: Url | None, referrer: Url, family: int | None) -> Url:
        if row is None:
            row = self._writer.create(url, referrer.depth + 1, referrer)
            row.family = family
            self.decide(row)
        else:
            row.family = None if family is None else row.family
            self._meet(row, referrer.depth + 1)
        return row

    def _meet(self, row: Url, depth: int, *, insist: bool = False) -> None:
        """A known URL is met again, perhaps by a shorter path."""
        if row.asset:
            if self.assets.make_page(row, depth, insist=bool(row.seed)):
                self.decide(row)
            return
        is_nearer = depth < row.depth
        row.depth = min(depth, row.depth)
        if not self._writer.is_visited(row):
            self.revisit(row)
        elif row.outcome == "skipped" and has(row.reason, Is.DECIDED_AGAIN):
            if not self._writer.url_filter.refusal(row, self._writer.now):
                self._writer.queue(row)
        elif insist and has(row.reason, Is.UNDONE_BY_ADDING):
            self.decide(row)
        elif is_nearer and row.outcome == "redirect":
            *between, end = self.chain(row)
            for hop in between:
                hop.depth = min(depth, hop.depth)
            if end.outcome != "redirect":
                self._meet(end, depth)
        elif is_nearer and row.outcome in ("ok", "skipped") and self._job.settings.max_depth is not None:
            self.stored_links(row)
        self.assets.keep_if_embedded(row)

    def pass_on(self, row: Url) -> None:
        """A seed's standing passes down the redirects that it is already known to take."""
        if row.seed and row.outcome == "redirect":
            hops = [
                hop for _, hop in takewhile(lambda pair: pair[0].pending != "redirected", pairwise(self.chain(row)))
            ]
            self.make_seeds(hops)

    def make_seeds(self, hops: list[Url]) -> None:
        """For the URLs that a seed redirects through."""
        for hop in hops:
            hop.seed |= SEED_REDIRECT
            self._meet(hop, 0)
        self.widen(hops)

    def widen(self, seeds: Iterable[Url]) -> None:
        """Opens the scope to these seeds, and marks the origins of those that were given."""
        writer, job, mode = self._writer, self._job, self._job.settings.scope
        roots, opened = set(), set()
        for row in seeds:
            if row.site in opened:
                continue
            site = writer.site(row.url)
            if mode == "prefix" or (mode != "any" and not site.seeded):
                roots.add((scope.root_key(mode, site.hostname), scope.root_prefix(mode, row.url)))
            if row.seed & SEED_GIVEN and not site.seeded:
                writer.mark_seeded(site)
                writer.emit(SeedsAdded(job.id))
            if site.seeded and mode != "prefix":
                opened.add(site.id)
        if roots and writer.tx.add_roots(job.id, roots):
            writer.seen_cache.forget_scope()
            writer.emit(SeedsAdded(job.id))
            # Links to these hosts were dropped without a trace, so the stored pages must be gone through.
            skips = job.totals.reasons.get("skipped", {})
            has_links = job.totals.pages or any(count and has(reason, Is.LEADING_ON) for reason, count in skips.items())
            may_have_links = has_links or (writer.tx.lock_mode.is_shared and writer.peer_count)
            if may_have_links and job.settings.max_depth != 0:
                job.record.widened = True
