"""A page is judged by how much of its own text is left, and a loss is held back by its kind and its size."""

import functools

import pytest

from tests.support.magazine import LOSSES, PLACEHOLDERS, Magazine
from tests.support.nights import article, codes, fill, index_from_changes, only, word
from tests.support.sites import page, redirect, response, robots

languages = pytest.mark.parametrize("is_chinese", [False, True], ids=["english", "chinese"])


def texts(crawld):
    return {row["url"]: row["text"] for row in crawld.rows("url", "text")}


def crawled(crawld, site, pages, is_chinese=False, **settings):
    magazine = Magazine(site, pages, is_chinese=is_chinese)
    assert crawld.crawl(site.url(), **settings)["warnings"] == []
    return magazine


@languages
@pytest.mark.parametrize("fault", [*PLACEHOLDERS, "sold_out"])
@pytest.mark.parametrize("with_a_new_banner", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_five_pages_that_turn_into_one_are_held_at_any_share(crawld, site, fault, is_chinese, with_a_new_banner):
    magazine = crawled(crawld, site, 70, is_chinese)
    before, lost = texts(crawld), magazine.urls(magazine.spoil(fault, 5))
    if with_a_new_banner:
        magazine.banner, magazine.ab_lines = magazine.sentence(14), ["Buy now", "Subscribe to our letter today"]
    summary = crawld.crawl(recrawl=True)
    assert (codes(summary), set(only(summary, "held_back")["examples"])) == (["held_back"], lost)
    assert {url for url, text in texts(crawld).items() if text == before[url]} == (
        lost if with_a_new_banner else {*before}
    )


@languages
def test_a_site_whose_articles_are_all_gone_from_their_template_is_held(crawld, site, is_chinese):
    magazine = crawled(crawld, site, 20, is_chinese)
    magazine.spoil("bare", 19)
    assert crawld.recrawl() == {} and only(crawld.get("runs")[-1], "held_back")["count"] == 19


def test_a_backend_that_fails_other_pages_each_night_costs_no_copy(crawld, site, calendar):
    magazine = crawled(crawld, site, 31, keep_versions=1)
    before = texts(crawld)
    for calendar.days in range(1, 7):
        magazine.faults.clear()
        magazine.spoil("default_page", 10)
        assert crawld.recrawl() == {} and texts(crawld) == before


@pytest.mark.parametrize(
    ("fault", "count", "words"), [("default_page", 1, 60), ("default_page", 4, 15), ("home", 3, 15), ("error", 2, 60)]
)
def test_pages_that_are_back_from_a_placeholder_are_not_held_with_the_next_nights_loss(
    crawld, site, fault, count, words
):
    magazine = crawled(crawld, site, 41)
    back = magazine.spoil(fault, count)
    for path in back:
        magazine.articles[path][1] = [magazine.sentence(words)]
    assert len(crawld.recrawl()) >= count
    missing = magazine.spoil("missing", 8)
    magazine.faults = dict.fromkeys(missing, "missing")
    assert crawld.recrawl().keys() - {"/"} == set(back)
    assert {row["url"] for row in crawld.rows("url", "stale") if row["stale"]} == magazine.urls(missing)


def test_the_last_pages_of_a_mass_loss_stay_held_when_the_others_are_back(crawld, site):
    magazine = crawled(crawld, site, 31)
    last, *_ = magazine.spoil("error", 8)
    crawld.recrawl()
    magazine.faults = {last: "error"}
    assert crawld.recrawl() == {} and only(crawld.get("runs")[-1], "held_back")["examples"] == [site.url(last)]


def test_a_held_page_that_comes_back_edited_is_let_go(crawld, site):
    magazine = crawled(crawld, site, 31)
    edited, *_ = magazine.spoil("error", 8)
    crawld.recrawl()
    magazine.faults.clear()
    magazine.articles[edited][1] = magazine.text()
    assert crawld.recrawl() == {edited: "changed"} and crawld.get("runs")[-1]["warnings"] == []


@languages
@pytest.mark.parametrize("change", ["banner", "ab_line", "design", "rewritten", "halved"])
def test_pages_that_keep_a_text_of_their_own_are_never_held(crawld, site, change, is_chinese):
    magazine = crawled(crawld, site, 30, is_chinese)
    edited = next(iter(magazine.articles))
    for _ in range(2):
        magazine.banner = magazine.sentence(40) if change in ("banner", "rewritten") else magazine.banner
        magazine.ab_lines = [magazine.sentence(8), magazine.sentence(9)] if change == "ab_line" else [""]
        magazine.design = (magazine.design + (change == "design")) % 2
        for each in magazine.articles.values():
            each[1] = magazine.text() if change == "rewritten" else each[1]
            each[1] = [each[1][0][: len(each[1][0]) * 2 // 3], *each[1][1:]] if change == "halved" else each[1]
        magazine.articles[edited][1].append(news := magazine.sentence(10))
        summary = crawld.crawl(recrawl=True)
        assert (summary["warnings"], summary["stale"], summary["last_run"]["changed"]) == ([], 0, 30)
        assert news in texts(crawld)[site.url(edited)]


def test_lists_that_all_move_on_to_the_same_new_entries_are_not_held(crawld, site):
    def publish():
        entries = "".join(f"<p>{magazine.sentence(40)}</p>" for _ in range(10))
        site.routes = {f"/list/{word(n)}": article(f"List {word(n)}", entries) for n in range(6)}
        site.routes |= {f"/page/{n}": article(f"Page {n}", magazine.sentence(300)) for n in range(10)}

    magazine = Magazine(site, 1)
    publish()
    crawld.crawl(*map(site.url, site.routes))
    publish()
    assert list(crawld.recrawl().values()) == ["changed"] * 16


@pytest.mark.parametrize(("count", "is_held"), [(4, False), (5, True)])
def test_pages_that_turn_into_other_pages_are_a_loss_like_any_other(crawld, site, count, is_held):
    magazine = crawled(crawld, site, 40)
    for path in list(magazine.articles)[:count]:
        magazine.articles[path] = [magazine.sentence(4), magazine.text()]
    assert codes(crawld.crawl(recrawl=True)) == ["held_back"] * is_held


@pytest.mark.parametrize("fault", [fault for fault in LOSSES if fault not in (*PLACEHOLDERS, "blank")])
def test_any_other_loss_is_held_from_five_pages_and_a_tenth(crawld, site, fault):
    magazine = crawled(crawld, site, 60)
    magazine.spoil(fault, 6)
    assert crawld.recrawl() == {} and only(crawld.get("runs")[-1], "held_back")["count"] == 6


@pytest.mark.parametrize(("pages", "deleted"), [(60, 5), (10, 4)])
def test_a_few_deletions_reach_the_feed_in_their_own_night(crawld, site, pages, deleted):
    magazine = crawled(crawld, site, pages)
    paths = magazine.spoil("missing", deleted)
    assert crawld.recrawl() == dict.fromkeys(paths, "gone") and crawld.get("runs")[-1]["warnings"] == []


@pytest.mark.parametrize("pages", [1, 2, 4])
@pytest.mark.parametrize("reply", [response(status=404), article("Parked", "This domain is for sale.")], ids=range(2))
def test_a_whole_site_is_held_however_small(crawld, site, pages, reply):
    magazine = Magazine(site, pages)
    crawld.crawl(site.url())
    site.otherwise, site.routes = reply, {"/robots.txt": robots("")}
    assert crawld.recrawl() == {} and crawld.pages() == magazine.urls()
    assert "held_back" in crawld.run("crawl", "--recrawl", "--strict", "--delay=0", status=3).stderr


def test_in_a_list_one_url_of_a_site_is_a_page(crawld, new_site):
    sites = [new_site() for _ in range(3)]
    for site in sites:
        fill(site, 1)
    crawld.crawl(*(site.url() for site in sites), max_depth=0)
    sites[0].routes = {}
    assert crawld.recrawl() == {"/": "gone"}


def test_only_twelve_hours_or_accept_confirm_that_pages_are_missing(crawld, site, calendar):
    magazine = crawled(crawld, site, 31)
    magazine.spoil("missing", 28)
    crawld.recrawl()
    crawld.post("retry")
    assert codes(crawld.crawl()) == ["held_back"] and crawld.recrawl() == {}
    calendar.days = 11.9 / 24
    assert crawld.recrawl() == {} and crawld.pages() == magazine.urls()
    calendar.days = 12.1 / 24
    assert list(crawld.recrawl().values()) == ["gone"] * 28


@pytest.mark.each_store
@pytest.mark.parametrize("fault", ["sold_out", "bare", "error"])
def test_an_accepted_placeholder_counts_like_a_404(crawld, site, calendar, fault):
    magazine = crawled(crawld, site, 60)
    first = magazine.spoil(fault, 5)
    crawld.recrawl()
    crawld.post("accept", job="default")
    assert {change["change"] for change in crawld.get("changes")} == {"gone"}
    [single] = magazine.spoil(fault, 1)
    assert crawld.recrawl() == {single: "gone"} and crawld.get("runs")[-1]["warnings"] == []
    assert "placeholder" in crawld.why(site.url(single))["detail"]
    many = magazine.spoil(fault, 8)
    assert crawld.recrawl() == {} and only(crawld.get("runs")[-1], "held_back")["kind"] == "missing"
    calendar.days += 1
    del magazine.faults[first[0]]
    assert crawld.recrawl() == dict.fromkeys(many, "gone") | {first[0]: "new"}
    assert crawld.pages() == magazine.urls() - magazine.urls(magazine.faults) == index_from_changes(crawld)
    assert crawld.problems() == []


@pytest.mark.parametrize("fault", ["sold_out", "bare"])
@pytest.mark.parametrize("change", ["banner", "design"])
def test_a_placeholder_stays_known_when_the_template_changes(crawld, site, fault, change):
    magazine = crawled(crawld, site, 30)
    magazine.spoil(fault, 6)
    crawld.recrawl()
    crawld.post("accept", job="default")
    magazine.banner, magazine.design = magazine.sentence(60), int(change == "design")
    for _ in range(2):
        summary = crawld.crawl(recrawl=True)
        assert summary["warnings"] == [] and crawld.pages() == magazine.urls() - magazine.urls(magazine.faults)
    [single] = magazine.spoil(fault, 1)
    assert crawld.recrawl()[single] == "gone"


def test_a_page_that_keeps_its_article_beside_a_known_message_stays(crawld, site):
    magazine = crawled(crawld, site, 30)
    magazine.spoil("sold_out", 6)
    crawld.recrawl()
    crawld.post("accept", job="default")
    path = next(path for path in magazine.articles if path not in magazine.faults)
    title, text = magazine.articles[path]
    text.append(f"We are sorry, but {title} is no longer sold here.")
    assert crawld.recrawl()[path] == "changed"


def test_a_setting_that_removes_most_pages_is_obeyed_and_warned_of(crawld, site):
    fill(site)
    crawld.crawl(site.url())
    summary = crawld.crawl(recrawl=True, include=["/tpyo/"])
    assert (codes(summary), only(summary, "excluded")["count"], summary["pages"]) == (["excluded"], 39, 1)
    assert len(only(summary, "excluded")["examples"]) == 5 and crawld.crawl(recrawl=True)["warnings"] == []


@pytest.mark.parametrize("place", ["/", "/maintenance", "{other}/sign-on?state={path}", "/new{path}"])
@pytest.mark.parametrize("count", [1, 10])
def test_a_temporary_redirect_has_a_finding_and_an_end(crawld, site, new_site, calendar, place, count):
    other, magazine = new_site(), crawled(crawld, site, 41)
    paths = list(magazine.articles)[:count]
    site.routes = {"/maintenance": article("Closed", "Back soon")}
    site.routes |= {f"/new{path}": article(path, f"Now at {path}") for path in paths}
    site.routes |= {
        path: redirect(place.format(other=other.origin, path=word(len(path) + n))) for n, path in enumerate(paths)
    }
    if "new" in place:
        site.routes |= {path: redirect(f"/new{path}") for path in paths}
    for calendar.days in (1, 7):
        summary = crawld.crawl(recrawl=True)
        [found] = summary["warnings" if count > 1 else "hints"]
        assert found["code"] in ("held_back", "redirected") and found["count"] == summary["stale"] == count
    calendar.days = 8
    summary = crawld.crawl(recrawl=True)
    assert (summary["stale"], summary["last_run"]["moved"], summary["warnings"]) == (0, count, [])


@pytest.mark.each_store
@pytest.mark.parametrize("status", [403, 500])
def test_a_page_that_keeps_failing_leaves_the_exports_and_comes_back(crawld, site, calendar, status):
    fill(site, 8)
    crawld.crawl(site.url(), retries=0, keep_versions=1)
    good, site.routes["/7"] = site.routes["/7"], response(status=status)
    for calendar.days in (100, 129):  # the time counts from the first failure
        assert crawld.recrawl() == {} and codes(crawld.get("runs")[-1]) == ["failed"]
    calendar.days = 131
    assert only(crawld.crawl(recrawl=True), "expired")["examples"] == [site.url("/7")]
    assert [(change["change"], change["reason"]) for change in crawld.get("changes")] == [("removed", "expired")]
    site.routes["/7"] = good
    assert crawld.recrawl() == {"/7": "new"} and crawld.problems() == []


def test_copies_that_max_pages_keeps_a_run_from_are_counted(crawld, site):
    fill(site, 12)
    crawld.crawl(site.url())
    summary = crawld.crawl(recrawl=True, max_pages=5)
    assert summary["warnings"] == [] and only(summary, "stale")["count"] == summary["stale"] == 7


def test_a_first_crawl_tells_what_it_was_kept_from(crawld, site):
    site.routes = {
        "/robots.txt": robots("User-agent: *\nDisallow: /docs/\nSitemap: /sitemap.xml"),
        "/": page(*(f"/docs/{word(n)}" for n in range(100))),
    }
    summary = crawld.crawl(site.url())
    assert (codes(summary), only(summary, "robots")["count"]) == (["robots"], 100)
    assert only(summary, "sitemap_missing")["examples"] == [site.url("/sitemap.xml")]


def test_many_refusals_are_a_hint(crawld, site):
    fill(site, 19)
    site.routes |= {f"/{number}": response(status=403) for number in range(10, 19)}
    summary = crawld.crawl(site.url())
    assert (summary["warnings"], only(summary, "refused")["count"]) == ([], 9)


def test_a_wikis_utility_pages_may_be_noindex(crawld, site):
    names = [f"/wiki/{word(n)}" for n in range(12)]
    site.otherwise = page(X_Robots_Tag="noindex")
    site.routes = {"/robots.txt": robots("")}
    for name in names:
        tools = [name.replace("/wiki/", f"/wiki/Special:{tool}/") for tool in ("WhatLinksHere", "Related")]
        site.routes[name] = article(name, f"On {name}", [*names, *tools, f"{name}/history", "/wiki/Special:Recent"])
    for summary in (crawld.crawl(site.url(names[0])), crawld.crawl(recrawl=True)):
        assert (summary["warnings"], summary["skips"]) == ([], {"noindex": 37})


def test_noindex_is_a_warning_for_a_page_that_had_a_copy_and_for_a_sitemaps_pages(crawld, site):
    fill(site)
    crawld.crawl(site.url())
    site.routes["/39"] = page(X_Robots_Tag="noindex")
    assert only(crawld.crawl(recrawl=True), "noindex")["examples"] == [site.url("/39")]
    assert crawld.crawl(recrawl=True)["warnings"] == []
    hidden = [f"/hidden/{word(n)}" for n in range(5)]
    entries = "".join(f"<url><loc>{site.url(path)}</loc></url>" for path in hidden)
    site.routes |= dict.fromkeys(hidden, page(X_Robots_Tag="noindex")) | {
        "/robots.txt": robots("Sitemap: /sitemap.xml"),
        "/sitemap.xml": response(f"<urlset>{entries}</urlset>", kind="text/xml"),
        "/": page(*hidden, 1, 2, 3, 4),
    }
    assert only(crawld.crawl(recrawl=True), "noindex")["count"] == 5


STOCK = ("In stock, ships today", "Only a few are left", "Ships within a week")


def shaped(write, shape, number, is_later):
    """A page's paragraphs before and after a night. `write` gives the same words for the same name."""
    own, long = write(number, 20), write(-1 - number, 600)
    return {
        "sold out": [
            write("description", 80),
            f"Price: {number}.99",
            "Sold out" if is_later and number < 9 else STOCK[number % 3],
        ],
        "forecasts": [write(f"forecast {(number + is_later) % 4}", 10)],
        "promotions": [own, write(f"promotion {(number + is_later) % 3}", 40)],
        "section banners": [own] if is_later else [own, write(f"section {number % 3}", 70)],
        "teasers stay": [
            "Could not load" if is_later else long,
            *(write(f"on {(number + n) % 30}", 20) for n in (1, 2)),
        ],
        "biography stays": [write(f"by {number}", 36), *([] if is_later else [long])],
        "paywall": [write(number, 40), "Subscribe to read the rest" if is_later else long],
    }[shape]


@languages
@pytest.mark.parametrize(
    ("shape", "is_lost"),
    [
        *((shape, False) for shape in ("sold out", "forecasts", "promotions", "section banners")),
        *((shape, True) for shape in ("teasers stay", "biography stays", "paywall")),
    ],
)
def test_what_some_pages_share_is_no_own_text_and_a_remnant_is_no_article(crawld, site, is_chinese, shape, is_lost):
    writer = Magazine(site, 1, is_chinese=is_chinese)
    write = functools.cache(lambda _, words: writer.sentence(words))
    for is_later in (False, True):
        for number in range(30):
            title, text = write(f"title {number}", 3), "</p><p>".join(shaped(write, shape, number, is_later))
            site.routes[f"/{number}"] = article(title, text, design=f"<meta charset=utf-8><h1>{title}</h1>{{}}")
        summary = crawld.crawl(*map(site.url, site.routes), recrawl=is_later)
    assert (codes(summary), summary["stale"]) == (["held_back"] * is_lost, 30 * is_lost)


@pytest.mark.parametrize("code", ["robots", "noindex"])
def test_pages_with_a_query_are_missed_like_any_others(crawld, site, code):
    site.otherwise = page(X_Robots_Tag="noindex")
    site.routes["/"] = page(*(f"/?p={number}" for number in range(30)))
    site.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /?p=" if code == "robots" else "")
    assert codes(crawld.crawl(site.url())) == [code]
