"""Over many nights, a job's tables are the site's, or the run says that they are not."""

import json

import pytest

from crawld.rules import paging
from tests.support.nights import codes, only
from tests.support.sites import page, redirect, response

PRODUCTS = {"products": {"each": "li.product", "fields": {"name": "h2", "price": "::attr(data-price)"}}}
RESULTS = {"products": {"each": "results", "fields": {"name": "name"}}}


def path(number):
    return f"/?page={number}" if number > 1 else "/"


def listing(number, last, kind="product", price=10, names=("Saw", "Drill")):
    items = "".join(f'<li class={kind} data-price="{price}"><h2>{name} {number}</h2>' for name in names)
    link = f'<a href="{path(number + 1)}">Next</a>' * (number < last)
    return response(f"<title>Page {number}</title><h1><a href=/>Our tools</a></h1><ul>{items}</ul>{link}")


def stock(site, pages=8, **options):
    site.routes = {path(number): listing(number, pages, **options) for number in range(1, pages + 1)}


def data(**fields):
    return response(json.dumps(fields), kind="application/json")


def stock_api(site, pages=4):
    for number in range(1, pages + 1):
        following = path(number + 1) if number < pages else None
        site.routes[path(number)] = data(results=[{"name": f"Saw {number}"}], next=following)


def column(crawld, name):
    return [row[name] for row in crawld.rows(name, items="products")]


@pytest.mark.parametrize("keep_bodies", [True, False])
def test_a_value_in_an_attribute_follows_the_site(crawld, site, keep_bodies):
    stock(site, 2)
    crawld.crawl(site.url(), items=PRODUCTS, keep_bodies=keep_bodies)
    stock(site, 2, price=99)
    assert list(crawld.recrawl().values()) == ["changed"] * 2 and column(crawld, "price") == ["99"] * 4


def test_new_markup_with_the_same_text_is_a_warning_and_a_fixed_selector_finds_all(crawld, site):
    stock(site)
    assert codes(crawld.crawl(site.url(), items=PRODUCTS)) == []
    stock(site, kind="card")
    summary = crawld.crawl(recrawl=True)
    assert (only(summary, "selector")["selector"], only(summary, "items_missing")["count"]) == ("products", 8)
    crawld.post("set", job="default", settings={"items": {"products": PRODUCTS["products"] | {"each": "li.card"}}})
    assert len(column(crawld, "name")) == 16
    assert codes(crawld.crawl(recrawl=True)) == []


def test_rules_that_come_after_a_change_of_markup_get_todays_pages_from_a_recrawl(crawld, site):
    stock(site, kind="old")
    crawld.crawl(site.url())
    stock(site)
    assert crawld.recrawl() == crawld.recrawl(items=PRODUCTS) == {}
    assert len(column(crawld, "name")) == 16


def test_a_field_that_no_item_has_is_a_warning(crawld, site):
    stock(site, 2)
    items = {"products": {"each": "li.product", "fields": {"name": "h2", "price": ".prize"}}}
    found = only(crawld.crawl(site.url(), items=items, extract={"heading": "h1"}), "selector")
    assert (found["setting"], found["selector"]) == ("items", "products.price")


def test_many_pages_without_their_items_are_a_warning_for_as_long_as_it_lasts(crawld, site):
    stock(site)
    crawld.crawl(site.url(), items=PRODUCTS)
    site.routes |= {path(number): listing(number, 8, kind="card") for number in range(3, 9)}
    for _ in range(3):
        assert codes(crawld.crawl(recrawl=True)) == ["items_missing"]
    assert "no items any more in 6 pages" in crawld.run("export", "--items=products").stderr
    stock(site)
    summary = crawld.crawl(recrawl=True)
    assert summary["warnings"] + summary["hints"] == [] and len(column(crawld, "name")) == 16


