"""Logging in through a form."""

import gzip
import json
from urllib.parse import parse_qs

import pytest

from crawld.exceptions import UsageError
from tests.support.nights import article, codes, only, word
from tests.support.scripted import data, shell, texts
from tests.support.sites import in_turn, page, redirect, response, robots

PASSWORD = "s3cret 密码&x"
SIGN_OUT = "<a class=me href=/logout>Log out</a>{}"


class Portal:
    """Its sessions last for a number of requests."""

    def __init__(self, site, wall="/login?next=1", design=SIGN_OUT, requests=10**6, documents=20):
        self.site, self.wall, self.design, self.lifetime = site, wall, design, requests
        self.tries, self.left, self.closed = [], {}, set()
        self.action, self.encoding, self.refusal = "/session", "utf-8", None
        self.pages = {site.url(), *(site.url(f"/doc/{number}") for number in range(documents))}
        self.login = {"url": site.url("/login"), "fields": {"user": "bot", "password": PASSWORD}}
        site.routes |= {"/robots.txt": robots("User-agent: *\nDisallow: /login"), "/session": self.take}
        site.otherwise = self.serve

    def form(self):
        markup = f"""<title>Sign in</title><form action=/search><input name=q></form>
            <form method=post action={self.action}>
            <input type=hidden name=token value=令牌><input name=user><input type=password name=password>
            <input type=checkbox name=public><input type=submit name=go value=In></form>"""
        return response(markup.encode(self.encoding), kind=f"text/html; charset={self.encoding}", Set_Cookie="csrf=1")

    def take(self, request):
        sent = parse_qs(request.body.decode(), encoding=self.encoding)
        self.tries.append(sent)
        is_right = sent == {"token": ["令牌"], "user": ["bot"], "password": [PASSWORD], "go": ["In"]}
        if not (is_right and request.headers["cookie"] == "csrf=1" and request.headers["origin"] == self.site.origin):
            return self.refusal or self.form()
        self.left[f"sid={len(self.tries)}"] = self.lifetime
        return redirect("/", Set_Cookie=f"sid={len(self.tries)}; HttpOnly")

    def serve(self, request):
        path, session = request.target, request.headers.get("cookie", "").rpartition("; ")[2]
        if path.startswith("/login"):
            return self.form()
        self.left[session] = self.left.get(session, 0) - 1
        if self.left[session] < 0 or path in self.closed:
            return redirect(self.wall) if isinstance(self.wall, str) else self.wall or self.form()
        links = sorted(self.pages) if path == "/" else []
        return article(path, f"All about {word(len(path))}{path}", links, self.design)


WALLS = {"redirect": "/login?next=1", "form": None, "401": response(status=401), "403": response(status=403)}


@pytest.mark.each_store
@pytest.mark.parametrize("design", [SIGN_OUT, "{}"], ids=["with a logout link", "without"])
@pytest.mark.parametrize("wall", WALLS.values(), ids=WALLS)
def test_sessions_that_end_cost_no_page(crawld, site, wall, design):
    portal = Portal(site, wall, design, requests=10)
    summary = crawld.crawl(site.url(), login=portal.login, per_host=4)
    assert crawld.pages() == portal.pages and summary["warnings"] == [] and crawld.get("errors") == []
    assert 3 <= len(portal.tries) <= 4 and "/logout" not in site.targets
    assert crawld.recrawl(login=portal.login) == {}


def test_signed_in_keeps_a_strangers_view_from_replacing_a_members(crawld, site):
    portal = Portal(site, article("Welcome", "Members see more."), requests=10)
    summary = crawld.crawl(site.url(), login=portal.login | {"signed_in": "a.me"})
    assert summary["warnings"] == [] and len(texts(crawld)) == 21 and "Members" not in "".join(texts(crawld).values())


@pytest.mark.parametrize(("design", "most_logins"), [(SIGN_OUT, 1), ("{}", 3)])
def test_pages_that_are_closed_to_the_user_cost_few_logins(crawld, site, design, most_logins):
    portal = Portal(site, design=design)
    portal.closed = {f"/doc/{number}" for number in range(0, 20, 3)}
    summary = crawld.crawl(site.url(), login=portal.login)
    assert only(summary, "login_wall")["count"] == 7 and summary["pages"] == 14 and len(portal.tries) <= most_logins


