"""One stored response of a URL, as `show` gives it."""

import json
from dataclasses import dataclass
from typing import Any

from crawld.exceptions import UsageError
from crawld.model.records import Job, Response, Url
from crawld.model.times import rfc3339
from crawld.outputs import lookup, moments
from crawld.outputs.exports import pages
from crawld.parse import charset
from crawld.store.reader import Reader

_FACTS = ("outcome", "run", "seq", "status", "title", "description", "content_type", "encoding", "size")


@dataclass(frozen=True)
class StoredPage:
    job: Job
    row: Url
    response: Response
    body: bytes | None

    @property
    def source(self) -> str | None:
        encoding = self.response.encoding
        return charset.decode_as(self.body, encoding) if self.body is not None and encoding else None

    def as_json(self) -> dict[str, Any]:
        response = self.response
        return {
            "job": self.job.name,
            "url": self.row.url,
            **{name: getattr(response, name) for name in _FACTS},
            "fetched_at": rfc3339(response.fetched_at),
            "rendered": response.rendering is not None,
            "headers": json.loads(response.headers),
            "html": self.source,
        }


def read(store: Reader, job_name: str | None, url: str, run: int | None, at: str | None, suspect: bool) -> StoredPage:
    moments.require_one(run, at)
    if suspect and at is not None:
        raise UsageError("only the last suspect response is kept, so --suspect takes no --at")
    job, row = lookup.known_url(store, job_name, url)
    if at is None:
        row, response = pages.stored_page(store, row, run, suspect=suspect)
    else:
        row, response = pages.version_at(store, row, moments.at_time(store, job, at))
    return StoredPage(job, row, response, pages.body_of(store, row, response))
