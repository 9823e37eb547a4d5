"""Stored responses, and their numbered log."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from crawld.model.records import Cursor, FeedGap, Job, LogEntry, Move, Response, Url
from crawld.parse import compression
from crawld.store import tables
from crawld.store.bodies import Bodies
from crawld.store.errors import RESCUE
from crawld.store.queries.base import Queries
from crawld.store.tables import LOG, RESPONSES

_GROUPED_SPAN = 2000


class LogQueries(Queries):
    def responses(self, seqs: Collection[int]) -> dict[int, Response]:
        return {response.seq: response for response in self._all(RESPONSES, "answers", seqs=list(seqs))}

    def response(self, seq: int | None) -> Response | None:
        return self._one(RESPONSES, "response", seq=seq) if seq else None

    def histories(self, urls: Collection[int]) -> dict[int, list[Response]]:
        found = defaultdict(list)
        for response in self._all(RESPONSES, "histories", urls=list(urls)):
            found[response.url].append(response)
        return found

    def last_versions(self, urls: list[int]) -> list[tuple[int, int]]:
        """The id of each URL that has had a copy, and the seq of its last."""
        return self.db.rows("last_versions", urls=urls)

    def history(self, url: int) -> list[Response]:
        return self.histories([url])[url]

    def urls_with_more_responses(self, job: int, after: int, most: int, last_seq: int) -> tuple[list[int], int | None]:
        """As `scan`, for the ids of URLs with more than `most` responses up to that seq."""
        after = max(after, tables.id_range(job)[0])
        until = after + _GROUPED_SPAN
        found = self._column("urls_with_more_responses", after=after, until=until, most=most, last_seq=last_seq)
        return found, self._unless_past_the_end(job, until)

    def last_seq_before(self, at: float) -> int:
        """Of any job's responses. It is a little high where a pending one has been stored late."""

        def is_later(seq: int) -> bool:
            return all(fetched_at >= at for _, fetched_at in self.db.rows("first_response_from", seq=seq))

        return bisect_left(range(1, self.last_seq() + 1), True, key=is_later)

    def why_missing(self, row: Url) -> str:
        """Of a copy whose response is not there."""
        return f"the stored copy of {row.url} is missing; {RESCUE}"

    def had_a_predecessor(self, version: Response) -> bool:
        """Whether it took the place of another version, which may be pruned."""
        return version.edits is not None or any(entry.change == "changed" for entry in self.log_entries([version.seq]))

    def links_to_follow(self, seqs: Collection[int]) -> dict[int, tuple[bytes | None, bool]]:
        """Each response's compressed links, and whether it says nofollow."""
        return {seq: (links, bool(nofollow)) for seq, links, nofollow in self.db.rows("links", seqs=list(seqs))}

    def compressed_body_of(self, seq: int) -> bytes | None:
        """Whole and unchecked. It is empty if it is a delta that cannot be read."""
        for compressed, base in self.db.rows("body_of_response", seq=seq):
            if not base:
                return bytes(compressed) if isinstance(compressed, bytes) else b""
            with suppress(ValueError):
                return compression.compress(compression.patched(Bodies(self.db).unpacked(base), compressed))
            return b""
        return None

    def log_entries(self, seqs: Collection[int]) -> list[LogEntry]:
        return self._all(LOG, "log_entries", seqs=list(seqs))

    def withdrawals(self, job: int, url: str, first_run: int, last_run: int) -> list[LogEntry]:
        """The entries of these runs that took the page's copy away."""
        return self._all(LOG, "withdrawals_of_url", job=job, url=url, first_run=first_run, last_run=last_run)

    def moves_of_run(self, job: int, run: int) -> list[Move]:
        return [Move(*row) for row in self.db.rows("moves_of_run", job=job, run=run)]

    def moves_of_url(self, url: int) -> list[Move]:
        return [Move(*row) for row in self.db.rows("moves_of_url", url=url)]

    def log(self, after: int, limit: int, job: int | None = None, run: int | None = None) -> list[LogEntry]:
        query = "log" if job is None else "log_of_job" if run is None else "log_of_run"
        return self._all(LOG, query, after=after, limit=limit, job=job, run=run)

    def feed(self, after: int, limit: int, job: int | None = None, run: int | None = None) -> list[LogEntry]:
        """The log as far as it is settled, so that a cursor which follows it skips nothing."""
        settled = self.settled_seq
        return [entry for entry in self.log(after, limit, job, run) if entry.seq <= settled]

    def feed_gaps(self) -> list[FeedGap]:
        return [FeedGap(*gap) for gap in self.meta("feed_gaps", [])]

    def can_follow(self, job: Job, seq: int) -> bool:
        """Whether the log has all that has become of the job since that cursor."""
        return job.pruned_seq <= seq <= self.last_seq() and not any(gap.has(job.id, seq) for gap in self.feed_gaps())

    def feed_with_copies(self, job: Job, after: int, limit: int) -> list[LogEntry]:
        """For an output that starts late: in place of the entries that were pruned, the copies of that time, as new."""
        low, high = tables.id_range(job.id)
        span = {"after": after, "until": job.pruned_seq, "low": low, "high": high, "limit": limit}
        copies = self.db.rows("copies_as_entries", **span) if after < job.pruned_seq else []
        entries = [LogEntry(seq, site, job.id, run, url, at, "new") for seq, site, run, url, at in copies]
        return entries or self.feed(after, limit, job.id)

    def backlog(self, cursor: Cursor, last_run: int, most: int) -> list[LogEntry]:
        """The entries up to that run that an output has yet to follow."""
        return [entry for entry in self.log(cursor.seq, most, cursor.job) if entry.run <= last_run]

    def edits_of_run(self, job: int, run: int, after: int, limit: int) -> list[tuple[int, str, bytes | None]]:
        """The seq, the URL and the edits of each page that it has changed."""
        return self.db.rows("edits_of_run", job=job, run=run, after=after, limit=limit)

    def changes_of_kind(self, job: int, run: int, change: str, after: int, limit: int) -> list[LogEntry]:
        query = "new_pages_of_run" if change == "new" else "other_changes_of_run"
        return self._all(LOG, query, job=job, run=run, change=change, after=after, limit=limit)
