"""What pages embed: which of it is fetched, how often, and for how long it is kept."""

import pytest

from tests.support import offline
from tests.support.nights import codes, only
from tests.support.offline import IMAGE
from tests.support.sites import page, redirect, response, robots


def image(**headers):
    return response(IMAGE, kind="image/gif", **headers)


def css(source, **headers):
    return response(source, kind="text/css", **headers)


def showing(*sources, links=()):
    return page(*links, text="".join(f'<img src="{source}">' for source in sources))


def kept(crawld):
    """The paths of the assets that have a copy."""
    rows = crawld.rows("url", with_assets=True)
    return {"/" + row["url"].split("/", 3)[3] for row in rows if row["url"] not in crawld.pages()}


def test_every_kind_is_fetched_once_and_none_is_a_page(crawld, site):
    markup = """<link rel=stylesheet href=/a.css><link rel="shortcut icon" href=/icon><link rel=preconnect href=/no>
        <link rel=modulepreload href=/early.js><style>@import "/b.css"; p { background: url( /in-style ) }</style>
        <script type=module src=/app.js></script><script type=module>import "/inline.js"</script>
        <img src=/plain data-src=/lazy srcset="/a,b 1x, /wide 2x"><picture><source srcset=/source></picture>
        <video poster=/poster></video><p style="background: url('/in-attribute')"><img src=""><img src="data:,">
        <svg><use href="/sprite#star"/><use href="#own"/></svg><!-- <img src=/commented> -->"""
    site.otherwise = image()
    site.routes = {
        "/": page("/two", text=markup),
        "/two": page(text=markup, title="Two"),
        "/a.css": css("@import url(deep/c.css) print; /* url(/commented) */ a::after { content: 'url(/text)' }"),
        "/b.css": css('@namespace url(/name); b { background: image-set("/set" 1x) }'),
        "/deep/c.css": css("@font-face { src: url(f\\6f nt) format('woff') } @import '/a.css';"),
        "/app.js": response('import {a} from "./part.js"; import("/late.mjs"); import "react"', kind="text/javascript"),
    }
    summary = crawld.crawl(site.url(), assets=True, max_depth=1, max_pages=2, include=["two"])
    names = "a.css b.css deep/c.css deep/font icon early.js in-style app.js inline.js part.js late.mjs plain lazy a,b"
    expected = {f"/{name}" for name in f"{names} wide source poster in-attribute sprite set".split()}
    assert sorted(site.targets) == sorted({"/", "/two", *expected}) and kept(crawld) == expected
    assert (summary["ok"], summary["assets"], summary["warnings"]) == (2, {"ok": len(expected)}, [])
    assert len(crawld.get("changes")) == len(crawld.outcomes()) == 2 and crawld.problems() == []


def test_other_hosts_are_under_the_rules_and_do_not_widen_the_scope(crawld, site, new_site):
    cdn, private = new_site(), new_site()
    cdn.otherwise = image()
    cdn.routes = {
        "/robots.txt": robots("User-agent: *\nDisallow: /no"),
        "/frame": showing("/in-frame", links=["/page"]),
    }
    sources = [cdn.url("/logo"), cdn.url("/no"), cdn.url("/ad"), private.url("/logo")]
    site.routes["/"] = response(
        f"<iframe src={cdn.url('/frame')}></iframe>" + "".join(f"<img src={s}>" for s in sources)
    )
    allowed = [site.address, cdn.address]
    summary = crawld.crawl(site.url(), assets=True, private_addresses=allowed, exclude=["/ad"], auth={"token": "key"})
    assert sorted(cdn.targets) == ["/frame", "/in-frame", "/logo"] and not private.log
    assert not [request for request in cdn.log if "key" in str(request.headers)]
    assert set(only(summary, "assets")["examples"]) == {cdn.url("/no"), private.url("/logo")}
    assert crawld.pages() == {site.url()}


