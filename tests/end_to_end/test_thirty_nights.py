"""A month of a changing site, with bad nights and kills, held against a simple model each morning."""

import itertools
import random
import subprocess
import time
from datetime import date, timedelta

import pytest

from tests.support.magazine import LOSSES, PLACEHOLDERS, Magazine
from tests.support.nights import article, codes, word
from tests.support.running import kill, wait_for
from tests.support.sites import page, redirect, response, robots

pytestmark = pytest.mark.slow

BAD_NIGHTS = ["maintenance", "home", "elsewhere", "forbidden", "noindex", "blank", "missing", "errors"]


class Newspaper:
    """`pages` is the model: each path's title, text and links."""

    def __init__(self, site, other, dice):
        self.site, self.other, self.dice = site, other, dice
        self.numbers = itertools.count()
        self.pages = {"/": ["Front page", "Today's news", ["/archive"]], "/archive": ["Archive", "All of it", []]}
        self.trouble = None
        other.otherwise = page("/1", "/2")
        site.otherwise = self.serve
        for _ in range(30):
            self.publish(0)

    def fresh_words(self):
        return " ".join(word(next(self.numbers)) for _ in range(6))

    def publish(self, night):
        path = f"/news/{date(2025, 1, 1) + timedelta(night)}/{word(next(self.numbers))}"
        dead_link = f"{path}-{word(next(self.numbers))}"
        self.pages[path] = [self.fresh_words(), self.fresh_words(), ["/", dead_link, *self.articles[-2:]]]
        self.pages["/archive"][2].append(path)
        self.pages["/"][2] = ["/archive", *self.articles[-3:]]

    @property
    def articles(self):
        return [path for path in self.pages if path.startswith("/news/")]

    def live_a_day(self, night):
        for _ in range(self.dice.randint(0, 3)):
            self.publish(night)
        edited, rewritten, deleted = self.dice.sample(self.articles, 3)
        self.pages[edited][1] += f" {self.fresh_words()}"
        self.pages[rewritten][1] = self.fresh_words()
        if not self.trouble:  # or a week of bad nights would add up to a mass loss
            self.pages[rewritten][0] = self.fresh_words()
        if self.dice.random() < 0.5:
            del self.pages[deleted]

    def serve(self, request):
        path, trouble = request.target, self.trouble
        if trouble == "maintenance":
            return article("Back soon", f"{path} is down at {time.time()}", ["/status"])
        if path == "/robots.txt":
            return robots("User-agent: *\nDisallow: /" + "private" * (trouble != "forbidden"))
        spoiled = {
            "home": redirect("/", 301),
            "elsewhere": redirect(self.other.url()),
            "blank": response(),
            "missing": response(status=404),
            "errors": response(status=500),
        }
        if trouble in spoiled:
            return spoiled[trouble]
        if path not in self.pages:
            return response(status=404)
        return article(*self.pages[path], X_Robots_Tag=["noindex"] * (trouble == "noindex"))

    def expected(self):
        return {self.site.url(path): title + text for path, (title, text, _) in self.pages.items()}


def crawl_a_night(crawld, site, dice, calendar, pages=70):
    """Through the real command, which is killed on some nights: while it fetches, or while it judges."""
    calendar.days += 1
    arguments = ["crawl", "--delay=0", "--threads=4"]
    if dice.random() < 0.4:
        goal = len(site.log) + dice.choice([1, 5, 20, 40, pages - 10, pages])
        process = crawld.start(*arguments, "--recrawl", env=calendar.env, stdout=subprocess.DEVNULL)
        wait_for(lambda: len(site.log) >= goal or process.poll() is not None)
        time.sleep(dice.uniform(0, 0.05))
        kill(process)
    has_begun = crawld.get("runs")[-1]["run"] > calendar.days
    return crawld.crawl(recrawl=not has_begun)


