"""What a crawl makes of sites that count on a browser, and of pages that are not what they seem."""

import pytest

from tests.support.nights import article, codes, fill, only
from tests.support.running import path_of
from tests.support.sites import page, redirect, response, robots


def sitemap_of(*urls):
    return "<?xml version='1.0'?><urlset>" + "".join(f"<url><loc>{url}</loc></url>" for url in urls) + "</urlset>"


def referers(site):
    return {request.target: request.headers.get("referer") for request in site.requests()}


def test_referer_names_the_page_with_the_link(crawld, site, new_site):
    other = new_site()
    site.otherwise = other.otherwise = page()
    site.routes = {
        "/seed": redirect("/?a=1"),
        "/?a=1": page("/file", "/hop", "/shy", "/terse", other.url("/far")),
        "/hop": redirect("/end"),
        "/shy": page("/from-shy", Referrer_Policy="no-referrer"),
        "/terse": response("<meta name=referrer content=origin><a href=/from-terse>on</a>"),
    }
    crawld.crawl(site.url("/seed"), scope="any", private_addresses="always")
    linked = dict.fromkeys(("/file", "/hop", "/end", "/shy", "/terse"), site.url("/?a=1"))
    assert referers(site) == linked | {"/seed": None, "/?a=1": None, "/from-shy": None, "/from-terse": site.url()}
    assert referers(other) == {"/far": site.url()}


def test_no_referer_leaves_https_for_http_and_the_jobs_own_wins(crawld, site, secure_site):
    secure_site.otherwise, site.otherwise = page(site.url()), page()
    settings = {"scope": "any", "private_addresses": "always", "ca_file": secure_site.ca_file}
    crawld.crawl(secure_site.url(), job="a", **settings)
    crawld.crawl(secure_site.url(), job="b", headers={"Referer": "http://me.test/"}, **settings)
    assert [request.headers.get("referer") for request in site.requests()] == [None, "http://me.test/"]


@pytest.mark.parametrize(
    "reply",
    [
        response('<script>window.location.href = "/home/";</script>'),
        response("""<title>Wait</title><body onload="setTimeout(function () { location.replace('/home/') }, 500)">"""),
        response('<meta http-equiv=refresh content="0;url=/home/"><a href=/home/>Click if you are not redirected</a>'),
        response("", Refresh="0; url=/home/"),
    ],
    ids=range(4),
)
def test_a_page_that_only_redirects_is_a_redirect(crawld, site, reply):
    site.routes = {"/": reply, "/home/": page()}
    assert codes(crawld.crawl(site.url(), max_depth=0, warc=str(crawld.folder / "warc"))) == []
    assert crawld.outcomes() == {"/": "redirect", "/home/": "ok"}
    assert crawld.archived("warc") == [site.url(), site.url("/home/")]
    assert (crawld.recrawl(), crawld.problems()) == ({}, [])


@pytest.mark.parametrize(
    "reply",
    [
        response('<p>Our news<script>location = "/other"</script>'),
        response('<img src=a.png><script>if (mobile) location = "/other"</script>'),
        response('<noscript><meta http-equiv=refresh content="0;url=/other"></noscript>'),
        page(Link='</style.css>; rel=preload, </other>; title="a, b"; rel="next"'),
        response("[]", kind="application/json", Link="</other>; rel=next"),
    ],
    ids=range(5),
)
def test_any_other_page_stays_one_and_leads_on(crawld, site, reply):
    site.routes = {"/": reply, "/other": page()}
    crawld.crawl(site.url())
    assert crawld.outcomes() == {"/": "ok", "/other": "ok"}


def test_a_test_for_cookies_makes_no_second_page(crawld, site):
    site.routes["/"] = lambda r: page("/", "/list") if "cookie" in r.headers else redirect("/?test=1", Set_Cookie="t=1")
    site.routes["/list"] = redirect("/list?page=1", Set_Cookie="seen=1")
    site.otherwise = page("/")
    crawld.crawl(site.url())
    assert crawld.outcomes() == {"/": "ok", "/list": "redirect", "/list?page=1": "ok"}


@pytest.mark.parametrize(
    "reply",
    [
        response("<script>window.gokuProps = {}</script>", 405),
        response("<script>document.cookie = '__jsl_clearance=1'</script>", 521),
        response("", 202, x_amzn_waf_action="challenge"),
        response("<title>Just a moment...</title>", 503),
    ],
    ids=range(4),
)
def test_a_challenge_under_any_status_rests_the_host(crawld, site, reply):
    site.otherwise = reply
    site.routes = {"/robots.txt": robots(""), "/": page(*range(40))}
    crawld.crawl(site.url(), backoff=0.002)
    assert set(crawld.outcomes().values()) == {"ok", "challenge"}
    assert len(site.requests()) < 40


