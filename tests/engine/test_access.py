"""Getting in, staying out, and telling a wall from a page."""

import base64

import pytest

from tests.support.proxies import HttpProxy, SocksProxy
from tests.support.sites import in_turn, page, redirect, response

BASIC = "Basic " + base64.b64encode(b"bot:hunter2").decode()
CHALLENGE = "<title>Just a moment...</title><script>window._cf_chl_opt={}</script>Enable JavaScript to continue"
LOGIN = "<title>Sign in</title><form><input name=u><input type=password></form>"


def test_credentials_go_to_the_seeds_origins_only_and_appear_nowhere(crawld, site, new_site):
    other_port, other_host = new_site(site.address), new_site()
    site.routes = {"/": page("/away", other_host.url(), Set_Cookie="sid=hunter2"), "/away": redirect(other_port.url())}
    site.routes["/seed"] = redirect(other_host.url("/moved"))
    other_port.otherwise = other_host.otherwise = page()
    (crawld.folder / "cookies.txt").write_text(
        "".join(f"{each.address}\tFALSE\t/\tFALSE\t0\tlogin\thunter2\n" for each in (site, other_host))
    )
    (crawld.folder / "crawld.toml").write_text(f"""
        log_level = "debug"
        [jobs.j]
        seeds = ["{site.url()}", "{site.url("/seed")}"]
        delay = 0
        private_addresses = "always"
        auth = {{ user = "bot", password = {{ env = "PASSWORD" }} }}
        headers = {{ X-Key = "hunter2", Accept-Language = "zh" }}
        cookies = "cookies.txt"
    """)
    said = crawld.run("crawl", env={"PASSWORD": "hunter2"}).stderr

    for request in site.log:
        assert (request.headers["authorization"], request.headers["x-key"]) == (BASIC, "hunter2")
        assert "login=hunter2" in request.headers["cookie"]
    assert other_port.targets and other_host.targets
    for request in other_port.log + other_host.log:
        assert not request.headers.keys() & {"authorization", "x-key"} and "login" not in request.headers.get(
            "cookie", ""
        )
        assert request.headers["accept-language"] == "zh"
    for command in (["export", "--all"], ["status"], ["why", site.url()], ["show", site.url()], ["errors"]):
        said += crawld.run(*command, "--json").stdout
    assert "hunter2" not in said and BASIC[6:] not in said


def test_a_bearer_token_and_a_login_in_the_seed(crawld, site):
    site.otherwise = page()
    crawld.crawl(site.url("/a"), job="bearer", auth={"token": "t0k"})
    crawld.crawl(f"http://bot:hunter2@{site.address}:{site.port}/b", job="basic")
    assert [request.headers["authorization"] for request in site.requests()] == ["Bearer t0k", BASIC]
    assert crawld.pages() == {site.url("/a"), site.url("/b")}


def test_cookies_survive_a_restart_and_stay_with_their_site_and_job(crawld, site, new_site):
    other = new_site()
    site.routes["/"] = page("/next", Set_Cookie=["a=1", "b=2; Path=/elsewhere"])
    other.routes["/"] = page("/next")
    crawld.crawl(site.url(), other.url(), max_depth=0)
    crawld.crawl(max_depth=1)
    crawld.crawl(site.url("/next"), job="another")
    assert [request.headers.get("cookie") for request in site.requests("/next")] == ["a=1", None]
    assert "cookie" not in other.requests("/next")[0].headers


def test_an_untrusted_certificate_is_named_and_a_private_ca_fixes_it(crawld, secure_site):
    expected = secure_site.tree(6)
    assert crawld.crawl(secure_site.url())["failures"] == {"certificate": 1}
    crawld.crawl(ca_file=secure_site.ca_file)
    assert crawld.pages() == expected


