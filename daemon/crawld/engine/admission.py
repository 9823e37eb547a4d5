"""Decides what becomes of the URLs that a run meets: seeds, links, redirects and sitemap entries."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile

from crawld.content import packing
from crawld.engine import scoping
from crawld.engine.job import ActiveJob
from crawld.engine.ledger import Ledger
from crawld.model import limits
from crawld.model.records import LOGS_OUT, SEED_GIVEN, SEED_REDIRECT, Url
from crawld.model.tasks import Fault, Sitemap
from crawld.rules import revisit, scope, sessions, traps, urls
from crawld.store.reader import Reader

NOT_DUE = "not_due"
# Skips that a shorter path, or becoming a seed, can overturn.
_OVERTURNED = scope.REASONS | {"trap", "logout", "dropped_param"}
_NEVER = 1 << 62
_LOGOUT = Fault("logout", "it would end the job's session; give it as a seed to fetch it all the same")


def refusal(store: Reader, job: ActiveJob, row: Url, now: float) -> Fault | None:
    """Why the job's rules leave the URL out, robots.txt aside."""
    if not row.seed and not (scoping.covers_host if row.sitemap else scoping.covers)(store, job, row.url):
        return scope.OUT_OF_SCOPE
    fault = job.filters.refusal(row.url, row.depth, is_start=bool(row.seed or row.sitemap))
    return fault or late_refusal(store, job, row, now)


def late_refusal(store: Reader, job: ActiveJob, row: Url, now: float) -> Fault | None:
    """The rules whose answer can change while a URL is queued."""
    if job.has_credentials and not row.seed & SEED_GIVEN and (row.traits & LOGS_OUT or sessions.logs_out(row.url)):
        return _LOGOUT
    return _trap_refusal(store, job, row, now)


def _trap_refusal(store: Reader, job: ActiveJob, row: Url, now: float) -> Fault | None:
    budget = job.settings.trap_budget
    if row.family is None or budget is None or row.version is not None:
        return None
    kind = traps.kind(row.url, row.depth) or "series"
    if traps.is_spent(kind, *store.family(job.id, row.family), budget):
        return traps.refusal(kind)
    return traps.plain_refusal(row.url, kind, row.depth, now)


