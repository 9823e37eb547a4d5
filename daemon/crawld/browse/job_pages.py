"""The responses under one job's key: its index, its copies, and their TimeGates and TimeMaps."""

import itertools
import math
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
from flask import Response as Reply
from werkzeug.datastructures import Headers

from crawld.browse import memento, replay
from crawld.browse.addresses import Addresses
from crawld.exceptions import NotFoundError, UsageError
from crawld.model.records import SEED_GIVEN, Job, Response, Url
from crawld.model.times import clock_face
from crawld.outputs import lookup
from crawld.outputs.exports import pages
from crawld.outputs.terminal import printable
from crawld.rules import urls
from crawld.store.past import Moment
from crawld.store.reader import Reader

_STARTS_SHOWN = 100
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)
_TEMPLATES.filters["readable"] = urls.readable


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def redirect(location: str, **headers: str) -> Reply:
    """Flask's own would spell the URL anew."""
    reply = Reply(status=302, headers=headers)
    reply.get_wsgi_headers = lambda _: Headers([*reply.headers, ("Location", location)])  # type: ignore[method-assign,assignment]
    return reply


class JobPages:
    """For one request, within one snapshot."""

    def __init__(self, store: Reader, job: Job, addresses: Addresses) -> None:
        self._store, self._job, self._addresses = store, job, addresses
        self._runs = store.run_times(job.id)
        self._settings = lookup.settings_of(job)

    def _end_of_run(self, at: float) -> float:
        """A page's images are fetched after it, so a time within a run stands for that run's end."""
        ends = (end or time.time() for _, _, start, end in self._runs if start <= at < (end or math.inf))
        return next(ends, at)

    def _spoken(self, at: float) -> str:
        return clock_face(at, self._settings.timezone)

    def _row(self, typed: str) -> Url:
        """A server in between may have merged the slashes after the scheme."""
        url = re.sub(r"^(https?:)/+", r"\1//", typed)
        for spelling in dict.fromkeys([url, url.replace("%23", "#", 1)]):
            with suppress(UsageError):
                if row := lookup.row_as_typed(self._store, self._job, spelling):
                    return row
        raise NotFoundError(f"{self._job.name} has no copy of {urls.readable(url)}")

    def _versions(self, row: Url) -> list[tuple[Response, float]]:
        """Each with the time under which it is served."""
        ends = {number: end for number, _, _, end in self._runs}
        return [(each, ends.get(each.run) or each.fetched_at) for each in pages.versions_of(self._store, row)]

    def index(self, at: float) -> Reply:
        rows = itertools.chain.from_iterable(self._store.batches(self._job, "seeds"))
        starts = list(
            itertools.islice((row for row in rows if row.seed & SEED_GIVEN and not row.sitemap), _STARTS_SHOWN)
        )
        starts = starts or next(filter(None, self._store.batches(self._job, "pages", _STARTS_SHOWN)), [])
        nights = [(number, end) for number, is_full, _, end in reversed(self._runs) if is_full and end]
        values = {
            "job": self._job.name,
            "when": self._spoken(at),
            "starts": [(row.url, self._addresses.copy(at, row.url)) for row in starts],
            "runs": [(number, self._spoken(end), self._addresses.copy(end, "")) for number, end in nights],
            "has_assets": self._settings.fetches_assets,
        }
        return Reply(render("index.html", **values))

    def timegate(self, url: str, at: float) -> Reply:
        row = self._row(url)
        first = next((served_at for _, served_at in self._versions(row)), at)
        link = ", ".join(memento.links(self._addresses, row.url))
        return redirect(self._addresses.copy(max(at, first), row.url), Link=link, Vary="accept-datetime")

    def timemap(self, url: str) -> Reply:
        row = self._row(url)
        return Reply(memento.timemap(self._addresses, row.url, self._versions(row)), mimetype=memento.LINK_FORMAT)

    def copy(self, url: str, at: float, destination: str | None) -> Reply:
        """`destination` is what a browser wants it for."""
        is_top = destination in (None, "document")
        row, moment = self._row(url), Moment.at_time(self._store, self._job, self._end_of_run(at))
        try:
            shown, response = pages.version_at(self._store, row, moment)
        except NotFoundError as error:
            bar = self._bar(row, at, None) if is_top else ""
            return Reply(render("absent.html", problem=str(error), index=self._addresses.copy(at, "")) + bar, 404)
        if shown.id != row.id:
            return redirect(self._addresses.copy(at, shown.url))
        if (body := pages.body_of(self._store, row, response)) is None:
            raise NotFoundError(f"the body of {row.url} was not kept (keep_bodies = false)")
        body, kind = replay.body_and_type(
            body, response, row.url, lambda target: self._locate(target, at), self._addresses.root
        )
        if destination in ("document", "iframe", "frame", "object", "embed"):
            body, kind = replay.in_a_window(body, kind, self._addresses.copy(at, row.url))
        if is_top and kind.startswith("text/html"):
            body += self._bar(row, at, response).encode()
        link = ", ".join(memento.links(self._addresses, row.url))
        return Reply(
            body, content_type=kind, headers={"Memento-Datetime": memento.http_date(response.fetched_at), "Link": link}
        )

    def _locate(self, url: str, at: float) -> str | None:
        """Every link stays here, also one to what is not stored."""
        if "#" in url and lookup.row_of(self._store, self._job, url) is None:
            url = urls.without_route(url)
        return self._addresses.copy(at, url)

    def _bar(self, row: Url, at: float, shown: Response | None) -> str:
        versions = self._versions(row)
        earlier = [served_at for each, served_at in versions if (each.seq < shown.seq if shown else served_at <= at)]
        later = [served_at for each, served_at in versions if (each.seq > shown.seq if shown else served_at > at)]
        values = {
            "when": self._spoken(at),
            "place": f"version {len(earlier) + 1} of {len(versions)}" if shown else "no copy",
            "earlier": earlier and self._addresses.copy(earlier[-1], row.url),
            "later": later and self._addresses.copy(later[0], row.url),
            "index": self._addresses.copy(at, ""),
        }
        return render("bar.html", **values)
