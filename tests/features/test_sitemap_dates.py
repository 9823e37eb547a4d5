"""`revisit = "sitemap"`, what the default learns of sitemaps, and servers whose validators are untrue."""

import random
import time
from datetime import datetime
from itertools import chain

import pytest

from crawld.features.revisits import survey
from crawld.model.records import DATE_HOLDS, DATED, Run, Url
from tests.support.dated import DatedSite
from tests.support.nights import codes, only
from tests.support.running import path_of
from tests.support.sites import response

PAGES = 200
AUDITS = range(survey.RANDOM_AUDITS, 40)


@pytest.fixture
def dated(site):
    return DatedSite(site, PAGES, per_part=50)


@pytest.fixture
def night(crawld, dated, calendar):
    """Lets a day pass, with what `edit` does on it. Returns the run's summary, with its changes by path."""

    def run(edit=lambda: None, **settings):
        calendar.days += 0.5
        edit()
        calendar.days += 0.5
        dated.asked()
        summary = crawld.crawl(dated.site.url(), recrawl=True, **settings)
        return summary | {"changes": {path_of(each["url"]): each["change"] for each in crawld.get("changes")}}

    return run


def is_true_to(crawld, dated):
    texts = {path_of(row["url"]): row["html"] for row in crawld.rows("url", "html")}
    return texts.keys() == set(map(dated.path, dated.edits)) and all(
        dated.text(number) in texts[dated.path(number)] for number in dated.edits
    )


@pytest.mark.each_store
def test_a_run_asks_for_what_has_moved_entered_or_left_or_has_no_date_and_audits_some(crawld, dated, night):
    dated.dates[150] = None
    del dated.dates[151], dated.dates[152]
    night(revisit="sitemap")

    def edit():
        dated.edit(100, 5000)  # to which no page links
        dated.edit(150, 151, is_dated=False)
        dated.dates[152] = dated.modified[152]
        del dated.dates[153]  # to which /19 links

    summary = night(edit)
    conditional = [r.target for r in dated.site.requests() if "sitemap" in r.target and "if-none-match" in r.headers]
    asked = dated.asked()
    assert summary["changes"] == {"/100": "changed", "/150": "changed", "/151": "changed", "/5000": "new"}
    assert (
        {19, 100, 150, 151, 152, 153, 5000} < set(asked) and len(asked) - 7 in AUDITS and len(asked) == len(set(asked))
    )
    assert len(conditional) == len(set(conditional)) == 5
    assert (summary["warnings"], summary["stale"], summary["ok"]) == ([], 0, PAGES + 1)
    assert summary["saved"] == summary["last_run"]["saved"] == PAGES + 1 - len(asked)
    assert is_true_to(crawld, dated) and crawld.problems() == []


def test_each_page_is_audited_within_the_bound_and_no_night_takes_them_all(dated, night, crawld):
    night(revisit="sitemap", revisit_bounds=["1d", "5d"])
    last = dict.fromkeys(range(PAGES), 0)
    for number in range(1, 12):
        night()
        asked = dated.asked()
        last |= dict.fromkeys(asked, number)
        assert len(asked) <= PAGES / 5 + survey.RANDOM_AUDITS and number - min(last.values()) < 5
    age = (
        time.time() - datetime.fromisoformat(crawld.get("status")["jobs"]["default"]["oldest_confirmed_at"]).timestamp()
    )
    assert 2 * 86400 < age < 5 * 86400


@pytest.mark.each_store
def test_a_lie_makes_the_same_run_ask_for_all_until_the_trust_is_earned_again(crawld, dated, night):
    night(revisit="sitemap")
    summary = night(lambda: dated.edit(*range(20, 180), is_dated=False))
    assert sorted(dated.asked()) == list(range(PAGES)) and is_true_to(crawld, dated)
    assert (codes(summary), only(summary, "false_lastmod")["count"], summary["saved"]) == (["false_lastmod"], 160, 0)
    for _ in range(4):  # in which it proves nothing, since nothing changes
        summary = night()
        assert len(dated.asked()) == PAGES and (codes(summary), codes(summary, "hints")) == ([], ["false_lastmod"])
    assert night(lambda: dated.edit(7))["hints"] == []
    night()
    assert len(dated.asked()) in AUDITS


def test_one_page_that_changes_under_its_date_is_found_and_then_always_asked_for(crawld, dated, night):
    night(revisit="sitemap", revisit_bounds=["1d", "4d"])
    summaries = [night(lambda n=n: dated.edit(n + 50) or dated.edit(0, is_dated=False)) for n in range(9)]
    assert [codes(summary) for summary in summaries].count(["false_lastmod"]) == 1 and "false_lastmod" in chain(
        *map(codes, summaries[:4])
    )
    assert summaries[-1]["changes"] == {"/": "changed", "/58": "changed"} and summaries[-1]["saved"] > PAGES / 2


def test_an_edit_after_the_sitemap_was_read_is_no_lie(crawld, dated, night, site):
    night(revisit="sitemap")
    respond, edited = site.otherwise, []

    def edit_the_first_that_is_audited(request):
        if "sitemap" not in request.target and not edited:
            edited.append(int(request.target[1:] or 0))
            dated.edit(*edited)
        return respond(request)

    site.otherwise = edit_the_first_that_is_audited
    summary = night()
    assert (summary["changes"], summary["warnings"]) == ({dated.path(*edited): "changed"}, [])
    assert len(dated.asked()) in AUDITS