def test_cloudflares_other_pages_are_no_challenges(crawld, site):
    site.routes = {
        "/": page("/down", "/lost"),
        "/down": response('<div id="cf-error-details">Web server is down</div>', 521),
        "/lost": response('<script src="/cdn-cgi/challenge-platform/h/b/scripts/invisible.js"></script>', 404),
    }
    crawld.crawl(site.url(), retries=0)
    assert crawld.outcomes() == {"/": "ok", "/down": "http_521", "/lost": "http_404"}


def test_a_robots_txt_that_redirects_out_of_reach_allows_nothing(crawld, site, secure_site, new_site):
    other = new_site()
    site.routes = {"/robots.txt": redirect(secure_site.url("/robots.txt")), "/": page()}
    other.routes = {"/robots.txt": redirect("ftp://a.test/robots.txt"), "/": page()}
    summary = crawld.crawl(site.url(), other.url(), private_addresses="always")
    assert (site.targets, other.targets, only(summary, "given_up")["count"]) == ([], [], 2)


def test_a_sitemap_on_another_host_is_read_for_this_hosts_urls(crawld, site, new_site):
    cdn, stranger = new_site(), new_site()
    site.routes = {"/robots.txt": robots(f"Sitemap: {cdn.url('/index.xml')}"), "/": page(), "/unlinked": page()}
    entries = "".join(f"<sitemap><loc>{each.url('/part.xml')}</loc></sitemap>" for each in (cdn, stranger))
    cdn.routes = {
        "/robots.txt": robots(f"Sitemap: {cdn.url('/own.xml')}"),
        "/index.xml": response(f"<sitemapindex>{entries}</sitemapindex>"),
        "/part.xml": response(sitemap_of(site.url("/unlinked"), cdn.url("/page"))),
    }
    crawld.crawl(site.url(), private_addresses="always")
    assert crawld.pages() == {site.url(), site.url("/unlinked")}
    assert (cdn.targets, stranger.log) == (["/index.xml", "/part.xml"], [])


@pytest.mark.parametrize(
    "notice", ["<br />\n<b>Notice</b>: Undefined index in <b>a.php</b><br />\n", "Warning: no cache\n"]
)
def test_a_notice_before_a_sitemap_costs_no_url(crawld, site, notice):
    site.routes = {"/map": response(notice + sitemap_of(site.url("/1"))), "/1": page()}
    crawld.crawl(site.url("/map"))
    assert crawld.outcomes() == {"/map": "sitemap", "/1": "ok"}


def test_a_binary_under_an_html_type_is_written_as_it_came(crawld, site):
    data = b"%PDF-1.4\n" + bytes(range(256))
    site.routes["/report.pdf"] = response(data)
    crawld.crawl(site.url("/report.pdf"), output=str(crawld.folder / "out"))
    assert next(crawld.folder.glob("out/**/report.pdf")).read_bytes() == data


LOOPING = '<a href="a/">a</a><a href="b/">b</a><a href="c/">c</a>'


@pytest.mark.parametrize(
    "said",
    [
        "<title>Page not found</title>",
        "<title>Shop</title><h1>抱歉，您访问的页面不存在！</h1>",
        "<p>404 - Not Found</p>",
    ],
)
def test_a_soft_404_is_a_dead_link(crawld, site, said):
    site.routes["/"], site.otherwise = page("/lost/"), response(said + LOOPING)
    summary = crawld.crawl(site.url())
    assert crawld.outcomes() == {"/": "ok", "/lost/": "soft_404"}
    assert (codes(summary), codes(summary, "hints")) == ([], ["soft_404"])
    crawld.crawl(soft_404=False, max_depth=1)
    assert site.url("/lost/") in crawld.pages()


def test_one_page_at_any_depth_ends_soon_in_whatever_words(crawld, site):
    site.routes["/"], site.otherwise = page("/lost/"), response("<title>Sivua ei löydy</title>" + LOOPING)
    crawld.crawl(site.url())
    assert len(crawld.pages()) == 5


def test_pages_about_errors_are_pages(crawld, site):
    site.routes = {
        "/": page("/long", "/song", title="Page 404"),
        "/long": article("404 Not Found", "The server cannot find the resource. " * 30),
        "/song": article("Love was not found in Paris", "A song."),
    }
    assert crawld.crawl(site.url())["ok"] == 3


