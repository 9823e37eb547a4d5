"""Diffs that can be read, and a run's changes in the order of their interest."""

import lxml.html
import pytest

from crawld.compare import word_diff
from crawld.rules import urls
from tests.support.nights import article, codes, fill, only, word
from tests.support.sites import redirect, response


def marks(before, after):
    return [
        [text for text, is_marked in line.pieces() if is_marked] for line in word_diff.marked(before, after) if line.key
    ]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (["The fee is 1,200.50 a year."], ["The fee is 1,300.50 a year."], [["1,200.50"], ["1,300.50"]]),
        (["会议定于星期三在北京举行"], ["会议定于星期五在北京举行"], [["三"], ["五"]]),
        (["We ship on all days"], ["We ship on all working days"], [[""], ["working "]]),
        (["One red old hat is here"], ["One blue new hat is here"], [["red old"], ["blue new"]]),
        (["10"], ["12"], [["10"], ["12"]]),
        (["This is build 3fa94c0e."], ["This is build 3fb14c7e."], [["3fa94c0e"], ["3fb14c7e"]]),
        (["Get v1.2.3 here, or 2.5kg"], ["Get v1.3.0 here, or 2.5kg"], [["v1.2.3"], ["v1.3.0"]]),
        (["票价是120元整"], ["票价是130元整"], [["120"], ["130"]]),
        (["Saws are sharp tools"], ["New: a wholly other line", "Saws are blunt tools"], [["sharp"], [], ["blunt"]]),
        (["Nothing here is like it"], ["A wholly different saying stands"], [[], []]),
    ],
)
def test_the_changed_words_are_marked(before, after, expected):
    assert marks(before, after) == expected


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://xn--fsqu00a.test/%E6%96%B0%E9%97%BB/?q=%C3%A9", "http://例子.test/新闻/?q=é"),
        ("http://xn--80ak6aa92e.test/a%20b%2F%D0%C2%E2%80%AE", None),
    ],
)
def test_urls_are_shown_as_browsers_show_them(url, shown):
    assert urls.readable(url) == (shown or url)


def test_a_row_stays_a_row_and_the_terminal_marks_words(crawld, site):
    table = "<table><tr><th>Tool<th>Price<tr><td>Saw<td>{}<tr><td>Drill<td>80</table>"
    site.routes["/"] = response(table.format(10))
    crawld.crawl(site.url())
    site.routes["/"] = response(table.format(12))
    crawld.recrawl()
    assert "-Saw | 10\n+Saw | 12\n" in crawld.run("diff", site.url()).stdout
    assert "-Saw | [-10-]\n+Saw | {+12+}\n" in crawld.run("diff", site.url(), "--words").stdout
    assert "Run 2 of default" in crawld.run("changes").stderr


def report(crawld, *options):
    return lxml.html.fromstring(crawld.run("report", "-o", "-", *options).stdout)


def test_a_page_that_moved_and_was_edited_has_its_title_and_its_diff(crawld, site):
    fill(site, 10)
    crawld.crawl(site.url())
    site.routes |= {"/9": redirect("/hop", 301), "/hop": redirect("/new", 301)}
    site.routes["/new"] = article(f"On {word(9)}", f"Nearly all about {word(9)}.", ["/"])
    assert crawld.recrawl() == {"/9": "moved", "/new": "new"}
    [moved] = report(crawld).cssselect("[data-kind=moved] li")
    assert moved.findtext("strong") == f"On {word(9)}" and moved.cssselect("ins mark")[0].text == "Nearly all"
    assert f"+Nearly all about {word(9)}." in crawld.get("diff", url=site.url("/9"))["lines"]
    assert (
        f"goes to    {site.url('/new')}" in (why := crawld.run("why", site.url("/9")).stdout) and "ends as    ok" in why
    )