def test_assets_follow_their_page_and_outlast_max_pages(crawld, site):
    site.otherwise = image()
    site.routes = {f"/{n}": showing(f"/{n}.gif", f"/{n}b.gif", links=[f"/{m}" for m in range(9)]) for n in range(9)}
    summary = crawld.crawl(site.url("/0"), assets=True, max_pages=3, per_host=1)
    assert site.targets[:3] == ["/0", "/0.gif", "/0b.gif"]
    assert (len(crawld.pages()), len(kept(crawld)), summary["last_run"]["state"]) == (3, 6, "max_pages")


@pytest.mark.parametrize("first", ["link", "embed"])
def test_what_is_linked_and_embedded_is_a_page_if_it_may_be(crawld, site, first):
    wanted = ["/photo", "/other.png"]
    pages = (
        [page("/next", *wanted), showing(*wanted)]
        if first == "link"
        else [showing(*wanted, links=["/next"]), page(*wanted)]
    )
    site.routes = {"/": pages[0], "/next": pages[1], "/photo": image(), "/other.png": response("x", kind="image/png")}
    for _ in range(2):
        crawld.crawl(site.url(), recrawl=True, assets=True, content_types=["text/html", "image/gif"])
        assert crawld.pages() == set(map(site.url, ["/", "/next", "/photo"])) and kept(crawld) == {"/other.png"}
    assert len(crawld.get("changes", since=0)) == 3 and crawld.problems() == []


@pytest.mark.each_store
def test_a_recrawl_revalidates_and_prunes(crawld, site):
    def conditional(reply):
        return lambda request: response(status=304) if "if-none-match" in map(str.lower, request.headers) else reply

    site.otherwise = conditional(image(ETag='"1"'))
    site.routes = {
        "/": page(text="<link rel=stylesheet href=/1.css><img src=/logo><img src=/moved>"),
        "/moved": redirect("/there"),
    }
    site.routes |= {f"/{n}.css": conditional(css(f"a {{ background: url(/{n}.gif) }}", ETag='"1"')) for n in (1, 2)}
    crawld.crawl(site.url(), assets=True)
    assert crawld.recrawl() == {} and kept(crawld) == {"/1.css", "/1.gif", "/logo", "/there"}
    assert "if-none-match" in map(str.lower, site.requests("/1.gif")[1].headers)

    site.routes["/"] = page(text="<link rel=stylesheet href=/2.css><img src=/logo><img src=/moved>")
    assert crawld.recrawl() == {} and kept(crawld) == {"/2.css", "/2.gif", "/logo", "/there"}
    assert crawld.why(site.url("/1.gif"))["reason"] == "unused" and "2.css" in crawld.rows("html")[0]["html"]
    crawld.recrawl(assets=False)
    assert kept(crawld) == set() and crawld.problems() == []


@pytest.mark.parametrize(
    "night",
    [response(status=404), response(status=500), page(title="Back soon"), redirect("/down")],
    ids=["404", "500", "page", "302"],
)
@pytest.mark.parametrize("pages_too", [True, False])
def test_a_bad_night_costs_no_asset(crawld, site, night, pages_too):
    markup = "<link rel=stylesheet href=/a.css><img src=/logo>"
    pages = {f"/{n}": page(*range(12), text=f"Page {'abcdefghijkl'[n] * 9} {markup}", title=str(n)) for n in range(12)}
    site.routes = pages | {"/a.css": css("a { background: url(/back) }"), "/logo": image(), "/back": image()}
    crawld.crawl(site.url("/0"), assets=True, retries=0, backoff=0.001, offline=True, output=str(crawld.folder / "out"))
    before = offline.contents(crawld.folder / "out")
    site.routes = {"/robots.txt": robots(""), "/down": page(title="Down")} | ({} if pages_too else pages)
    site.otherwise = night
    summary = crawld.crawl(recrawl=True, retries=0, backoff=0.001)
    assert (
        codes(summary) and offline.contents(crawld.folder / "out").items() >= before.items() and crawld.problems() == []
    )


