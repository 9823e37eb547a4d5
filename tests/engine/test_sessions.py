"""Portals: logging out, login walls, and logging in again."""

from urllib.parse import quote

import pytest

from crawld.rules import sessions
from tests.support.nights import article, codes, only, word
from tests.support.sites import page, redirect, response, robots

FORM = response("<title>Sign in</title><form><input name=u><input type=password></form>")


class Portal:
    """Sixty documents behind a cookie."""

    def __init__(self, site, folder, wall, logout='<a href="/accounts/logout/">Bye</a>'):
        self.site, self.wall, self.logout = site, wall, logout
        self.cookies, self.logins, self.session, self.requests_left = folder / "cookies.txt", 0, None, 10**6
        self.documents = {site.url(f"/doc/{number}") for number in range(60)}
        site.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /hidden/")
        site.otherwise = self.serve
        self.log_in()

    def log_in(self, requests=10**6):
        self.logins += 1
        self.session, self.requests_left = f"sid={self.logins}", requests
        self.cookies.write_text(f"{self.site.address}\tFALSE\t/\tFALSE\t0\tsid\t{self.logins}\n")

    def serve(self, request):
        path = request.target
        if path.startswith("/login"):
            return FORM
        if path.startswith("/gate"):
            return redirect(f"/login{path.removeprefix('/gate')}")
        self.requests_left -= 1
        if request.headers.get("cookie") != self.session or self.requests_left < 0:
            return redirect(self.wall.format(quote(path))) if self.wall else FORM
        if path.startswith("/doc/"):
            return article(word(path[5:]), word(path[5:]), design=self.logout + "{}")
        if path != "/":
            self.session = None
            return redirect("/login")
        return article("Portal", "Welcome", sorted(self.documents), design=self.logout + "{}")


WALLS = ["/login?next={}", "/login", "/gate?next={}", "/hidden/login?next={}", "http://127.0.0.250:9/sso?goto={}", None]


@pytest.mark.parametrize("wall", WALLS)
def test_after_logging_in_again_retry_fetches_the_documents(crawld, site, wall):
    portal = Portal(site, crawld.folder, wall)
    portal.log_in(requests=19)
    summary = crawld.crawl(site.url(), cookies=str(portal.cookies), per_host=1)
    assert summary["pages"] == 19 and only(summary, "login_wall")["count"] == 42
    errors = crawld.get("errors")
    assert {error["reason"] for error in errors} == {"login_wall"}
    assert {error["url"] for error in errors} == portal.documents - crawld.pages()
    assert len([target for target in site.targets if target.startswith("/doc")]) < 18 + 20  # the pile stopped it

    portal.log_in()
    assert crawld.post("retry") == {"queued": {"default": 42}}
    assert crawld.crawl()["warnings"] == [] and crawld.pages() == portal.documents | {site.url()}


@pytest.mark.parametrize("wall", WALLS)
def test_a_night_without_a_session_changes_nothing(crawld, site, wall):
    portal = Portal(site, crawld.folder, wall)
    crawld.crawl(site.url(), cookies=str(portal.cookies))
    portal.session = None
    summary = crawld.crawl(recrawl=True)
    assert "login_wall" in codes(summary) and summary["stale"] == 61 and summary["last_run"]["requests"] < 40
    portal.log_in()
    assert crawld.get("changes") == [] and crawld.recrawl() == {} and crawld.get("runs")[-1]["warnings"] == []


@pytest.mark.parametrize(
    "link",
    ['<a href="/accounts/logout/">x</a>', '<a href="/?do=logout&sectok=1">x</a>', '<a href="/bye">安全退出</a>'],
    ids=range(3),
)
def test_a_link_that_logs_out_is_not_followed(crawld, site, link):
    portal = Portal(site, crawld.folder, "/login", link)
    for summary in (crawld.crawl(site.url(), cookies=str(portal.cookies)), crawld.crawl(recrawl=True)):
        assert (summary["ok"], summary["skips"], summary["warnings"]) == (61, {"logout": 1}, [])


def test_without_credentials_it_is_a_link_like_any_other(crawld, site):
    site.routes = {"/": page("/logout"), "/logout": page()}
    assert crawld.crawl(site.url())["ok"] == 2


@pytest.mark.parametrize(
    ("target", "logs_out"),
    [
        *(
            (target, True)
            for target in [
                *("/logout", "/users/sign_out", "/Account/LogOff", "/logout.php?x=1", "/wp-login.php?action=logout"),
                *("/index.php?title=Special%3AUserLogout", "/member.php?mod=logging&action=logout", "/doLogout.action"),
            ]
        ),
        *(
            (target, False)
            for target in ["/blog/how-to-log-out", "/catalogout", "/logouts-by-day", "/sign-off-process"]
        ),
    ],
)
def test_which_urls_log_out(target, logs_out):
    assert sessions.logs_out(f"http://a.test{target}") == logs_out


def test_a_wikis_log_in_link_is_no_wall(crawld, site):
    def wiki(request):
        if "Login" in request.target:
            return FORM
        return page(*range(25), f"/w?title=Login&returnto={request.target}", "/account", text=request.target)

    site.routes = {"/account": redirect("/w?title=Login&returnto=account"), "/robots.txt": response(status=404)}
    site.otherwise = wiki
    summary = crawld.crawl(site.url())
    assert (summary["suspect"], summary["warnings"], summary["hints"]) == (0, [], [])


def test_a_few_pages_for_members_are_a_hint_and_stop_nothing(crawld, site):
    site.routes = {
        "/": page("/members", *range(20)),
        "/members": redirect("/login?next=/members"),
        "/login?next=/members": FORM,
    }
    site.otherwise = page()
    summary = crawld.crawl(site.url())
    assert (summary["ok"], codes(summary), only(summary, "login_wall")["examples"]) == (21, [], [site.url("/members")])


def test_a_section_that_the_user_may_not_see_does_not_stop_the_origin(crawld, site):
    site.routes = {
        "/": page(*(f"/admin/{n}" for n in range(9)), *(f"/doc/{n}" for n in range(20)), "/admin/x", "/admin/y")
    }
    site.otherwise = lambda r: FORM if "login" in r.target else redirect("/login") if "admin" in r.target else page()
    assert crawld.crawl(site.url(), auth={"token": "t"}, per_host=1)["ok"] == 21
