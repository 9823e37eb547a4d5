"""Credentials go to their origins alone, and no secret reaches a file that outlives the crawl."""

import base64
import gzip
import json
import os
import ssl
import stat
import zipfile

import pytest
import trustme

from crawld.engine.commands import ChangeSettings
from crawld.outputs import lookup
from tests.support.nights import article, codes, fill, only
from tests.support.scripted import data, shell
from tests.support.sites import page, redirect, response

KEYS = {"auth": {"token": "t0ps3cret-token"}, "headers": {"X-Api-Key": "t0ps3cret-key"}}
IN_TOML = 'auth = { token = "t0ps3cret-token" }\nheaders = { X-Api-Key = "t0ps3cret-key" }\n'


def got_a_secret(site):
    return any("t0ps3cret" in value for request in site.log for value in request.headers.values())


def configure(crawld, text):
    crawld.config_path = crawld.folder / "crawld.toml"
    crawld.config_path.write_text(text)


def files_with(folder, secret):
    return [path for path in folder.rglob("*") if path.is_file() and secret in path.read_bytes()]


@pytest.mark.each_store
@pytest.mark.parametrize("made_by", ["config", "crawl", "seed_file"])
def test_a_url_that_is_added_gets_no_credentials(crawld, site, new_site, made_by):
    other, other_port = new_site(), new_site(site.address)
    site.routes["/"] = page(other_port.url(), Set_Cookie="session=t0ps3cret-cookie")
    (crawld.folder / "list.txt").write_text(f"{site.url()}\n{site.url('/2')}")
    if made_by == "crawl":
        crawld.crawl(site.url(), **KEYS)
    else:
        seeds = f'seeds = ["{site.url()}"]' if made_by == "config" else 'seed_file = "list.txt"'
        configure(crawld, f"[jobs.default]\n{seeds}\n{IN_TOML}")
        crawld.crawl()
    crawld.post("add", urls=[other.url(), other_port.url("/added")])
    crawld.crawl()
    crawld.recrawl()
    sent = site.requests("/")[-1].headers
    assert (sent["authorization"], sent["x-api-key"]) == ("Bearer t0ps3cret-token", "t0ps3cret-key") and sent["cookie"]
    assert other.targets and other_port.targets and not got_a_secret(other) and not got_a_secret(other_port)
    assert "credential_origins" not in json.dumps(crawld.get("runs")[0]["warnings"])


def test_credential_origins_names_who_gets_them(crawld, site, new_site):
    other = new_site()
    site.otherwise = response(status=401)
    summary = crawld.crawl(site.url(), other.url(), credential_origins=[other.origin], **KEYS)
    assert got_a_secret(other) and not got_a_secret(site)
    assert f"{site.origin} is not among the job's credential_origins" in only(summary, "seed_failed")["advice"]


def test_a_list_of_several_sites_gives_none_of_them_the_credentials(crawld, site, new_site):
    other = new_site()
    fill(site, 1), fill(other, 1)
    (crawld.folder / "list.txt").write_text(f"{site.url()}\n{other.url()}")
    summary = crawld.crawl(seed_file=crawld.folder / "list.txt", **KEYS)
    assert codes(summary) == ["credentials_unused"] and not got_a_secret(site) and not got_a_secret(other)


def test_who_may_only_steer_cannot_send_the_defaults_credentials_anywhere(crawld, site, new_site):
    other = new_site()
    configure(crawld, f"[defaults]\n{IN_TOML}")
    crawld.post("add", job="added", urls=[other.url()])
    crawld.crawl(site.url(), job="own")
    with crawld.opened() as state:
        state.committer.carry_out(ChangeSettings("own", {"seeds": [other.url("/own")]}))
        state.committer.carry_out(ChangeSettings("new", {"seeds": [other.url("/new")]}, is_new=True))
    for job in ("added", "own", "new"):
        crawld.crawl(job=job)
    assert got_a_secret(site) and len(other.targets) >= 3 and not got_a_secret(other)


