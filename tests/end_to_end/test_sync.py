"""`sync` against a real Meilisearch and a real OpenSearch."""

import random
import time

import pytest

from tests.end_to_end.test_wordpress import posts
from tests.support import engines, wordpress
from tests.support.guides import Guide
from tests.support.handbook import Handbook
from tests.support.magazine import Magazine
from tests.support.nights import codes, only
from tests.support.running import as_toml, kill, wait_for
from tests.support.sites import response

pytestmark = pytest.mark.slow


@pytest.fixture(params=[engines.Meilisearch, engines.OpenSearch])
def engine(request, need):
    need(str(engines.HOME), "micromamba, with which .ci/run installs the search engines")
    engine = request.param()
    engine.start()
    yield engine
    engine.close()


def configure(crawld, **job):
    job = {"delay": 0, "retry_wait": 0.01, "backoff": 0.01} | job
    crawld.config_path = crawld.folder / "crawld.toml"
    crawld.config_path.write_text("\n".join(["[jobs.a]", *(f"{k} = {as_toml(v)}" for k, v in job.items())]))


def exported(crawld, *fields, **choice):
    return {row["id"]: row for row in crawld.rows(*fields, **choice)}


def test_thirty_nights_leave_the_index_equal_to_the_export(crawld, site, calendar, engine):
    book, dice, fields = Handbook(site, 24), random.Random(3), ["url", "title", "main_text", "_geo"]
    sync = [engine.target("pages", fields=fields), engine.target("chunks", rows="chunks")]
    job = {"seeds": [site.url()], "extract": {"_geo": ".place"}, "sync": sync}
    configure(crawld, **job)
    bad = next(iter(book.pages))
    book.extra[bad] = ""
    for night in range(30):
        calendar.days += 1
        book.pass_a_day(dice)
        if night == 1:
            engine.be_strict("pages")
            engine.put("pages", {"id": "foreign", "url": site.url("/foreign")})
        if night in (8, 11):
            book.extra[bad] = "<p class=place>nowhere</p>" * (night == 8)
            book.publish()
        if night == 14:
            site.routes = {"/": site.routes["/"]}
            site.otherwise = response("<title>Maintenance</title><p>We will be back soon, so please do come again.")
        if night == 17:
            configure(crawld, **job, chunk_size=300)
        if night in (5, 21):
            engine.kill()
        if night in (7, 22):
            engine.start()
        if night == 25:
            engine.drop("chunks")
        is_down, has_run = night in (5, 6, 21), False
        if night % 3 == 1 or night == 17:
            site.log.clear()
            process, requests = crawld.start("crawl", "--recrawl", env=calendar.env), dice.randint(1, 24)
            wait_for(lambda requests=requests: len(site.log) >= requests)
            time.sleep(dice.random() * 0.6)  # the moment of the kill
            kill(process)
            has_run = True
        summary = crawld.crawl(recrawl=not has_run)
        site.otherwise = response("Not found", 404)
        if is_down:
            assert codes(summary).count("output_behind") == 2 and "was not reached" in summary["output_errors"]["sync"]
            continue
        pages, wanted = engine.contents("pages"), exported(crawld, "id", *fields)
        assert (pages.pop("foreign", None) is not None) == (night > 0)
        if night in (8, 9, 10):
            assert only(summary, "sync_refused")["examples"] == [site.url(bad)]
            [key] = [key for key, row in wanted.items() if row["url"] == site.url(bad)]
            assert pages.pop(key)["_geo"] is None and wanted.pop(key)["_geo"] == "nowhere"
        else:
            assert set(codes(summary)) - {"selector"} == ({"held_back"} if night == 14 else set()), night
        assert pages == wanted and len(pages) > 15, night
        assert engine.contents("chunks") == exported(crawld, chunks=True), night
    assert [each["equal"] for each in crawld.json("sync", "a", "--check")] == [True, True]


def test_check_finds_what_differs_and_rebuild_repairs_it(crawld, site, engine):
    book = Handbook(site, 5)
    first, second, third, *_ = book.pages
    book.extra = {first: "<p>本项目公开招标，欢迎供应商参加。</p>", second: "<p>公司招聘，标准从严。</p>"}
    book.publish()
    configure(crawld, seeds=[site.url()])
    crawld.crawl()
    configure(crawld, seeds=[site.url()], sync=[engine.target("pages")])
    assert crawld.json("sync", "a")[0]["sent"] == 6
    assert engine.search("pages", "招标") == engine.search("pages", "供应商") == [site.url(first)]
    assert "equal to the store, with 6 documents" in crawld.run("sync", "a", "--check").stdout
    written = engine.writes("pages")
    crawld.crawl(recrawl=True)
    assert engine.writes("pages") == written and crawld.json("sync", "a")[0]["sent"] == 0
    assert engines.Meilisearch.key.encode() not in (crawld.state / "crawld.db").read_bytes()

    by_url = {each["url"]: each for each in engine.documents("pages")}
    engine.remove("pages", by_url[site.url(first)]["id"])
    engine.put("pages", by_url[site.url(second)] | {"title": "Edited by hand"})
    stray = {"id": "stray", "url": site.url("/no"), "crawld_page": "0", "crawld_digest": "0"}
    engine.put("pages", by_url[site.url(third)] | stray)
    [found] = crawld.json("sync", "a", "--check", status=1)
    assert (found["missing"], found["different"], found["surplus"]) == (1, 1, 1)
    assert "sent 6 documents, and deleted 1." in crawld.run("sync", "a", "--rebuild").stdout
    assert engine.contents("pages") == exported(crawld, "id", "url", "title", "description", "main_text")


@pytest.mark.parametrize("engine", [engines.Meilisearch], indirect=True)
def test_a_wordpress_reaches_meilisearch_as_the_guide_says(crawld, site, blog, engine, monkeypatch):
    writer = Magazine(site, 1, is_chinese=True)
    blog.start(wordpress.THEMES[1])
    written = list(posts(writer))
    paragraphs = [writer.sentence(120) for _ in range(30)]
    written[5]["post_content"] = "".join(f"<p>{each}</p>" for each in paragraphs)
    urls = blog.publish(written)
    monkeypatch.setenv("INDEX_KEY", engine.key)
    mocks = {"https://blog.example.com/": f"{blog.origin}/", "http://127.0.0.1:7700": engine.url}
    guide = Guide("guides/search.md", crawld.folder, mocks)
    guide.follow("Fill the index")
    firsts = [each["url"] for each in engine.documents("blog") if each["position"] == 0]
    assert sorted(url for url in firsts if "hello-world" not in url and "sample-page" not in url) == sorted(urls)

    sent = engine.writes("blog")
    blog.call("wp_insert_comment(['comment_post_ID' => url_to_postid($given), 'comment_content' => 'Fine.']);", urls[4])
    assert "equal to the store" in guide.follow("Keep it fresh")
    assert urls[4] in {each["url"] for each in crawld.get("changes")} and engine.writes("blog") == sent
    blog.edit(urls[5], written[5]["post_content"].replace(paragraphs[12], paragraphs[12] + "鲲鹏展翅。"))
    guide.follow("Keep it fresh")
    assert 1 <= engine.writes("blog") - sent <= 2 and engine.search("blog", "鲲鹏") == [urls[5]]
    assert '"op":"upsert"' in guide.follow("Any other index") and guide.left == {}