@pytest.mark.parametrize("fault", ["fails", "is missing", "shrinks", "is cut", "dates all today", "goes back"])
def test_a_bad_sitemap_costs_requests_and_never_a_page(crawld, dated, night, site, fault):
    night(revisit="sitemap", retries=0)

    def spoil():
        dated.edit(70, 170, is_dated=False)
        if fault in ("fails", "is missing"):
            site.routes["/sitemap.xml"] = response(status=500 if fault == "fails" else 404)
        elif fault == "is cut":
            site.routes |= {f"/sitemap-{n}.xml": response("<urlset><url><lo", kind="text/xml") for n in (1, 3)}
        else:
            moment = time.time() if fault == "dates all today" else 1e9 + 0.5
            dated.dates = {0: dated.dates[0]} if fault == "shrinks" else dict.fromkeys(dated.dates, moment)

    summary = night(spoil)
    assert summary["changes"] == {"/70": "changed", "/170": "changed"} and "false_lastmod" not in codes(summary)
    assert summary["stale"] == 0 and is_true_to(crawld, dated)


def test_a_date_without_a_time_holds_only_once_its_day_is_over(crawld, dated, night):
    def edit():
        dated.edit(90, is_dated=False)
        dated.dates[90] = today

    night(revisit="sitemap")
    today = (time.time() + 86400) // 86400 * 86400
    assert night(edit)["changes"] == {"/90": "changed"}
    edit()
    assert crawld.recrawl() == {"/90": "changed"} and crawld.get("runs")[-1]["warnings"] == []


def test_the_pages_that_link_to_a_deleted_one_are_asked_for(crawld, dated, night):
    night(revisit="sitemap")
    summary = night(lambda: dated.delete(161))
    assert (summary["changes"], summary["warnings"]) == ({"/161": "gone", "/20": "changed"}, [])
    assert len(dated.asked()) - 2 in AUDITS


def test_a_bad_night_behind_a_good_sitemap_is_held_back_and_is_no_lie(crawld, dated, night, site):
    night(revisit="sitemap")
    site.routes |= {dated.path(number): response(status=404) for number in range(PAGES)}
    summary = night()
    assert summary["changes"] == {} and "held_back" in codes(summary) and "false_lastmod" not in codes(summary)
    site.routes = {"/robots.txt": site.routes["/robots.txt"]}
    assert night()["stale"] == 0
    assert night()["saved"] > PAGES / 2 and is_true_to(crawld, dated)


def test_a_run_that_is_cut_short_confirms_no_page_that_no_sitemap_vouches_for(crawld, dated, night):
    night(revisit="sitemap")
    summary = night(lambda: dated.dates.clear() or dated.dates.update({0: None}), max_pages=150)
    assert summary["saved"] == 0 and summary["ok"] <= len(dated.asked())
    night(max_pages=150)
    assert len(dated.asked()) >= 150


def test_a_large_sitemap_dates_every_page_in_its_first_run(crawld, site, calendar):
    dated = DatedSite(site, 2600, per_part=50_000)
    crawld.crawl(site.url(), revisit="sitemap", per_host=8)
    calendar.days = 1
    assert crawld.crawl(recrawl=True)["saved"] >= 2600 - 2600 / 14 - survey.RANDOM_AUDITS - 1
    assert len(dated.asked()) < 2600 * 1.1


def test_the_default_asks_for_all_and_hints_at_a_sitemap_that_has_told_the_truth(crawld, dated, night):
    night()
    hints = [night(lambda n=n: dated.edit(n))["hints"] for n in (31, 32, 33)]
    assert sorted(dated.asked()) == list(range(PAGES))
    assert hints[:2] == [[], []] and [(hint["code"], hint["set"]) for hint in hints[2]] == [
        ("true_lastmod", {"revisit": "sitemap"})
    ]
    summary = night(lambda: dated.edit(34), **hints[2][0]["set"])
    assert hints[2][0]["count"] <= summary["saved"] <= hints[2][0]["count"] + survey.RANDOM_AUDITS


def test_the_default_gives_no_hint_at_a_sitemap_that_lies(dated, night):
    night()
    for n in range(5):
        summary = night(lambda n=n: dated.edit(30 + n) or dated.edit(60 + n, is_dated=False))
        assert (len(summary["changes"]), summary["warnings"], summary["hints"]) == (2, [], [])


def test_twenty_audits_catch_a_lie_about_a_fifth_of_the_pages():
    random.seed(1)
    rows = [Url(n, 1, "", 0, 2, "ok", handling="not_due", traits=DATED | DATE_HOLDS) for n in range(500)]
    caught = 0
    for _ in range(300):
        origin = survey.Origin()
        for row in rows:
            origin.add(row, Run(1, 2, True, 1.0))
        caught += min(origin.sample) < 100  # one part of the site, which the oldest pages need not be in
    assert caught >= 294


def whole(site):
    return [r.target for r in site.requests() if "sitemap" not in r.target and "if-none-match" not in r.headers]


def test_one_page_in_a_hundred_is_asked_for_without_its_validators(dated, night, site):
    night()
    nights = [night() and whole(site) for _ in range(3)]
    assert [len(paths) in (1, 2, 3) for paths in nights] == [True] * 3 and len(set(chain(*nights))) == sum(
        map(len, nights)
    )


@pytest.mark.each_store
def test_a_server_whose_etags_stay_is_caught_and_asked_whole_until_they_are_true(crawld, dated, night, site):
    dated.has_true_etags = False
    night()
    summary = night(lambda: dated.edit(*range(PAGES)))
    assert (
        len(summary["changes"]) == PAGES
        and codes(summary, "hints") == ["false_validators"]
        and is_true_to(crawld, dated)
    )
    assert night(lambda: dated.edit(9))["changes"] == {"/9": "changed"} and len(whole(site)) == PAGES
    dated.has_true_etags = True
    hints = [codes(night(lambda n=n: dated.edit(n)), "hints") for n in (11, 12, 13)]
    assert ["false_validators" in each for each in hints] == [True, True, False]
    night()
    assert len(whole(site)) <= 3