def test_the_owner_may_give_credentials_to_a_job_that_was_added(crawld, site):
    crawld.post("add", job="blog", urls=[site.url()])
    crawld.post("set", job="blog", settings=KEYS)
    crawld.crawl(job="blog")
    assert got_a_secret(site)


@pytest.mark.parametrize(
    "link",
    [
        """<a href="/delete/1" onclick="return confirm('Sure?')">x</a>""",
        '<a href="/delete/1" data-confirm="Sure?">x</a>',
        '<a href="/delete/1#list" data-confirm="Sure?">x</a>',
        '<a href="/delete/1" data-turbo-method="delete">x</a>',
        '<a href="/delete/1" class="btn js-confirm">x</a>',
        """<td onclick="return confirm('确定删除？')"><a href="/delete/1">x</a></td>""",
        """<a href="/delete/1"><img onclick="return confirm('Sure?')"></a>""",
    ],
)
def test_with_credentials_a_link_that_asks_before_it_acts_is_not_followed(crawld, site, link):
    site.routes = {"/": response(f"<meta charset=utf-8><table><tr>{link}</table><a href=/view/1>view</a>", ETag='"1"')}
    crawld.crawl(site.url(), **KEYS)
    crawld.recrawl()
    assert set(site.targets) == {"/", "/view/1"} and crawld.outcomes()["/delete/1"] == "asks_first"


def test_no_session_secret_reaches_an_archive(crawld, site, has_chromium):
    refresh, access, header = "t0ps3cret-refresh-1", "t0ps3cret-access-2", "t0ps3cret-header-3"
    form = "<form><input name=user><input name=password type=password><button>Log in</button></form>"
    logging_in = f"""app.innerHTML = '{form}'; app.firstChild.onsubmit = event => {{ event.preventDefault();
        fetch("/session", {{method: "POST", body: "x"}}).then(r => r.json()).then(said => {{
        localStorage.r = said.r; app.innerHTML = "<a id=out>Welcome</a>" }}) }}"""
    showing = """fetch("/trade?r=" + localStorage.r, {method: "POST", body: localStorage.r}).then(r => r.json())
        .then(said => fetch("/data?a=" + said.a, {headers: {Authorization: "Bearer " + said.a}})).then(r => r.json())
        .then(said => app.innerHTML = "<a id=out>" + said + "</a>")"""
    site.routes = {
        "/login": shell(logging_in),
        "/session": data({"r": refresh}),
        "/": shell(showing, X_Auth_Token=header),
        f"/trade?r={refresh}": data({"a": access, "next_refresh_token": "t0ps3cret-next"}),
        f"/data?a={access}": data("For members", X_Auth_Token=header),
    }
    login = {"url": site.url("/login"), "fields": {"user": "bot", "password": "t0ps3cret-pw"}, "signed_in": "#out"}
    crawld.crawl(site.url(), login=login, render="auto", assets=True, warc=str(crawld.folder / "warc"))
    assert crawld.rows("text") == [{"text": "For members"}]
    crawld.run("export", "-o", "site.wacz")
    with zipfile.ZipFile(crawld.folder / "site.wacz") as wacz:
        members = [wacz.read(name) for name in wacz.namelist()]
    for compressed in [*members, *(path.read_bytes() for path in crawld.folder.glob("warc/*.gz"))]:
        assert b"t0ps3cret" not in (gzip.decompress(compressed) if compressed.startswith(b"\x1f\x8b") else compressed)
    assert any("/data?a=redacted" in url for url in crawld.archived("warc"))