@pytest.mark.each_store
def test_shared_edits_are_told_once_and_duplicates_together_after_a_pages_own(crawld, site):
    def build(year, menu, price):
        design = f"<nav>{menu}</nav>{{}}<footer>© {year} The Shop</footer>"
        fill(site, 30, design=design)
        site.routes["/29"] = site.routes["/28"] = article("Saw", f"The saw costs {price} euros.", design=design)
        site.routes["/20"] = article("Drill", f"This drill weighs {price + 5} kilos.", design=design)

    build(2025, "<p><a href=/1>Tools</a>", 10)
    crawld.crawl(site.url())
    build(2026, "<p><a href=/1>Tools</a><p><a href=http://127.0.0.9:9/>Jobs</a>", 12)
    assert len(crawld.recrawl()) == 30
    own, shared = (report(crawld).cssselect(f"[data-kind={kind}] li") for kind in ("changed", "shared"))
    told = {(len(item.cssselect("a")), *(line.text_content() for line in item.cssselect("ins"))) for item in own}
    assert told == {(2, "+The saw costs 12 euros."), (1, "+This drill weighs 17 kilos.")}
    assert [item.findtext("strong") for item in shared] == ["The same edit on 30 pages"]
    assert {line.text_content() for line in shared[0].cssselect("ins")} == {
        "+Jobs",
        "+© 2026 The Shop",
        "+link: http://127.0.0.9:9/",
    }


RESTLESS = {
    "a counter": (lambda night: f"<p>Viewed {1000 + night:,} times. Thank you.</p>", "ignore_text"),
    "a clock": (lambda night: f"<div>12:0{night}:33</div>", "ignore_text"),
    "a day": (lambda night: f"<div>Generated on: day {word(night)} of ours</div>", "ignore_text"),
    "a trail": (lambda night: f"<div class=trail>Trace: <a href=/{night + 1}>{word(night)}</a></div>", "ignore"),
}


@pytest.mark.parametrize(("part", "setting"), RESTLESS.values(), ids=RESTLESS)
def test_a_restless_part_becomes_a_hint_that_silences_it_alone(crawld, site, part, setting):
    for night in range(4):
        fill(site, 10, design="{}" + part(night))
        summary = crawld.crawl(site.url(), recrawl=True)
        assert codes(summary, "hints") == ["restless_part"] * (night == 3)
    hint = only(summary, "restless_part")
    assert hint["count"] == 10 and list(hint["set"]) == [setting] and len(crawld.get("changes")) == 10
    assert not report(crawld).cssselect("[data-kind=changed]")
    fill(site, 10, design="{}" + part(5))
    site.routes["/9"] = article(f"On {word(9)}", f"All about {word(9)}, 2 times.", ["/"], design="{}" + part(5))
    assert crawld.recrawl(**hint["set"]) == {"/9": "changed"}


def test_prices_that_change_on_other_pages_each_night_are_no_noise(crawld, site):
    for night in range(5):
        site.routes = {f"/{n}": article(word(n), f"It costs {10 + (night > n)} euros.") for n in range(5)}
        assert crawld.crawl(*map(site.url, site.routes), recrawl=True)["hints"] == []


def test_the_report_tells_the_last_full_run_with_what_followed_and_names_the_failures(crawld, site):
    fill(site, 10)
    crawld.crawl(site.url(), retries=0)
    site.routes |= {"/8": response(status=500), "/9": article(f"On {word(9)}", f"All about {word(9)}, anew.", ["/"])}
    crawld.recrawl()
    crawld.post("retry")
    crawld.crawl()
    page = report(crawld)
    assert [title for title in page.xpath("//h2/text()") if ", run" in title] == ["default, run 2", "default, run 3"]
    assert (
        "anew" in page.cssselect("ins")[0].text_content()
        and word(8) in page.cssselect("[data-kind=failed]")[0].text_content()
    )


def test_help_lists_every_command_under_a_purpose(crawld):
    from crawld.cli.main import build

    listed = [
        line.split()[0] for line in crawld.run("--help").stdout.splitlines() if line[:2] == "  " and line[2] != " "
    ]
    assert set(build().commands) <= set(listed)