def test_a_list_that_runs_empty_is_a_warning_once_and_then_a_hint(crawld, site):
    stock(site)
    crawld.crawl(site.url(), items=PRODUCTS)
    site.routes[path(8)] = listing(8, 8, names=())
    assert [each["examples"] for each in crawld.crawl(recrawl=True)["warnings"]] == [[site.url(path(8))]]
    summary = crawld.crawl(recrawl=True)
    assert (codes(summary), codes(summary, "hints")) == ([], ["items_missing"])


@pytest.mark.parametrize("fault", [response(status=404), redirect("/"), page(title="Maintenance", text="Back soon")])
def test_a_hole_in_a_list_is_a_warning_for_as_long_as_it_lasts(crawld, site, fault):
    stock(site)
    crawld.crawl(site.url(), items=PRODUCTS)
    site.routes[path(3)] = fault
    for fields in ({"name": "h2"}, {"name": "h2", "heading": "./h2"}):
        items = {"products": {"each": "li.product", "fields": fields}}
        [warning] = crawld.crawl(recrawl=True, items=items)["warnings"]
        assert (warning["code"], warning["examples"]) == ("items_missing", [site.url(path(3))])
    stock(site)
    assert codes(crawld.crawl(recrawl=True)) == [] and len(column(crawld, "name")) == 16


@pytest.mark.parametrize("past_the_end", [response(status=404), redirect("/"), listing(9, 0, names=())])
def test_a_list_may_become_shorter(crawld, site, past_the_end):
    stock(site)
    crawld.crawl(site.url(), items=PRODUCTS)
    for pages in (7, 5, 4, 4):
        stock(site, pages)
        site.routes |= {path(number): past_the_end for number in range(pages + 1, 9)}
        summary = crawld.crawl(recrawl=True)
        assert summary["warnings"] + summary["hints"] == [] and len(column(crawld, "name")) == 2 * pages


def test_a_next_page_that_was_never_there_is_a_warning_and_another_dead_link_is_none(crawld, site):
    stock(site)
    site.routes["/about"] = page("/dead", "/news?page=2")
    assert codes(crawld.crawl(site.url(), site.url("/about"), items=PRODUCTS)) == []
    site.routes[path(8)] = listing(8, 9)
    assert only(crawld.crawl(recrawl=True), "items_missing")["examples"] == [site.url(path(9))]


@pytest.mark.parametrize(
    ("last", "expected"), [(response("<p>Too many connections"), ["items_missing"]), (listing(9, 9, names=()), [])]
)
def test_an_error_page_is_not_taken_for_the_end_of_a_list(crawld, site, last, expected):
    stock(site, 9)
    site.routes[path(9)] = last
    assert codes(crawld.crawl(site.url(), items=PRODUCTS)) == codes(crawld.crawl(recrawl=True)) == expected


def test_a_list_with_cursors_gives_each_item_once(crawld, site):
    def publish(count):
        for first in range(count, 0, -1):
            following = f"/?cursor=c{first - 5}" if first > 5 else None
            names = [{"name": number} for number in range(first, max(first - 5, 0), -1)]
            site.routes[f"/?cursor=c{first}"] = data(results=names, next=following)
        site.routes["/"] = site.routes[f"/?cursor=c{count}"]

    for count in (23, 25, 26, 26):
        publish(count)
        assert codes(crawld.crawl(site.url(), recrawl=True, items=RESULTS, json_links=["next"])) == []
        assert sorted(row["name"] for row in crawld.rows("name", items="products", unique=True)) == [
            *range(1, count + 1)
        ]
    assert "--unique leaves them out" in crawld.run("export", "--items=products").stderr


def test_an_empty_page_within_an_apis_list_is_a_warning(crawld, site):
    stock_api(site)
    crawld.crawl(site.url(), items=RESULTS, json_links=["next"])
    site.routes[path(2)] = data(results=[], next=None)
    assert codes(crawld.crawl(recrawl=True)) == ["items_missing"]