class Admission:
    """Collects the links of a batch of pages, so that `finish` looks them up together."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._job = ledger.job
        self._fresh: list[tuple[Url, Sequence[str]]] = []
        self._stored: list[Url] = []

    def judge(self, row: Url) -> None:
        """Queues the URL or skips it."""
        if fault := refusal(self._ledger.store, self._job, row, self._ledger.now):
            self._ledger.skip(row, fault)
        else:
            self._ledger.queue(row)

    def revisit(self, row: Url) -> None:
        """For a URL of an earlier run that this one meets for the first time."""
        settings, now = self._job.settings, self._ledger.now
        row.hops = 0
        if row.outcome == "gone" and not revisit.is_gone_page_due(row.changed_at or 0, row.tried_at or 0, now):
            row.run = self._ledger.run().number
            return
        can_wait = settings.revisit == "adaptive" and row.variant == self._job.record.variant
        can_wait = can_wait and not revisit.is_due(row, now, settings.revisit_bounds)
        self.judge(row)
        if can_wait and row.outcome == "queued":
            row.reason = NOT_DUE

    def seeds(self, wanted: Sequence[str], bit: int) -> list[Url]:
        """The row of each, in order."""
        ledger = self._ledger
        known = ledger.find(wanted)
        rows = []
        for url in wanted:
            if row := known.get(url):
                row.seed |= bit
                row.family = None
                self._meet(row, 0, insist=True)
                self.pass_on(row)
            else:
                row = ledger.create(url, 0)
                row.seed = bit
                if fault := self._job.filters.refusal(url, 0, is_start=True):
                    ledger.skip(row, fault)
            rows.append(row)
        scoping.widen(ledger, rows)
        return rows

    def links(self, page: Url, links: Sequence[str]) -> None:
        if self._job.settings.max_depth != 0:
            self.offer(page, links)

    def offer(self, page: Url, links: Sequence[str]) -> None:
        self._fresh.append((page, links))

    def logout_links(self, page: Url, links: Sequence[str]) -> None:
        job, ledger = self._job, self._ledger
        covered = [link for link in links if scoping.covers_host(ledger.store, job, link)]
        wanted = [urls.drop_params(link, job.settings.drop_params) for link in covered if link != page.url]
        known = ledger.find(wanted)
        for url in wanted if job.settings.max_depth != 0 else ():
            row = known.get(url) or ledger.create(url, page.depth + 1, page)
            row.traits |= LOGS_OUT
            if row.outcome == "queued":
                self.judge(row)

    def stored_links(self, page: Url) -> None:
        if self._job.settings.max_depth != 0 and (page.version or page.answer):
            self._stored.append(page)

    def redirect(self, row: Url, location: str) -> Url:
        """Follows a redirect, which costs no depth, and returns its target. One that is in doubt widens no scope."""
        ledger = self._ledger
        target = ledger.find([location]).get(location)
        is_new = target is None or not ledger.is_visited(target)
        if target is None:
            target = ledger.create(location, row.depth, row)
            target.family, target.sitemap = row.family, row.sitemap
        row.target = target.id
        if row.doubt and target.version is None:
            target.referrer = row.id
            if target.doubt is None:
                ledger.doubt(target, "newcomer")
        if row.seed and not row.doubt:
            target.seed |= SEED_REDIRECT
            scoping.widen(ledger, [target])
        # A site may send a visitor round in a circle, to set a cookie on the way.
        if is_new or any(hop is row for hop in self.chain(target)):
            target.depth, target.hops = min(target.depth, row.depth), row.hops + 1
            self.judge(target)
        else:
            self._meet(target, row.depth)
            self.pass_on(target)
        return target

    def chain(self, row: Url) -> Iterable[Url]:
        """The row and those that it redirects through."""
        hop: Url | None = row
        for _ in range(limits.REDIRECTS + 1):
            if hop is None:
                return
            yield hop
            hop = self._ledger.target_of(hop) if hop.outcome == "redirect" else None

    def believed_chain(self, row: Url) -> Iterable[Url]:
        """The row and those that it last redirected through, leaving aside a redirect that is in doubt."""
        hop: Url | None = row
        for _ in range(limits.REDIRECTS + 1):
            if hop is None:
                return
            yield hop
            doubt = self._ledger.doubt_of(hop)
            target = doubt.former_target if doubt and doubt.kind == "redirected" else hop.target
            hop = self._ledger.load([target]).get(target) if target else None

    def sitemaps(self, wanted: Sequence[str], parent: Url | None) -> None:
        """Those that an index names or, with no parent, that a robots.txt does."""
        ledger = self._ledger
        known = ledger.find(wanted)
        for url in wanted:
            row = known.get(url)
            if row is None or not ledger.is_visited(row):
                row = row or ledger.create(url, parent.depth if parent else 1, parent)
                row.sitemap, row.hops = True, parent.hops + 1 if parent else 0
                if row.hops > limits.SITEMAP_NESTING:
                    ledger.skip(row, Fault("too_complex", "sitemap indexes are nested too deeply"))
                else:
                    self.judge(row)

    def sitemap_entries(self, row: Url, sitemap: Sitemap) -> None:
        self.sitemaps(sitemap.sitemaps, row)
        self.links(row, [url for url, _ in sitemap.pages])
        settings, now = self._job.settings, self._ledger.now
        if settings.revisit != "adaptive":
            return
        dates = {urls.drop_params(url, settings.drop_params): date for url, date in sitemap.pages if date}
        known = self._ledger.find(dates)
        for url, date in dates.items():
            page, edited_at = known.get(url), revisit.edited_by(date, now)
            if page and page.fetched_at and edited_at and page.fetched_at < edited_at:
                page.hinted_at = edited_at
                if page.reason == NOT_DUE and self._ledger.is_visited(page):
                    self._ledger.queue(page)

    def finish(self) -> None:
        while self._fresh or self._stored:
            self._unpack_stored()
            offers, self._fresh = self._fresh, []
            wanted = self._unseen(offers)
            known = self._ledger.find(wanted)
            for url, (link, pages) in wanted.items():
                row = self._admit(url, known.get(url), pages)
                if row.family is None:  # otherwise a link from outside its trap must still be noticed
                    self._job.seen[link] = row.depth

    def _unpack_stored(self) -> None:
        pages, self._stored = self._stored, []
        if pages:
            self._ledger.write_answers()
            stored = self._ledger.store.links_to_follow([page.version or page.answer or 0 for page in pages])
            for page in pages:
                packed, nofollow = stored.get(page.version or page.answer or 0, (None, False))
                if not (nofollow and self._job.settings.obeys_meta):
                    self._fresh.append((page, packing.unpack_links(packed)))

    def _unseen(self, offers: list[tuple[Url, Sequence[str]]]) -> dict[str, tuple[str, list[Url]]]:
        """Each URL that needs a look, with the link as it was written and the pages that have it."""
        job, store = self._job, self._ledger.store
        seen_at = job.seen.get
        wanted: dict[str, tuple[str, list[Url]]] = {}
        for page, links in offers:
            depth = page.depth + 1
            for link in [link for link in links if seen_at(link, _NEVER) > depth]:
                if scoping.covers_host(store, job, link):
                    url = urls.drop_params(link, job.settings.drop_params)[: limits.URL_LENGTH + 1]
                    wanted.setdefault(url, (link, []))[1].append(page)
                else:
                    job.seen[link] = 0
        return wanted

    def _admit(self, url: str, row: Url | None, pages: list[Url]) -> Url:
        nearest = min(pages, key=lambda page: page.depth)
        depth = nearest.depth + 1
        kind = traps.kind(url, depth)
        is_self_fed = kind and all(not p.sitemap and traps.feeds(p.url, p.depth, url, kind) for p in pages)
        if row is None:
            row = self._ledger.create(url, depth, nearest)
            row.family = traps.family(url, kind) if kind and is_self_fed else None
            self.judge(row)
        else:
            row.family = row.family if is_self_fed else None
            self._meet(row, depth)
        return row

    def _meet(self, row: Url, depth: int, *, insist: bool = False) -> None:
        """A known URL is met again, perhaps by a shorter path."""
        is_nearer = depth < row.depth
        row.depth = min(depth, row.depth)
        if not self._ledger.is_visited(row):
            self.revisit(row)
        elif row.outcome == "skipped" and row.reason in _OVERTURNED:
            if not refusal(self._ledger.store, self._job, row, self._ledger.now):
                self._ledger.queue(row)
        elif insist and row.reason in ("cancelled", "max_pages", "login_form"):
            self.judge(row)
        elif is_nearer and row.outcome == "redirect":
            *between, end = self.chain(row)
            for hop in between:
                hop.depth = min(depth, hop.depth)
            if end.outcome != "redirect":
                self._meet(end, depth)
        elif is_nearer and row.outcome in ("ok", "skipped") and self._job.settings.max_depth is not None:
            self.stored_links(row)

    def pass_on(self, row: Url) -> None:
        """A seed's standing passes down the redirects that it is already known to take."""
        if row.seed and row.outcome == "redirect":
            hops = [hop for _, hop in takewhile(lambda pair: pair[0].doubt != "redirected", pairwise(self.chain(row)))]
            for hop in hops:
                hop.seed |= SEED_REDIRECT
                self._meet(hop, 0)
            scoping.widen(self._ledger, hops)
