"""Makes the salvaged URLs, origins, responses and bodies agree. A response stays only if all its checks pass."""

from collections import Counter
from contextlib import suppress
from copy import copy

from msgspec.structs import astuple

from crawld.model.records import DAMAGED, SEED_GIVEN, Job, Response, Site, Url
from crawld.parse import compression
from crawld.rules import scope, urls
from crawld.settings.schema import parse_stored
from crawld.store import damage, tables
from crawld.store.bodies import Bodies, delete_unused
from crawld.store.rescue.losses import Losses
from crawld.store.writer import Transaction

_STEP = 500


class PageRepairer:
    """Owns the count of what it has had to drop."""

    def __init__(self, tx: Transaction, jobs: list[Job], politeness: str, losses: Losses) -> None:
        self._tx = tx
        self._jobs = {job.id: job for job in jobs}
        self._scopes = {job.id: parse_stored(job.settings)[0].scope for job in jobs}
        self._politeness = politeness
        self._losses = losses
        self._rebuilt: set[int] = set()
        self._withdrawn: dict[int, dict[str, int]] = {}  # by job and URL, the last entry that took its copy away
        self._last_site = 0
        self.dropped: Counter[str] = Counter()

    def fix(self) -> None:
        db = self._tx.db
        db.execute("DELETE FROM sites")  # they follow from the URLs, and a new run would reset them anyway
        self._rebuild_rows()
        db.change("drop_broken_pending_changes")
        after = -(1 << 63)
        while rows := [tables.URLS.record(row) for row in db.rows("urls_after", after=after, limit=_STEP)]:
            after = rows[-1].id
            self._repair_batch(rows)
        self.dropped["answers"] += db.change("drop_responses_without_row")
        for query in ("drop_broken_pending_changes", "drop_responses_out_of_pending", "place_pending_changes"):
            db.change(query)
        delete_unused(db, [body for (body,) in db.rows("useless_bodies")])

    def _rebuild_rows(self) -> None:
        """The log has the URL of each response whose row is lost."""
        for url_id, url, run in self._tx.db.rows("responses_without_row"):
            row = Url(url_id, 0, url, 1, run)
            self._tx.db.insert("urls", (*tables.URLS.fields, "fingerprint"), [(*astuple(row), None)])
            self._rebuilt.add(url_id)
        self._withdrawn = {
            job: dict(self._tx.db.rows("withdrawals", job=job)) for job in {*map(tables.job_of, self._rebuilt)}
        }

    def _repair_batch(self, rows: list[Url]) -> None:
        tx, ids = self._tx, [row.id for row in rows]
        fingerprints: dict[int, int | None] = dict(tx.db.rows("fingerprints", ids=ids))
        histories = tx.histories(ids)
        pending_urls = {pending.url for pending in tx.pending_changes(ids)}
        for row in rows:
            job = self._jobs.get(tables.job_of(row.id))
            url = job and self._true_url(row, fingerprints[row.id], histories[row.id])
            if not (job and url and self._place(job, row, url)):
                tx.db.change("delete_urls", ids=[row.id])
                self.dropped["urls"] += 1
                continue
            before = copy(row)
            self._repair_row(job, row, histories[row.id], has_pending=row.id in pending_urls)
            if row != before:
                tx.db.update("urls", ("id",), tables.URLS.fields[1:], [astuple(row)])

    def _true_url(self, row: Url, fingerprint: int | None, history: list[Response]) -> str | None:
        def is_vouched_for(url: str) -> bool:
            is_printed = fingerprint is not None and tables.fingerprint(0, url) == fingerprint & 0xFFFFFFFF
            return is_printed or any(response.checksum == damage.checksum(url, response) for response in history)

        if is_vouched_for(row.url):
            return row.url
        logged = [url for (url,) in self._tx.db.rows("logged_urls", seqs=[response.seq for response in history])]
        if found := next((url for url in logged if is_vouched_for(url) or url == row.url), None):
            return found if urls.with_route(found) == found or is_vouched_for(found) else None
        return None  # a URL that nothing vouches for could lead anywhere

    def _place(self, job: Job, row: Url, url: str) -> bool:
        """Gives it its origin and fingerprint anew. False if another row has that URL."""
        tx, origin, name = self._tx, urls.origin(url), urls.hostname(url)
        site = next((site for site in tx.sites_named(job.id, [name]) if site.origin == origin), None)
        if site is None:
            self._last_site += 1
            site = Site(self._last_site, job.id, name, origin, urls.host_of(name, self._politeness))
            tx.add_sites([site])
        if any(other.id < row.id for other in tx.find({url: site.id})):
            return False
        row.url, row.site = url, site.id
        tx.db.change(
            "relabel_url", id=row.id, url=url, site=site.id, job=job.id, fingerprint=tables.fingerprint(site.id, url)
        )
        if row.seed and not row.pending and (mode := self._scopes[job.id]) != "any":
            tx.add_roots(job.id, [(scope.root_key(mode, name), scope.root_prefix(mode, url))])
        if row.seed & SEED_GIVEN and not site.seeded:
            tx.mark_seeded([site.id])
        return True

    def _repair_row(self, job: Job, row: Url, history: list[Response], *, has_pending: bool) -> None:
        intact = [response for response in history if self._is_intact(row, response)]
        if lost := [response.seq for response in history if response not in intact]:
            self._tx.db.change("delete_responses", seqs=lost)
            self.dropped["answers"] += len(set(lost) - {row.version})
        versions = [response for response in intact if response.outcome == "ok"]
        if row.id in self._rebuilt:
            latest = max((response.seq for response in history if response.outcome == "ok"), default=0)
            row.version = latest if latest > self._withdrawn[job.id].get(row.url, 0) else None
            row.response = max(response.seq for response in history)
            row.fetched_at = versions[-1].fetched_at if versions and row.version else None
        is_unsure = row.outcome == "ok" and row.version is None
        if versions and (is_unsure or (row.version is not None and row.response == versions[-1].seq)):
            row.version = versions[-1].seq
        has_lost_its_copy = (row.version is not None or is_unsure) and not (
            versions and versions[-1].seq == row.version
        )
        has_lost_its_pending = (row.pending is not None and not has_pending) or any(seq < 0 for seq in lost)
        if has_lost_its_copy:
            self._losses.add_page(row.url)
            row.version, row.traits = None, row.traits | DAMAGED
        if has_lost_its_copy or has_lost_its_pending or (row.outcome == "undecided" and row.pending is None):
            row.outcome, row.attempts, row.pending, row.misses = "queued", 0, None, 0
            row.reason = row.detail = row.handling = None
            row.clear_validators()
        if row.response not in {response.seq for response in intact}:
            row.response = row.version
        row.run = job.last_run if row.outcome == "queued" else min(row.run, job.last_run)
        row.due = row.wait = None

    def _is_intact(self, row: Url, response: Response) -> bool:
        with suppress(ValueError):
            damage.require_intact(row.id, row.url, response)
            body = response.body and self._intact_body(response)
            if (body, row.site) != (response.body, response.site):
                self._tx.db.update("answers", ("seq",), ("body", "site"), [(response.seq, body, row.site)])
            self._require_links(row, response)
            return True
        return False

    def _intact_body(self, response: Response) -> int:
        """Its id. Raises ValueError if it is damaged."""
        db = self._tx.db
        if found := db.rows("body_of_digest", digest=response.digest):
            Bodies(db).read(found[0][0], response.digest)
            return int(found[0][0])
        damage.body_of(self._tx, response)
        db.update("bodies", ("id",), ("digest",), [(response.body, response.digest)])
        return response.body or 0

    def _require_links(self, row: Url, response: Response) -> None:
        """A page whose links alone are lost keeps its copy, and is read again."""
        try:
            compression.unpack_links(response.links)
        except ValueError:
            self._tx.db.update("answers", ("seq",), ("links",), [(response.seq, None)])
            self.dropped["links"] += 1
            row.traits |= DAMAGED
