import json
import random
import shutil
import time

import pytest

from tests.support import documents
from tests.support.nights import article, fill, word
from tests.support.running import kill, path_of, wait_for
from tests.support.service import Service
from tests.support.sites import response


def found(crawld, query, **params):
    return [path_of(hit["url"]) for hit in crawld.get("search", q=query, **params)]


def test_words_are_found_in_any_case_and_script(crawld, site):
    site.routes = {
        "/1": article("École", "The terms of SERVICE of the Straße. " + "Other words. " * 40 + "Use os.path here."),
        "/2": article("Service terms", "本公司的新闻中心位于北京。最新，闻名。"),
        "/3": article("Plain", "最新，闻名的 ＡＢＣ", design="<nav>Homepage</nav>{}"),
        "/4": response(documents.pdf("Sales of kettles rose."), kind="application/pdf"),
    }
    crawld.crawl(*map(site.url, site.routes))
    for query, paths in {
        "ecole STRASSE": ["/1"],
        "service terms": ["/2", "/1"],
        '"terms of service"': ["/1"],
        "新闻": ["/2"],
        "京 公司": ["/2"],
        "abc": ["/3"],
        "kettles": ["/4"],
        "homepage": ["/3"],
        'title:x* AND (" \\ -': [],
    }.items():
        assert found(crawld, query) == paths, query
    [hit] = crawld.json("search", "OS.path")
    assert hit["title"] == "École" and hit["snippet"].startswith("…") and hit["snippet"].endswith("Use os.path here.")
    assert found(crawld, "terms", host="other.test") == [] and found(crawld, "terms", limit=1) == ["/2"]
    assert "give a word" in crawld.run("search", "?", status=2).stderr


def test_words_around_the_content_are_found_and_rank_lower(crawld, site):
    long = "Of many other things. " * 300
    around = "<main><article>{}<aside>Teapots too</aside></article></main><div id=comments><p>Kettles! Kettles!</div>"
    site.routes = {
        "/around": article("One", long, design=around + "<script>samovar()</script>"),
        "/within": article("Two", long + "And of kettles."),
    }
    crawld.crawl(*map(site.url, site.routes))
    assert found(crawld, "kettles") == ["/within", "/around"]
    assert found(crawld, "things teapots") == ["/around"] and found(crawld, "samovar") == []
    assert [hit["snippet"] for hit in crawld.json("search", "kettles")][1] == "Kettles! Kettles!"


def test_long_words_and_words_with_marks_are_found(crawld, site):
    digest = "da39a3ee5e6b4b0d3255bfef95601890afd80709"
    texts = [f"Commit {digest}", f"Commit {digest}0", "ភាសាខ្មែរជាភាសាផ្លូវការ", "اللُّغَةُ العَرَبِيَّةُ", "กินข้าวเย็น", "อ่านข่าวไม้"]
    texts += ["достопримечательностями", "שָׁלוֹם", "We ❤️kettles"]
    site.routes = {f"/{number}": article("Page", text) for number, text in enumerate(texts)}
    crawld.crawl(*map(site.url, site.routes))
    queries = [
        digest.upper(),
        digest + "0",
        "ខ្មែរ",
        "العربية",
        "ข้าว",
        "ข่าว",
        "Достопримечательностями",
        "שלום",
        "kettles",
    ]
    assert [found(crawld, query) for query in queries] == [[path] for path in site.routes]
    assert found(crawld, "ไม") == []
    for query in ("x" * 70_000, "\udcff" + "x"):
        assert crawld.json("search", query) == []


@pytest.mark.each_store
def test_the_index_follows_the_store_and_can_be_thrown_away(crawld, site):
    def agrees():
        return set(map(site.url, found(crawld, "about", limit=100))) == crawld.pages()

    fill(site)
    crawld.crawl(site.url())
    assert agrees()
    site.routes["/38"] = article(f"On {word(38)}", "All about zebras.")
    del site.routes["/39"]
    crawld.recrawl()
    crawld.post("purge", job="default", match="/37$")
    assert agrees() and len(crawld.pages()) == 38 and found(crawld, "zebras") == ["/38"]
    shutil.rmtree(crawld.state / "search")
    assert agrees()
    (crawld.state / "search/meta.json").write_text("damaged")
    assert agrees()


@pytest.mark.slow
def test_the_index_equals_the_export_after_kills(crawld, site):
    expected, choose, service = fill(site, 400), random.Random(1), Service(crawld)
    service.configure(a={"seeds": [site.url()], "search": True, "delay": 0.02})
    for _ in range(6):
        service.start()
        time.sleep(choose.uniform(0.5, 2))  # where a kill falls is the test's input
        kill(service.process)
    service.start()
    service.wait_idle("a")
    wait_for((crawld.state / "search/meta.json").exists)
    hits = [json.loads(line)["url"] for line in service.call("GET", "/search?q=about&limit=999")[1].splitlines()]
    assert sorted(hits) == sorted(expected)


def test_duplicates_give_one_result_and_take_no_place_from_other_pages(crawld, site):
    twins = dict.fromkeys(["/?id=start", "/", "/?id=start&do=show"], article("Kettles", "Kettles, and kettles."))
    site.routes = twins | {"/more": article("More", "We have kettles, and much else besides.")}
    crawld.crawl(*map(site.url, site.routes))
    assert found(crawld, "kettles", limit=2) == ["/", "/more"]


def test_a_page_is_found_behind_any_number_of_duplicates(crawld, site):
    site.otherwise = article("Kettles", "Kettles, and kettles.")
    site.routes["/more"] = article("More", "We have kettles, and much else besides.")
    crawld.crawl(site.url("/more"), *(site.url(f"/{number}") for number in reversed(range(1100))))
    assert found(crawld, "kettles", limit=2) == ["/0", "/more"]