def test_hsts_keeps_every_request_to_its_host_off_plain_http(crawld, new_site, names, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("shop.test").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    secure, plain = new_site("127.0.0.1", context), new_site("127.0.0.1")
    names["shop.test"], origin = "127.0.0.1", f"https://shop.test:{secure.port}"
    links = (f"http://shop.test:{secure.port}/cart", f"http://shop.test:{plain.port}/")
    secure.routes["/"] = page(*links, Set_Cookie="session=1", Strict_Transport_Security="max-age=31536000")
    secure.routes["/cart"] = page()
    crawld.crawl(origin, ca_file=str(tmp_path / "ca.pem"), retries=0)
    assert "/" not in plain.targets  # all that it gets is the start of a TLS handshake
    assert secure.requests("/cart")[0].headers["cookie"] == "session=1"
    assert crawld.pages() == {f"{origin}/", f"{origin}/cart"}


@pytest.mark.parametrize("headers", [{"Strict_Transport_Security": "max-age=600"}, {}], ids=["hsts", "credentials"])
def test_a_secure_sites_session_does_not_go_out_in_the_clear(crawld, secure_site, new_site, headers):
    plain = new_site(secure_site.address)
    secure_site.routes["/"] = page(plain.url(), Set_Cookie="session=t0ps3cret", **headers)
    crawld.crawl(secure_site.url(), ca_file=secure_site.ca_file, **{} if headers else KEYS)
    assert plain.targets == ["/"] and not got_a_secret(plain)


@pytest.mark.parametrize("given_as", ["argument", "seeds", "seed_file"])
def test_with_credentials_a_seed_without_a_scheme_is_https(crawld, secure_site, given_as):
    bare = secure_site.origin.removeprefix("https://")
    fill(secure_site, 1)
    (path := crawld.folder / "list.txt").write_text(bare)
    seeds = {"seeds": {"seeds": [bare]}, "seed_file": {"seed_file": path}}.get(given_as, {})
    auth = {"user": "me", "password": "pw"}
    crawld.crawl(*[bare] * (not seeds), auth=auth, ca_file=secure_site.ca_file, **seeds)
    assert crawld.pages() == {secure_site.url()}
    assert secure_site.requests()[0].headers["authorization"] == f"Basic {base64.b64encode(b'me:pw').decode()}"


@pytest.mark.parametrize("has_credentials", [True, False])
def test_the_files_of_a_job_with_credentials_are_private(crawld, site, has_credentials):
    fill(site, 3)
    before = os.umask(0o022)
    try:
        outputs = {"output": str(crawld.folder / "out/mirror"), "warc": str(crawld.folder / "out/warc")}
        crawld.crawl(site.url(), **outputs, **KEYS if has_credentials else {})
        for name in ("pages.jsonl", "pages.db", "site.wacz"):
            crawld.run("export", "-o", f"out/{name}")
        crawld.run("export", "--format=files", "-o", "out/files")
        crawld.run("report", "-o", "out/report.html")
    finally:
        os.umask(before)
    files = [path for path in (crawld.folder / "out").rglob("*") if path.is_file() and ".crawld" not in str(path)]
    assert len(files) == 13 and {stat.S_IMODE(path.stat().st_mode) for path in files} == {
        0o600 if has_credentials else 0o644
    }


def test_a_folders_index_is_private_by_the_jobs_that_have_files_there(crawld, site, monkeypatch):
    fill(site, 1)
    crawld.crawl(site.url(), job="members", output=str(crawld.folder / "mixed"), **KEYS)
    crawld.run("rename", "members", "staff")
    (crawld.folder / "mixed/index.jsonl").unlink()
    asked, is_private = set(), lookup.is_private
    before = os.umask(0o022)
    try:
        crawld.crawl(site.url(), job="guests", output=str(crawld.folder / "mixed"))
        monkeypatch.setattr(lookup, "is_private", lambda job: asked.add(job.name) or is_private(job))
        crawld.crawl(site.url(), job="apart", output=str(crawld.folder / "open"))
    finally:
        os.umask(before)
    modes = [stat.S_IMODE((crawld.folder / name / "index.jsonl").stat().st_mode) for name in ("mixed", "open")]
    assert modes == [0o600, 0o644]
    assert asked == {"apart"}  # or each of hundreds of folders would read the settings of hundreds of jobs


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_a_replaced_file_keeps_its_mode(crawld, site, mode):
    fill(site, 1)
    crawld.crawl(site.url())
    (path := crawld.folder / "pages.csv").touch()
    path.chmod(mode)
    crawld.run("export", "-o", path)
    assert stat.S_IMODE(path.stat().st_mode) == mode and site.url() in path.read_text()


@pytest.mark.sqlite_only
def test_a_configs_secrets_stay_in_the_config(crawld, site, new_site):
    hook = new_site()
    hook.otherwise = page()
    fill(site, 1)
    seed = site.url().replace("://", "://me:t0ps3cret@")
    hooks = f'webhook = "{hook.url("/t0ps3cret")}"\nnotify = "json://{hook.address}:{hook.port}/t0ps3cret"'
    configure(crawld, f'[defaults]\n{IN_TOML}[jobs.default]\nseeds = ["{seed}"]\n{hooks}')
    crawld.crawl()
    crawld.post("add", job="added", urls=[site.url()])
    crawld.post("set", job="added", settings={"headers.Accept-Language": "zh"})
    crawld.crawl(job="added")
    crawld.run("backup", "backup")
    assert got_a_secret(site) and len(hook.log) == 2 and site.requests()[-1].headers["x-api-key"] == "t0ps3cret-key"
    assert files_with(crawld.folder, b"t0ps3cret") == [crawld.config_path]
    crawld.config_path.chmod(0o644)
    assert "every user can read" in crawld.run("check").stderr
    crawld.config_path.chmod(0o640)
    assert "every user can read" not in crawld.run("check").stderr
    crawld.config_path.unlink()
    assert "give its config" in crawld.run("crawl", "--recrawl", "--job=default", status=2).stderr


def test_a_key_that_leaves_the_defaults_is_no_longer_sent(crawld, site):
    fill(site, 1)
    configure(crawld, f"[defaults]\n{IN_TOML}")
    crawld.crawl(site.url())
    configure(crawld, "[defaults]\nretries = 1")
    site.log.clear()
    crawld.recrawl()
    assert site.targets == ["/"] and not got_a_secret(site)


@pytest.mark.each_store
def test_a_backup_holds_no_secret_that_was_given_to_a_command_and_no_session(crawld, site):
    site.routes["/"] = page(Set_Cookie="session=t0ps3cret")
    crawld.crawl(site.url(), **KEYS)
    [answered] = crawld.json("backup", "backup")
    assert answered["withheld"] == ["auth of default", "headers of default"]
    assert files_with(crawld.folder / "backup", b"t0ps3cret") == []


@pytest.mark.each_store
def test_a_list_that_starts_with_a_public_host_reaches_no_private_one(crawld, site, new_site, names):
    named = new_site()
    names["dead.test"] = site.address
    site.otherwise = named.otherwise = article("Admin", "For this machine alone")
    rows = ["http://public.test/", f"http://dead.test:{site.port}/", site.url(), named.url("/listed")]
    (path := crawld.folder / "list.txt").write_text("\n".join(rows))
    summary = crawld.crawl(named.url(), seed_file=path, max_depth=0, retries=0)
    assert site.log == [] and crawld.pages() == {named.url(), named.url("/listed")}
    assert "private_addresses" in only(summary, "seed_failed")["advice"]
    assert crawld.crawl(private_addresses="always")["ok"] == 4


@pytest.mark.parametrize(("first", "is_reached"), [("wiki.corp", True), ("localhost", True), ("parked.com", False)])
def test_a_list_that_starts_in_an_intranet_reaches_it(crawld, site, new_site, names, first, is_reached):
    other = new_site()
    names[first] = site.address
    site.otherwise = other.otherwise = redirect("/")
    (path := crawld.folder / "list.txt").write_text(f"http://{first}:{site.port}/\n{other.url()}")
    crawld.crawl(seed_file=path, max_depth=0, robots=False)
    assert bool(site.log) == bool(other.log) == is_reached


def test_a_logins_field_of_any_name_stays_in_the_config(crawld, site):
    site.routes["/login"] = response("<form method=post><input name=user><input name=geheim type=password></form>")
    login = f'login = {{ url = "{site.url("/login")}", fields = {{ user = "bot", geheim = "t0ps3cret" }} }}'
    configure(crawld, f'[jobs.a]\nseeds = ["{site.url()}"]\n{login}')
    crawld.crawl()
    assert any(b"t0ps3cret" in request.body for request in site.log) and files_with(crawld.state, b"t0ps3cret") == []