def test_a_page_that_turns_into_a_soft_404_is_gone(crawld, site):
    fill(site)
    crawld.crawl(site.url())
    site.routes["/39"] = article("Page not found", "Sorry.")
    assert crawld.recrawl() == {"/39": "gone"}
    assert crawld.outcomes()["/39"] == "soft_404"


@pytest.mark.parametrize("keep_bodies", [True, False])
def test_data_that_differs_only_in_form_is_no_change(crawld, site, keep_bodies):
    site.routes["/"] = response('{"a":1,"b":2}', kind="application/json")
    crawld.crawl(site.url(), keep_bodies=keep_bodies)
    site.routes["/"] = response('{\n  "b": 2,\n  "a": 1\n}', kind="application/json")
    assert crawld.recrawl() == {}
    site.routes["/"] = response('{"a":1,"b":3}', kind="application/json")
    assert crawld.recrawl() == {"/": "changed"}


def test_streamed_content_is_text_and_its_changes_count(crawld, site):
    shell = '<!--$?--><template id="B:0"></template>Loading<!--/$-->'
    shell += '<div hidden id="S:0">{}</div><script>$RC("B:0","S:0")</script>'
    site.routes["/"] = response(shell.format("Price 5"))
    assert codes(crawld.crawl(site.url())) == []
    assert crawld.rows("text") == [{"text": "Price 5"}]
    site.routes["/"] = response(shell.format("Price 6"))
    assert crawld.recrawl() == {"/": "changed"}


@pytest.mark.each_store
def test_duplicates(crawld, site):
    def named(canonical, title, text, links=()):
        return article(title, text, links, f'<link rel=canonical href="{canonical}">{{}}')

    home = named(
        "/", "Home", "Welcome.", ["/index.html", "/?ref=nav", "/old", "/list", "/list?p=2", "/a.pdf", "/b.pdf"]
    )
    site.routes = dict.fromkeys(["/", "/index.html", "/?ref=nav"], home) | {
        "/old": named("/new", "Tea", "Tea is a drink of leaves and water.<p>Redirected from Old"),
        "/new": named("/new", "Tea", "Tea is a drink of leaves and water."),
        "/list": named("/", "List", "Apples and pears."),
        "/list?p=2": named("/list", "List", "Plums and figs."),
        "/a.pdf": response("%PDF-1.4", kind="application/pdf"),
        "/b.pdf": response("%PDF-1.4", kind="application/pdf"),
    }
    crawld.crawl(site.url())
    rows = crawld.rows("url", "canonical", "duplicate_of")
    twins = {path_of(row["url"]): path_of(row["duplicate_of"]) for row in rows if row["duplicate_of"]}
    assert twins == {"/index.html": "/", "/?ref=nav": "/", "/old": "/new", "/b.pdf": "/a.pdf"}
    assert {row["url"]: row["canonical"] for row in rows}[site.url("/list?p=2")] == site.url("/list")
    unique = crawld.json("export", "--unique", "--fields", "url")
    assert {path_of(row["url"]) for row in unique} == site.routes.keys() - twins.keys()


def test_an_extract_keeps_its_name_beside_a_later_field(crawld, site):
    site.routes["/"] = page(text="XL")
    crawld.crawl(site.url(), extract={"size": "p"})
    assert crawld.rows("size") == [{"size": "XL"}]


@pytest.mark.each_store
def test_a_link_check_tells_broken_from_unchecked(crawld, site, new_site):
    other = new_site()
    outside = [other.url(path) for path in ("/999", "/404", "/fine")]
    site.routes = {
        "/robots.txt": robots("User-agent: *\nDisallow: /private"),
        "/": page("/hidden", "/private/1", "/members", "/cdn-cgi/l/email-protection#1f", *outside),
        "/hidden": page("/lost", X_Robots_Tag="noindex"),
        "/members": response(status=403),
    }
    other.routes = {"/999": response(status=999), "/fine": page()}
    crawld.crawl(site.url(), private_addresses="always")

    def listed(*words):
        return {path_of(link["url"]): link["reason"] for link in crawld.json("links", *words)}

    assert listed("broken") == {"/lost": "http_404"}
    assert "Not checked: 5 links (3 out_of_scope" in crawld.run("links", "broken").stderr
    assert listed("broken", "--external") == {"/lost": "http_404", "/404": "http_404"}
    assert listed("unchecked", "--external") == {"/private/1": "robots", "/members": "http_403", "/999": "http_999"}
    assert crawld.why(site.url("/private/unlinked"))["detail"] == "robots.txt says Disallow: /private"
