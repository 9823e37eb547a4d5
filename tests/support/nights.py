"""Sites with content of their own, and a wall clock that the test moves from night to night."""

import os
import time
from datetime import date, timedelta
from pathlib import Path

from crawld.model.records import Notice
from tests.support.sites import response

NOT_MODIFIED = b"HTTP/1.1 304 Not Modified\r\n\r\n"


class Calendar:
    def __init__(self, monkeypatch):
        self.days = 0
        real_time = time.time
        monkeypatch.setattr(time, "time", lambda: real_time() + self.days * 86400)

    @property
    def env(self):
        """For a command that is to have the same clock."""
        folders = [str(Path(__file__).with_name("later")), *filter(None, [os.environ.get("PYTHONPATH")])]
        return {"PYTHONPATH": os.pathsep.join(folders), "DAYS_LATER": str(self.days)}


def word(number):
    """One of its own for each number, without a digit."""
    return "q" + "".join("bcdkpqxzvw"[int(digit)] for digit in str(number))


def article(title, text, links=(), design="{}", **headers):
    anchors = "".join(f'<a href="{link}">more</a>' for link in links)
    return response(f"<!doctype html><title>{title}</title>" + design.format(f"<p>{text}</p>{anchors}"), **headers)


def fill(site, pages=40, name=word, **options):
    """Returns the URLs of `/` and `/1` onwards, each with a title and a text of its own."""
    paths = ["/", *(f"/{number}" for number in range(1, pages))]
    for number, path in enumerate(paths):
        links = [*paths[number * 4 + 1 :][:4], "/"]
        site.routes[path] = article(f"On {name(number)}", f"All about {name(number)}.", links, **options)
    return {site.url(path) for path in paths}


def codes(summary, kind="warnings"):
    return [finding["code"] for finding in summary[kind]]


def only(summary, code):
    [found] = [each for each in summary["warnings"] + summary["hints"] if each["code"] == code]
    return found


def index_from_changes(crawld):
    index = set()
    for change in crawld.get("changes", since=0):
        assert (change["url"] in index) == (change["change"] != "new")
        (index.add if change["change"] in ("new", "changed") else index.remove)(change["url"])
    return index


class Changing:
    """A site that has new dated pages, a new neighbour and a new list each night, and drops the old ones."""

    def __init__(self, site):
        self._site = site

    def crawl(self, crawld, night, **settings):
        site, day = self._site, date(2020, 1, 1) + timedelta(night)
        news = [f"/news/{day}/{word(night)}{part}" for part in "abcd"]
        site.routes = {path: article(path, f"News of {word(night)} {path[-1]}.", [news[0]]) for path in news[1:]}
        site.routes[news[0]] = article("Today", f"Today is {word(night)}.", news[1:], Set_Cookie="seen=1")
        site.routes["/"] = article("Home", f"Night {word(night)}.", [news[0], f"http://n{night}.test:{site.port}/away"])
        site.routes["/away"] = response("Not here", 404, Set_Cookie="seen=1")
        listed = crawld.folder / f"list-{night}.txt"
        listed.write_text(site.url())
        settings |= {"scope": "any", "private_addresses": "always", "delay": 0.001, "hold_back": False}
        summary = crawld.crawl(seed_file=listed, recrawl=True, **settings)
        with crawld.writer() as store, store.write() as tx:  # as a webhook that has left the config does
            tx.save_notice(Notice(f"night {night}", 1, "webhook", night + 1))
        return summary