@pytest.mark.parametrize("scheme", ["http", "socks5", "socks5h"])
def test_proxies(crawld, site, secure_site, scheme, transport):
    proxy = HttpProxy(BASIC) if scheme == "http" else SocksProxy("bot", "hunter2")
    expected = site.tree(4) | secure_site.tree(4)
    settings = {"ca_file": secure_site.ca_file, "retries": 0}
    try:
        result = crawld.crawl(
            site.url(), secure_site.url(), proxy=f"{scheme}://bot:no@127.0.0.1:{proxy.port}", **settings
        )
        assert (result["ended"], result["queued"], site.log, secure_site.log) == ("network", 2, [], [])
        assert "login" in result["network_fault"]
        crawld.crawl(proxy=f"{scheme}://bot:hunter2@127.0.0.1:{proxy.port}")
    finally:
        proxy.stop()
    assert crawld.pages() == expected
    assert not any("proxy-authorization" in request.headers for request in site.log + secure_site.log)
    result = crawld.crawl(recrawl=True)
    assert result["ended"] == "network" and "hunter2" not in repr(result)


def test_a_page_cannot_steer_the_crawl_to_another_private_host(crawld, site, new_site):
    inside = new_site()
    inside.otherwise = page()
    site.routes = {
        "/": page(inside.url("/by-link")),
        "/seed": redirect(inside.url("/by-redirect")),
    }
    other = new_site()
    other.routes["/robots.txt"] = redirect(inside.url("/by-robots"))
    crawld.crawl(site.url(), site.url("/seed"), other.url("/other"), scope="any")
    outcomes = crawld.outcomes()
    assert (outcomes["/by-link"], outcomes["/by-redirect"], inside.connections) == ("private_address",) * 2 + (0,)
    crawld.crawl(private_addresses=["127.0.0.0/8"])
    assert crawld.pages() == {site.url(), inside.url("/by-link"), inside.url("/by-redirect")}


def test_never_keeps_even_the_seeds_out(crawld, site):
    assert crawld.crawl(site.url(), private_addresses="never")["skips"] == {"private_address": 1}
    assert site.connections == 0


def test_false_successes_are_suspect_and_short_pages_are_fine(crawld, site):
    site.routes = {
        "/members": response(LOGIN),
        "/login": response(LOGIN),
        "/login?next=/x": response(LOGIN),
        "/short": response("<p>Back at noon.</p>"),
        "/tiny": response("ok"),
        "/custom": page(text="系统维护中"),
        "/article": page(title="Just a moment...", text="How _cf_chl_opt works. " * 60),
        "/challenge": response(CHALLENGE),
    }
    result = crawld.crawl(*map(site.url, site.routes), min_bytes=10, suspect_patterns=["维护"])
    assert crawld.outcomes() == {
        **dict.fromkeys(["/login", "/short", "/article"], "ok"),
        **dict.fromkeys(["/members", "/login?next=/x"], "login_wall"),
        "/tiny": "too_small",
        "/custom": "pattern",
        "/challenge": "challenge",
    }
    assert (result["ok"], result["suspect"]) == (3, 5)
    assert crawld.run("show", site.url("/challenge")).stdout == CHALLENGE


@pytest.mark.parametrize("status", [200, 403])
def test_a_challenge_rests_the_host_and_is_tried_again(crawld, site, status):
    site.routes["/"] = in_turn(response(CHALLENGE, status), page())
    assert crawld.crawl(site.url(), backoff=0.5)["ok"] == 1
    first, second = site.requests()
    assert second.start - first.start >= 0.5


def test_a_suspect_never_replaces_a_good_copy(crawld, site):
    site.routes["/"] = in_turn(page(title="Real"), response(CHALLENGE))
    crawld.crawl(site.url())
    assert crawld.recrawl() == {}
    assert crawld.rows("title", "stale", "reason") == [{"title": "Real", "stale": True, "reason": "challenge"}]
    assert crawld.run("show", site.url(), "--suspect").stdout == CHALLENGE