def test_an_asset_that_moves_leaves_no_old_copy(crawld, site):
    site.routes = {"/": showing("/logo"), "/logo": image(), "/new": image()}
    crawld.crawl(site.url(), offline=True, output=str(crawld.folder / "out"))
    site.routes["/logo"] = redirect("/new")
    assert crawld.recrawl() == {} and kept(crawld) == {"/new"}
    assert offline.links(crawld.folder / "out", site.url()) == [site.url("/new")]


def test_endless_imports_end(crawld, site):
    site.routes["/"] = page(text="<link rel=stylesheet href=/0><img src=/loop>")
    site.routes["/loop"] = redirect("/loop")
    site.otherwise = lambda request: css(f"@import '{request.target}0';")
    assert only(crawld.crawl(site.url(), assets=True), "assets")["count"] == 2
    assert len(kept(crawld)) == 12


def test_thousands_of_hashed_names_are_no_trap(crawld, site):
    names = {f"/static/{number * 7919:032x}.gif?v={number}" for number in range(2500)}
    site.routes["/"], site.otherwise = showing(*names), image()
    assert crawld.crawl(site.url(), assets=True, trap_budget=5)["assets"] == {"ok": len(names)}


def test_turning_assets_on_completes_a_finished_crawl(crawld, site):
    site.routes = {"/": showing("/logo"), "/logo": image()}
    crawld.crawl(site.url())
    assert site.targets == ["/"]
    crawld.crawl(assets=True)
    assert kept(crawld) == {"/logo"} and len(crawld.get("changes", since=0)) == 1


def test_links_broken_finds_assets_anchors_and_chains(crawld, site):
    links = ["/b#here", "/b#%E4%B8%AD", "/b#old", "/b#top", "/b#/route", "#own", "#lost", "/to-b#nowhere", "/one"]
    site.routes = {
        "/": page(*links, text="<i id=own></i><link rel=stylesheet href=/a.css><script src=/no.js></script>"),
        "/b": response("<p id=here>B<a name=中></a>", kind="text/html; charset=utf-8"),
        "/a.css": css("a { background: url(/no.gif) }"),
        "/to-b": redirect("/b"),
        "/one": redirect("/two", 301),
        "/two": redirect("/three"),
    }
    crawld.crawl(site.url())
    assert "2 no_assets" in crawld.run("links", "broken").stderr
    crawld.crawl(assets=True)
    broken = {link["url"].removeprefix(site.origin): link for link in crawld.json("links", "broken")}
    assert broken.keys() == {"/no.js", "/no.gif", "/one", "/b#old", "/#lost", "/to-b#nowhere"}
    assert broken["/no.gif"]["referrers"] == [site.url("/a.css")]
    hops = [(site.url("/one"), 301), (site.url("/two"), 302), (site.url("/three"), 404)]
    assert [(hop["url"], hop["status"]) for hop in broken["/one"]["chain"]] == hops
    assert f"302 to {site.url('/three')}" in crawld.run("links", "broken").stdout


def test_a_night_without_requests_confirms_no_asset_and_takes_no_credit_for_attempts(crawld, site):
    good = {"/": response('<img src="/a.png">'), "/a.png": response("png", kind="image/png")}
    site.routes = dict(good)
    crawld.crawl(site.url(), assets=True)
    site.routes = dict.fromkeys(("/robots.txt", *good), response(status=503))
    for _ in range(2):
        assert crawld.crawl(recrawl=True)["assets"] == {"stale": 1}
        for known in map(crawld.why, map(site.url, good)):
            assert known["stale"] and [(each["run"], each["status"]) for each in known["attempts"]] == [(1, 200)]
    site.routes = good
    crawld.post("retry", job="default")
    assert crawld.crawl()["assets"] == {"ok": 1}
    known = crawld.why(site.url("/a.png"))
    assert not known["stale"] and [each["run"] for each in known["attempts"]] == [4]