@pytest.mark.parametrize("seed", [1, 2])
def test_each_morning_the_export_and_an_index_equal_the_model(crawld, site, new_site, calendar, seed):
    dice = random.Random(seed)
    paper = Newspaper(site, new_site(), dice)
    troubles = itertools.cycle(dice.sample(BAD_NIGHTS, len(BAD_NIGHTS)))
    settings = {"trap_budget": 20, "keep_versions": 2, "retries": 0, "private_addresses": "always"}
    summary = crawld.crawl(site.url(), output=str(crawld.folder / "mirror"), **settings)
    expected, index, seq, bad_nights = paper.expected(), {}, 0, 0

    for night in range(1, 32):
        rows = {row["url"]: row for row in crawld.rows("url", "title", "text", "html", "seq", "stale")}
        assert rows.keys() == expected.keys()
        assert {url: row["title"] + row["text"].partition("\n")[0] for url, row in rows.items()} == expected
        assert {row["stale"] for row in rows.values()} == {bool(paper.trouble)}
        assert crawld.mirrored("mirror") == {url: row["html"] for url, row in rows.items()}
        changes = crawld.get("changes", since=seq)
        for change in changes:
            assert (change["url"] in index) == (change["change"] != "new")
            index[change["url"]], seq = change["seq"], change["seq"]
            if change["change"] not in ("new", "changed"):
                del index[change["url"]]
        assert index == {url: row["seq"] for url, row in rows.items()}
        assert (bool(codes(summary)), bool(changes)) == (bool(paper.trouble), not paper.trouble)
        if night > 30:
            break

        paper.live_a_day(night)
        # Two nights of 404s in a row are rightly accepted, so each trouble comes in its turn.
        paper.trouble = next(troubles) if dice.random() < 0.3 else None
        bad_nights += bool(paper.trouble)
        expected = expected if paper.trouble else paper.expected()
        summary = crawl_a_night(crawld, site, dice, calendar)
    assert bad_nights >= 5 and paper.other.log == [] and crawld.problems() == []


def edit_and_redesign(magazine):
    """All that a healthy site does in a day. Returns what it did to its template."""
    dice = magazine.dice
    for _ in range(dice.randint(0, 3)):
        magazine.publish()
    for path in dice.sample(sorted(magazine.articles), 3):
        magazine.articles[path][1].append(magazine.sentence(20))
    change = dice.choice([None, "design", "banner", "ab_lines"])
    if change == "design":
        magazine.design = 1 - magazine.design
    elif change == "banner":
        magazine.banner = magazine.sentence(dice.randint(5, 50))
    elif change == "ab_lines":
        magazine.ab_lines = [magazine.sentence(dice.randint(3, 12)) for _ in range(dice.randint(2, 3))]
    return change


def must_be_held(fault, lost, pages):
    return lost >= 5 and (fault in PLACEHOLDERS or 10 * lost >= pages)


@pytest.mark.parametrize("seed", [1, 2, 3, 4])
def test_losses_of_any_kind_and_size_are_told_apart_from_redesigns(crawld, site, calendar, seed):
    magazine = Magazine(site, 101, seed=seed, is_chinese=seed % 2 == 0)
    dice, changes_of_template = magazine.dice, set()
    shares = [0.02, 0.03, 0.05, 0.07, 0.09, 0.11, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6]
    bad_nights = dict(
        zip(dice.sample(range(1, 31), 12), zip(LOSSES, dice.sample(shares, 12), strict=True), strict=True)
    )
    crawld.crawl(site.url(), keep_versions=1, retries=0)
    rows = {row["url"]: row for row in crawld.rows("url", "text", "stale")}

    for night in range(1, 31):
        changes_of_template.add(edit_and_redesign(magazine))
        fault, share = bad_nights.get(night, (None, 0))
        paths = magazine.spoil(fault, round(share * len(rows)))  # none of last night's, which would have lasted
        with_copies = [path for path in paths if site.url(path) in rows]
        # A mass loss is five pages that turn into a placeholder. A new page has no copy to lose, so it only joins one.
        paths = paths if len(with_copies) >= 5 else with_copies
        magazine.faults = dict.fromkeys(paths, fault)
        for path in dice.sample(sorted(magazine.articles), 0 if fault else dice.randint(0, 3)):
            del magazine.articles[path]
        summary = crawl_a_night(crawld, site, dice, calendar, len(rows))

        before, rows = rows, {row["url"]: row for row in crawld.rows("url", "text", "stale")}
        texts = {site.url(path): text for path, (_, text) in magazine.articles.items()}
        true = {url for url, text in texts.items() if url in rows and all(part in rows[url]["text"] for part in text)}
        spoiled, stale = magazine.urls(paths), {url for url, row in rows.items() if row["stale"]}
        lost = spoiled & before.keys()
        assert true >= texts.keys() - spoiled and stale <= lost and rows.keys() <= magazine.urls()
        assert len(spoiled & rows.keys() - stale) < 5, "a mass of placeholder pages is exported"
        assert sum(finding["count"] for finding in summary["warnings"] + summary["hints"]) >= len(stale)
        assert lost - stale <= {change["url"] for change in crawld.get("changes")}
        if must_be_held(fault, len(lost), len(before)):
            assert "held_back" in codes(summary) and stale == lost
            assert all(rows[url]["text"] == before[url]["text"] for url in lost)
        elif not fault:
            assert summary["warnings"] == []
    assert len(changes_of_template) == 4 and crawld.problems() == []