REFUSALS = {
    "the form": None,
    "401": response(status=401),
    "words": page(text="Wrong user name or password."),
    "nothing": redirect("/login?failed"),
    "silence": page(text="Thank you."),
}


@pytest.mark.parametrize("refusal", REFUSALS.values(), ids=REFUSALS)
def test_a_refused_password_is_sent_once_until_the_user_acts(crawld, site, refusal, monkeypatch):
    portal = Portal(site, documents=3)
    portal.refusal, portal.login["fields"]["password"] = refusal, {"env": "PASSWORD"}
    monkeypatch.setenv("PASSWORD", PASSWORD)
    crawld.crawl(site.url(), login=portal.login)
    monkeypatch.setenv("PASSWORD", "wrong")
    portal.left.clear()
    for _ in range(3):
        assert codes(crawld.crawl(recrawl=True)) == ["login_refused"] and crawld.pages() == portal.pages
    assert len(portal.tries) == 2
    crawld.post("retry")
    assert codes(crawld.crawl()) == ["login_refused"] and len(portal.tries) == 3
    monkeypatch.setenv("PASSWORD", PASSWORD)
    assert crawld.crawl()["warnings"] == [] and set(crawld.outcomes().values()) == {"ok", "logout"}


def test_a_password_whose_fate_is_unknown_is_sent_three_times_a_run(crawld, site):
    portal = Portal(site, documents=1)
    site.routes["/session"] = in_turn(*[response(status=500)] * 4, portal.take)
    assert codes(crawld.crawl(site.url(), login=portal.login, retries=9)) == ["login_failed"]
    assert len(site.requests("/session")) == 3
    assert crawld.crawl(recrawl=True, login=portal.login)["warnings"] == [] and crawld.pages() == portal.pages


def test_a_form_is_sent_in_its_pages_charset(crawld, site):
    portal = Portal(site, documents=1)
    portal.encoding = "gbk"
    assert crawld.crawl(site.url(), login=portal.login)["pages"] == 2


@pytest.mark.parametrize("way", ["action", "307"])
def test_the_password_goes_to_no_other_origin_unless_that_is_named(crawld, site, new_site, way):
    portal, other = Portal(site), new_site()
    portal.action = other.url("/session") if way == "action" else "/session"
    site.routes["/session"] = redirect(other.url("/session"), 307)
    summary = crawld.crawl(site.url(), login=portal.login, private_addresses="always")
    assert "login.origin" in only(summary, "login_failed")["advice"] and other.connections == 0
    crawld.crawl(login=portal.login | {"origin": other.origin})
    assert b"s3cret" in other.requests("/session")[0].body


def test_a_form_that_does_not_fit_is_described_and_gets_no_password(crawld, site):
    portal = Portal(site)
    login = portal.login | {"fields": {"username": "bot", "password": PASSWORD}}
    advice = only(crawld.crawl(site.url(), login=login), "login_failed")["advice"]
    assert "Its own are token, user, password" in advice and portal.tries == []


def test_the_password_is_in_no_file_log_or_answer(crawld, site):
    portal = Portal(site, requests=10)
    fields = f'fields = {{ user = "bot", password = "{PASSWORD}" }}'
    job = f'seeds = ["{site.url()}"]\ndelay = 0\nassets = true\nwarc = "warc"\n'
    job += f'login = {{ url = "{site.url("/login")}", {fields} }}'
    (config := crawld.folder / "crawld.toml").write_text(f'log_level = "debug"\n[jobs.portal]\n{job}')
    said = [
        crawld.run("crawl").stderr,
        *(crawld.run(*words.split(), "--json").stdout for words in ("status", "runs", "check")),
    ]
    config.unlink()
    files = [path.read_bytes() for path in crawld.folder.rglob("*") if path.is_file()]
    files += [gzip.decompress(path.read_bytes()) for path in crawld.folder.rglob("*.gz")]
    assert crawld.pages() == portal.pages and "s3cret" not in "".join(said) and b"s3cret" not in b"".join(files)
    with pytest.raises(UsageError, match="give it again"):
        crawld.crawl(job="portal")


