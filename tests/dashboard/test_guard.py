"""What the dashboard refuses, through plain HTTP."""

import json
import os
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from crawld.dashboard.guard import is_our_host
from tests.support.running import wait_for
from tests.support.screens import call, serve
from tests.support.sites import page

pytestmark = pytest.mark.slow


@pytest.fixture
def link(crawld):
    return serve(crawld)[1]


def test_a_configs_job_shows_its_settings_without_secrets_and_where_to_edit_them(crawld, site):
    (crawld.folder / "crawld.toml").write_text(f'[jobs.docs]\nseeds = ["{site.url()}"]\nauth = {{ token = "sesame" }}')
    link = serve(crawld)[1]
    bearer = {"Authorization": f"Bearer {link.partition('token=')[2]}"}
    said = call(link, "GET", "/ui/settings?job=docs", **bearer).text
    assert str(crawld.folder / "crawld.toml") in said and site.url() in said and "sesame" not in said
    crawld.run("add", site.url(), "--job=own")
    for settings in (
        {"on_finish": ["id"]},
        {"processor": "os:system"},
        {"notify": {"env": "HOME"}},
        {"login.url": "x"},
    ):
        assert call(link, "POST", "/set", json.dumps({"job": "own", "settings": settings}), **bearer).status == 409


def test_the_guard(crawld, link):
    token, own = link.partition("token=")[2], link.partition("/?")[0]
    bearer = {"Authorization": f"Bearer {token}"}
    assert call(link, "GET", "/healthz").status == 200
    for target in (
        "/",
        "/status",
        "/metrics",
        "/export",
        "/ui/pages",
        "/ui/static/style.css",
        "/nope",
        "/?token=wrong",
    ):
        assert call(link, "GET", target).status == 401
    assert call(link, "POST", "/stop").status == 401

    cookie = call(link, "GET", f"/?token={token}").headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    cookie = {"Cookie": cookie.partition(";")[0]}
    assert "default-src 'none'" in call(link, "GET", "/", **cookie).headers["Content-Security-Policy"]
    for foreign in (
        {"Host": "evil.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert call(link, "POST", "/pause", **bearer, **foreign).status == 403
        assert call(link, "GET", "/status", **cookie, **foreign).status == 403
    assert call(link, "POST", "/pause", **cookie).status == 403
    assert not json.loads(call(link, "GET", "/status", **bearer).text)["paused"]
    assert call(link, "POST", "/pause", **cookie, Origin=own).status == 200

    added = json.loads(call(link, "POST", "/add", '{"urls": ["file:///etc/passwd", "/etc/passwd"]}', **bearer).text)
    assert (added["added"], len(added["bad"])) == (0, 2)
    assert call(link, "POST", "/add", '{"urls": [], "seed_file": "/etc/passwd"}', **bearer).status == 400
    assert token not in crawld.log + call(link, "GET", "/status", **bearer).text


AS_NOBODY = """
import os, sys, http.client, encodings.idna
os.setuid(65534)
connection = http.client.HTTPConnection(sys.argv[1])
connection.request("GET", "/status", headers={"Cookie": sys.argv[2]})
print(connection.getresponse().status)
"""


def test_the_cookie_is_of_no_use_to_another_server_that_gets_it(link):
    address, token = urlsplit(link).netloc, link.partition("token=")[2]
    cookie = call(link, "GET", f"/?token={token}").headers["Set-Cookie"].partition(";")[0]
    name, _, session = cookie.partition("=")
    assert token not in session and call(link, "GET", "/status", Cookie=cookie).status == 200
    assert call(link, "GET", "/status", Authorization=f"Bearer {session}").status == 401
    assert call(link, "GET", f"/?token={session}").status == 401
    for other in (f"{name}={token}", f"{name}=9{session}"):
        assert call(link, "GET", "/status", Cookie=other).status == 401
    assert call(link, "GET", "/status", Cookie=cookie, Host=address.replace("127.0.0.1", "localhost")).status == 401
    if os.geteuid() == 0:
        assert subprocess.check_output([sys.executable, "-c", AS_NOBODY, address, cookie]) == b"401\n"


@pytest.mark.each_store
def test_the_export_downloads(crawld, link, site):
    site.routes["/"] = page(title="=1+1")
    crawld.run("add", site.url())
    wait_for(crawld.pages)
    response = call(
        link, "GET", "/export?format=csv&fields=title", Authorization=f"Bearer {link.partition('token=')[2]}"
    )
    assert (response.text, response.headers["Crawld-Seq"]) == ("\ufefftitle\r\n'=1+1\r\n", "1")
    assert response.headers["Content-Disposition"].startswith("attachment")


@pytest.mark.parametrize(
    ("header", "bound", "is_ours"),
    [
        ("localhost:9000", "127.0.0.1", True),
        ("[::1]:8421", "::1", True),
        ("127.0.0.2", "127.0.0.1", False),
        ("127.0.0.2:8421", "0.0.0.0", True),
        ("rebound.test", "0.0.0.0", False),
        ("[", "0.0.0.0", False),
    ],
)
def test_which_hosts_are_ours(header, bound, is_ours):
    assert is_our_host(header, bound, bound) == is_ours


def test_it_is_off_by_default(crawld):
    crawld.start("serve", "--state=crawld-state")
    wait_for(lambda: "serving" in crawld.log)
    assert "serves no dashboard" in crawld.run("dashboard", status=1).stderr
