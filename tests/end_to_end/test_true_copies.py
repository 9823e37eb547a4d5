"""Night after night of random edits: the copy equals a fresh crawl, and each past night stays as it was."""

import random
import re

import pytest

from crawld.outputs.exports import columns
from tests.support import offline
from tests.support.nights import word
from tests.support.running import Crawld
from tests.support.sites import redirect, response

BOOKKEEPING = {"fetched_at", "seq", "size"}  # a token may be longer on one night than on another
FIELDS = [*(name for name in columns.ALL if name != "language"), "price"]
SETTINGS = {
    "offline": True,
    "hold_back": False,
    "ignore": ".clock",
    "extract": {"price": "[data-price]::attr(data-price)"},
    "items": {"rows": {"each": "li", "fields": {"name": "span", "code": "::attr(data-code)"}}},
}
EDITS = ("text", "level", "wrapper", "indent", "price", "code", "style", "author", "clock", "image", "picture", "sheet")
_NOISE = re.compile(rb"noise[0-9]+")


class EditedSite:
    def __init__(self, site, seed):
        self._site, self._dice = site, random.Random(seed)
        self.pages = {f"/{word(number)}": self._new_page() for number in range(6)}
        self.files, self.moved = dict.fromkeys(("/0.gif", "/1.gif", "/2.gif", "/site.css"), 0), {}
        site.otherwise = self._serve

    def _new_page(self):
        return dict.fromkeys(EDITS, 0) | {"text": self._dice.randrange(10**6)}

    def edit(self):
        dice, path = self._dice, self._dice.choice(sorted(self.pages))
        match dice.choice((*EDITS, "add", "delete", "move")):
            case "picture":
                self.files[f"/{dice.randrange(3)}.gif"] += 1
            case "sheet":
                self.files["/site.css"] += 1
            case "add":
                self.pages[f"/{word(dice.randrange(10**6))}"] = self._new_page()
            case "delete" if len(self.pages) > 4 and path not in self.moved.values():
                del self.pages[path]
            case "move" if path not in self.moved.values():
                self.moved[path] = f"{path}/now"
                self.pages[self.moved[path]] = self.pages.pop(path)
            case edit if edit in EDITS:
                self.pages[path][edit] += 1

    def _serve(self, request):
        path, noise = request.target, f"noise{random.randrange(10 ** random.randint(3, 12))}"
        if path in self.moved:
            return redirect(self.moved[path], 301)
        if path == "/site.css":
            return response(f"p {{ margin: {self.files[path]}px; background: url(2.gif) }}", kind="text/css")
        if path in self.files:
            return response(offline.IMAGE + bytes([self.files[path]]), kind="image/gif")
        if path == "/":
            main = "".join(f'<p><a href="{link}">{link}</a>' for link in sorted([*self.pages, *self.moved]))
        elif (main := path in self.pages and _article(**self.pages[path])) is False:
            return response(status=404)
        return response(
            f"<!doctype html><title>{path}</title><meta name=csrf-token content={noise}><link rel=stylesheet "
            f"href=/site.css><script nonce={noise}>go('{noise}')</script><main>{main}</main>"
            f"<form><input type=hidden name=_token value={noise}></form><!-- {noise} -->"
        )


def _article(text, level, wrapper, indent, price, code, style, author, clock, image, **_):
    dice, tag = random.Random(text), ("b", "del", "em")[wrapper % 3]
    return (
        f"<meta name=author content={word(author)}><h{2 + level % 3}>A heading</h{2 + level % 3}>"
        f"<p class=s{style}>{' '.join(word(dice.randrange(999)) for _ in range(60))}. <{tag}>In stock.</{tag}>"
        f"<pre>if a:\n{' ' * (1 + indent)}b()</pre><p data-price={price}><img src=/{image % 2}.gif alt=Saw>"
        f"<ul><li data-code={code}><span>One</span></ul><p class=clock>It is {clock} o'clock"
    )


def exports(crawld, **choice):
    pages = sorted(crawld.rows(*FIELDS, **choice), key=lambda row: row["url"])
    return pages, sorted(crawld.rows(items="rows", **choice), key=lambda row: row["url"])


def without(names, rows):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


def folder_without_noise(folder):
    return {url: _NOISE.sub(b"", content) for url, content in offline.contents(folder).items()}


@pytest.mark.slow
@pytest.mark.each_store
@pytest.mark.parametrize("seed", [1, 2])
def test_each_night_equals_a_fresh_crawl_and_can_be_exported_again(crawld, site, calendar, seed):
    edited, mornings, copy = EditedSite(site, seed), [], crawld.folder / "copy"
    for night in range(12):
        calendar.days, is_noise_alone = night - 12, night % 4 == 1
        for _ in range(0 if is_noise_alone else 7):
            edited.edit()
        before = (len(crawld.rows("url")), crawld.rows("seq"), offline.stamps(copy)) if is_noise_alone else None
        crawld.crawl(site.url(), recrawl=True, output=str(copy), **SETTINGS)
        if before:
            assert (crawld.get("runs")[-1]["unchanged"], crawld.rows("seq"), offline.stamps(copy)) == before

        fresh = Crawld(crawld.folder / f"fresh-{night}")
        fresh.crawl(site.url(), output=str(fresh.folder / "copy"), **SETTINGS)
        (pages, items), (fresh_pages, fresh_items) = exports(crawld), exports(fresh)
        assert without({"html", *BOOKKEEPING}, pages) == without({"html", *BOOKKEEPING}, fresh_pages)
        assert items == fresh_items and folder_without_noise(copy) == folder_without_noise(fresh.folder / "copy")
        all_urls = crawld.rows(everything=True)
        mornings.append((crawld.get("runs")[-1]["finished_at"], (pages, items), all_urls, offline.contents(copy)))

    calendar.days = 0
    crawld.post("prune")
    for number, (at, rows, all_urls, files) in enumerate(mornings, 1):
        assert exports(crawld, at=at) == rows and crawld.rows(everything=True, run=number) == all_urls
        crawld.run("export", "--at", at, "--format=files", "-o", "then")
        assert offline.contents(crawld.folder / "then") == files
    assert crawld.problems() == []
