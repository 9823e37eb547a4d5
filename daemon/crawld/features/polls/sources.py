"""What a daemon remembers of a feed, a sitemap or a list from one poll to the next. All of it may be lost."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

from crawld.engine.commands import Entry
from crawld.engine.dispatch.tasks import make_conditional
from crawld.engine.record import confirmation
from crawld.engine.record.confirmation import Validators
from crawld.model.tasks import Fetch, Result
from crawld.parse import noise

_WHOLE_EVERY = 12  # polls, since validators may be untrue

Listing = Sequence[tuple[str, float | None]]


@dataclass
class Reading:
    """A response, as hashes. A sitemap may have 50,000 entries."""

    validators: Validators
    urls: "array[int]"
    entries: "array[int]"  # with their dates
    redated: set[str]


@dataclass
class Source:
    url: str
    last: Reading | None = None  # that the store has taken in
    polls: int = 0
    has_false_validators: bool = False
    parts: dict[str, "Source"] = field(default_factory=dict)  # of a sitemap index
    date: float | None = None  # that its index gives it
    read_date: float | None = None  # and gave it when it was last read

    @property
    def may_have_changed(self) -> bool:
        """Of a part of an index."""
        return self.last is None or self.date is None or self.date != self.read_date

    def ask_for_changes(self, task: Fetch) -> None:
        if self.last:
            task.known_digest, etag, last_modified, task.known_content = self.last.validators
            if self.polls % _WHOLE_EVERY and not self.has_false_validators:
                make_conditional(task, etag, last_modified)

    def compare(self, result: Result, listing: Listing) -> tuple[list[Entry], Reading]:
        """What the last reading did not have. A link that has only a new token is the same link."""
        plain = noise.urls_without_tokens("\n".join(url for url, _ in listing).encode()).split(b"\n") if listing else []
        urls = array("q", map(hash, plain))
        entries = array("q", (hash((url, date)) for url, (_, date) in zip(plain, listing, strict=True)))
        last, validators = self.last, confirmation.validators_of(result)
        if last is None:
            return [Entry(url, date, None) for url, date in listing], Reading(validators, urls, entries, set())
        known_urls, known_entries, news = set(last.urls), set(last.entries), []
        for (url, date), url_hash, entry_hash in zip(listing, urls, entries, strict=True):
            if url_hash not in known_urls:
                news.append(Entry(url, date, "added"))
            elif entry_hash not in known_entries and date:
                news.append(Entry(url, date, "restless" if url in last.redated else "redated"))
        before, now = ((each.etag, each.last_modified) for each in (last.validators, validators))
        self.has_false_validators |= bool(news) and before == now
        return news, Reading(validators, urls, entries, {each.url for each in news if each.novelty != "added"})

    def note_parts(self, urls: Sequence[str], dates: dict[str, float]) -> None:
        self.parts = {url: self.parts.get(url) or Source(url) for url in urls}
        for url, part in self.parts.items():
            part.date = dates.get(url)
