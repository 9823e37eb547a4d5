"""Sites with content of their own, and a wall clock that the test moves from night to night."""

import time

from tests.support.sites import answer

NOT_MODIFIED = b"HTTP/1.1 304 Not Modified\r\n\r\n"


class Calendar:
    def __init__(self, monkeypatch):
        self.days = 0
        real_time = time.time
        monkeypatch.setattr(time, "time", lambda: real_time() + self.days * 86400)


def word(number):
    """One of its own for each number, without a digit."""
    return "q" + "".join("bcdkpqxzvw"[int(digit)] for digit in str(number))


def article(title, text, links=(), design="{}", **headers):
    anchors = "".join(f'<a href="{link}">more</a>' for link in links)
    return answer(f"<!doctype html><title>{title}</title>" + design.format(f"<p>{text}</p>{anchors}"), **headers)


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
