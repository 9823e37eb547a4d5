"""A site whose sitemaps date its pages, and a board of notices with a feed."""

import time
import zlib
from datetime import UTC, datetime
from email.utils import formatdate, parsedate_to_datetime

from tests.support.nights import NOT_MODIFIED, article, word
from tests.support.sites import response, robots

BRANCHES = 8


def stamp(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")


def with_etag(request, text, kind="application/xml"):
    etag = f'"{zlib.crc32(text.encode())}"'
    return NOT_MODIFIED if request.headers.get("if-none-match") == etag else response(text, kind=kind, ETag=etag)


class DatedSite:
    """A tree of pages, with a sitemap index that robots.txt names."""

    def __init__(self, site, pages, per_part=100):
        self.site, self.per_part = site, per_part
        self.edits = dict.fromkeys(range(pages), 0)
        self.modified = dict.fromkeys(range(pages), time.time() - 40 * 86400 - 0.5)
        self.dates = dict(self.modified)  # of those that the sitemap has. None stands for no date
        self.has_true_etags = True
        site.otherwise = self._respond
        site.routes["/robots.txt"] = robots(f"Sitemap: {site.url('/sitemap.xml')}")

    @staticmethod
    def path(number):
        return f"/{number or ''}"

    def text(self, number):
        return f"All about {word(number)}.</p>" + "".join(f"<p>More {word(n)}." for n in range(self.edits[number]))

    def edit(self, *numbers, is_dated=True):
        for number in numbers:
            self.edits[number] = self.edits.get(number, -1) + 1
            self.modified[number] = time.time()
            self.dates |= {number: time.time()} if is_dated else {}

    def delete(self, number):
        del self.edits[number], self.dates[number]

    def asked(self):
        """The pages that were asked for since the last call."""
        numbers = [int(target[1:] or 0) for target in self.site.targets if "sitemap" not in target]
        self.site.log.clear()
        return numbers

    def _respond(self, request):
        if request.target == "/sitemap.xml":
            parts = sorted({number // self.per_part for number in self.dates})
            entries = "".join(f"<sitemap><loc>{self.site.url(f'/sitemap-{n}.xml')}</loc></sitemap>" for n in parts)
            return with_etag(request, f"<sitemapindex>{entries}</sitemapindex>")
        if request.target.startswith("/sitemap-"):
            part = int(request.target[9:-4])
            entries = "".join(self._entry(number) for number in self.dates if number // self.per_part == part)
            return with_etag(request, f"<urlset>{entries}</urlset>")
        number = int(request.target[1:] or 0) if request.target[1:].isdigit() or request.target == "/" else None
        return self._page(request, number) if number in self.edits else response("Not found", 404)

    def _entry(self, number):
        lastmod = f"<lastmod>{stamp(self.dates[number])}</lastmod>" if self.dates[number] else ""
        return f"<url><loc>{self.site.url(self.path(number))}</loc>{lastmod}</url>"

    def _page(self, request, number):
        children = [child for child in range(number * BRANCHES + 1, (number + 1) * BRANCHES + 1) if child in self.edits]
        etag = f'"{self.edits[number]}-{len(children)}"' if self.has_true_etags else '"always"'
        if "if-none-match" in request.headers:
            is_same = request.headers["if-none-match"] == etag
        else:
            since = request.headers.get("if-modified-since")
            is_same = since and parsedate_to_datetime(since).timestamp() >= int(self.modified[number])
        headers = {"ETag": etag, "Last_Modified": formatdate(self.modified[number], usegmt=True)}
        return (
            NOT_MODIFIED
            if is_same
            else article(f"On {word(number)}", self.text(number), map(self.path, children), **headers)
        )


class Board:
    """A list of the latest five notices, with a clock and a token, and the same as an Atom feed."""

    def __init__(self, site, notices=8, now=time.time, folder=""):
        self.site, self._now, self._folder = site, now, folder
        self.updated = {}
        self.price = 10
        self.list, self.feed = site.url(f"{folder}/"), site.url(f"{folder}/feed.xml")
        site.routes |= {f"{folder}/": self._list, f"{folder}/feed.xml": self._feed}
        for _ in range(notices):
            self.publish(now() - 40 * 86400 - 0.5)

    def publish(self, at=None):
        return self.edit(len(self.updated), "", at)

    def edit(self, number, more, at=None):
        path = f"{self._folder}/notice/{word(number)}"
        self.site.routes[path] = article(f"Notice {word(number)}", f"The text of {word(number)}.</p><p>{more}")
        self.updated[number] = at or self._now()
        return self.site.url(path)

    def _latest(self):
        return [(number, self.site.url(f"{self._folder}/notice/{word(number)}")) for number in [*self.updated][-5:]]

    def _list(self, _):
        token, entries = len(self.site.log), self._latest()
        anchors = "".join(f"<li><a href='{url}'>Notice {word(number)}</a>" for number, url in entries)
        return response(
            f"<!doctype html><title>Notices</title><link rel=alternate type=application/atom+xml href='{self.feed}'>"
            f"<p>It is {token} o'clock.<p>A form costs <b class=price>{self.price}</b><ul>{anchors}</ul>"
            f"<input type=hidden name=csrf value={token}>"
        )

    def _feed(self, request):
        entries = (
            f"<entry><link href='{url}'/><updated>{stamp(self.updated[n])}</updated></entry>"
            for n, url in self._latest()
        )
        return with_etag(request, f"<feed>{''.join(entries)}</feed>", "application/atom+xml")