@pytest.mark.parametrize(
    ("first", "further", "number"),
    [
        ("/shop/", "/shop/page/12/", 12),
        ("/news/index.html", "/news/index_2.html", 2),
        ("/?cat=3", "/?page=2&cat=3", 2),
        ("/?cat=3", "/?cat=3&pageNo=2", 2),
        ("/api/", "/api/?limit=5&offset=10", 10),
        ("/api/", "/api/?cursor=cD0xOQ%3D%3D", 0),
    ],
)
def test_the_pages_of_a_list_are_known_by_their_urls(first, further, number):
    start, later = (paging.place_of(f"http://shop.test{target}") for target in (first, further))
    assert not start.is_further and later == (start.listing, True, number)
    assert not any(
        paging.place_of(url).is_further for url in ("http://shop.test/?page=about", "http://shop.test/saw/2")
    )


def test_one_failure_in_a_long_list_is_a_warning(crawld, site):
    stock(site, 30)
    site.routes[path(25)] = response(status=500)
    assert codes(crawld.crawl(site.url(), items=PRODUCTS)) == ["failed"]


@pytest.mark.parametrize("is_first_night", [True, False])
def test_an_apis_error_under_a_good_status_is_a_warning(crawld, site, is_first_night):
    settings = {"items": RESULTS, "json_links": ["next"]}
    stock_api(site, 12)
    if not is_first_night:
        assert codes(crawld.crawl(site.url(), **settings)) == []
    site.routes[path(11)] = data(code=500, msg="数据库错误")
    for _ in range(2):
        summary = crawld.crawl(site.url(), recrawl=True, **settings)
        assert codes(summary) == ["items_missing"] and summary["warnings"][0]["examples"] == [site.url(path(11))]
    stock_api(site, 12)
    assert codes(crawld.crawl(recrawl=True)) == [] and len(column(crawld, "name")) == 12


def test_an_apis_empty_list_and_its_other_responses_lack_nothing(crawld, site):
    stock_api(site, 2)
    site.routes["/"] = data(results=[{"name": "Saw", "url": "/saw/1"}], next=path(2))
    site.routes["/saw/1"] = data(name="Saw")
    crawld.crawl(site.url(), items=RESULTS, json_links=["next", "results[].url"], watch="results")
    site.routes[path(2)] = data(results=[])
    summary = crawld.crawl(recrawl=True)
    assert (summary["ok"], summary["warnings"], summary["hints"]) == (3, [], [])


@pytest.mark.parametrize("status", [400, 404, 422])
def test_the_page_past_the_end_of_a_list_that_has_shrunk_takes_its_items_along(crawld, site, status):
    stock_api(site)
    crawld.crawl(site.url(), items=RESULTS, json_links=["next"])
    stock_api(site, 3)
    site.routes[path(4)] = response("No such page number", status=status)
    for _ in range(3):
        assert codes(crawld.crawl(recrawl=True)) == []
    assert column(crawld, "name") == ["Saw 1", "Saw 2", "Saw 3"]


def test_a_bad_request_in_a_page_that_is_still_linked_keeps_its_items(crawld, site):
    stock_api(site)
    crawld.crawl(site.url(), items=RESULTS, json_links=["next"])
    site.routes[path(4)] = response("Bad request", status=400)
    for _ in range(3):
        assert "failed" in codes(crawld.crawl(recrawl=True))
    assert column(crawld, "name") == ["Saw 1", "Saw 2", "Saw 3", "Saw 4"]


def test_unique_gives_an_item_with_a_key_once_however_many_lists_have_it(crawld, site):
    site.routes = {"/": listing(1, 1), "/saws": listing(1, 1, names=("Saw", "Blade", "Blade"))}
    crawld.crawl(site.url(), site.url("/saws"), items={"products": PRODUCTS["products"] | {"key": "name"}})
    names = [row["name"] for row in crawld.rows("name", items="products", unique=True)]
    assert sorted(names) == ["Blade 1", "Drill 1", "Saw 1"] and len(column(crawld, "name")) == 5