APP = """
const token = localStorage.token, show = (markup) => app.innerHTML = markup;
if (location.pathname == "/login") {
  show("<input id=user><input type=password><button>Sign in</button>");
  document.querySelector("button").onclick = async () => {
    const body = JSON.stringify([...document.querySelectorAll("input")].map(field => field.value));
    fetch("OTHER/track?" + encodeURIComponent(body)); fetch("OTHER/track", {method: "POST", body});
    const answer = await fetch("/token", {method: "POST", body});
    if (answer.ok) { localStorage.token = await answer.json(); location = "/" }
  }
} else fetch("/api" + location.pathname, {headers: {authorization: token}})
  .then(async answer => answer.ok ? show(await answer.json()) : location = "/login");
"""


@pytest.mark.slow
@pytest.mark.usefixtures("has_chromium")
def test_a_form_that_scripts_build_keeps_its_token_and_its_password(crawld, site, new_site):
    other, left = new_site(), {}

    def give_token(request):
        left[str(len(left))] = 5
        return data(str(len(left) - 1), 200 if json.loads(request.body) == ["bot", PASSWORD] else 401)

    def serve(request):
        token = request.headers.get("authorization")
        if not request.target.startswith("/api/"):
            return shell(APP.replace("OTHER", other.origin))
        if left.get(token, 0) <= 0:
            return data("", 401)
        left[token] -= 1
        return data(f"At {request.target}" + "".join(f"<a href=/doc/{number}></a>" for number in range(8)))

    site.routes, site.otherwise = {"/token": give_token, "/robots.txt": robots("")}, serve
    login = {"url": site.url("/login"), "fields": {"user": "bot", "password": PASSWORD}}
    summary = crawld.crawl(site.url(), render="auto", login=login, private_addresses="always")
    assert summary["warnings"] == [] and len(left) > 1 and other.connections == 0
    assert texts(crawld) == {path: f"At /api{path}" for path in ("/", *(f"/doc/{number}" for number in range(8)))}
    left.clear()
    login["fields"]["password"] = "wrong"
    assert codes(crawld.crawl(recrawl=True, login=login)) == ["login_refused"] and len(left) == 1


def test_a_job_that_has_no_page_yet_does_not_send_a_refused_password_again(crawld, site, monkeypatch):
    portal = Portal(site, documents=3)
    portal.login["fields"]["password"] = {"env": "PASSWORD"}
    monkeypatch.setenv("PASSWORD", "wrong")
    for _ in range(3):
        assert codes(crawld.crawl(site.url(), login=portal.login)) == ["login_refused"]
    assert len(portal.tries) == 1
    monkeypatch.setenv("PASSWORD", PASSWORD)
    assert crawld.crawl()["warnings"] == [] and crawld.pages() == portal.pages


def test_a_view_without_the_menu_is_a_page_and_costs_no_login(crawld, site):
    portal = Portal(site, documents=3)
    site.routes["/doc/1"] = article("For printing", "It has no menu.")
    portal.action, site.routes["/"] = (
        "/",
        lambda request: (portal.take if request.body else portal.serve)(request),
    )
    summary = crawld.crawl(site.url(), login=portal.login | {"signed_in": "a.me"})
    assert summary["warnings"] == [] and crawld.pages() == portal.pages and len(portal.tries) == 1


def test_a_single_sign_on_hands_the_user_on_by_a_form_that_sends_itself(crawld, site, new_site):
    sign_on, portal = Portal(new_site()), Portal(site, documents=3)
    portal.wall = sign_on.site.url("/login")
    relay = f"""<body onload="document.forms[0].submit()"><form method=post action={site.url("/acs")}>
        <input type=hidden name=SAMLResponse value="a+b=">
        <noscript><input type=submit value=Continue></noscript></form>"""
    sign_on.site.routes["/"] = response(relay)

    def take_ticket(request):
        portal.left["ticket=1"] = 100 * (parse_qs(request.body.decode()) == {"SAMLResponse": ["a+b="]})
        return redirect("/", Set_Cookie="ticket=1")

    site.routes["/acs"] = take_ticket
    summary = crawld.crawl(site.url(), login=sign_on.login | {"signed_in": ".me"}, private_addresses="always")
    assert (summary["warnings"], crawld.pages(), len(sign_on.tries)) == ([], portal.pages, 1)
