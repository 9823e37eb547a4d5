"""React, Docsify and Django as they are, and kills of crawld and of its browser."""

import contextlib
import os
import random
import signal
import subprocess
from pathlib import Path

import pytest

from crawld.workers.chromium import SEALING_FLAGS
from tests.support import browser, offline, portal, programs, scripted
from tests.support.nights import index_from_changes, only
from tests.support.running import is_alive, wait_for
from tests.support.scripted import ON_LOOPBACK, data, descendants, texts

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("has_chromium")]

PLAYERS = Path(__file__).parents[2] / ".venv-replay/bin"
RENDER = ("--render", "--delay=0", f"--set=exclude='{ON_LOOPBACK}'")


@pytest.fixture
def chromium(need):
    need(str(scripted.BUILT / "dist"), "npm, and `make test-slow`")
    with browser.chromium(need("chromium", "chromium"), need("chromedriver", "chromium-driver")) as driver:
        yield driver


def comes_to_show(chromium, url, text):
    chromium.get("about:blank")
    chromium.get(url)
    return wait_for(lambda: " ".join(chromium.execute_script("return document.body.innerText").split()) == text)


@pytest.mark.parametrize(
    "build", [lambda site: scripted.react_shop(site, 8), scripted.docsify], ids=["react", "docsify"]
)
def test_every_page_has_the_text_that_chromium_shows_also_from_the_disk(crawld, site, chromium, build):
    paths = build(site)
    [summary] = crawld.json("crawl", site.url(), *RENDER, "-o", "out", "--offline")
    found = texts(crawld)
    assert found.keys() == paths and summary["warnings"] == [] and len(set(found.values())) == len(paths)
    assert {len(site.requests(target)) for target in site.routes if target.endswith((".js", ".css"))} == {1}
    files = offline.paths(crawld.folder / "out")
    for path, text in found.items():
        assert comes_to_show(chromium, site.url(path), text)
        assert comes_to_show(chromium, files[site.url(path)].as_uri(), text)
        assert offline.failed_requests(chromium, files[site.url(path)]) == []
    led_to = {link for path in paths for link in offline.links(crawld.folder / "out", site.url(path))}
    assert {site.url(path) for path in paths} <= {link.removesuffix("#/") for link in led_to}
    assert crawld.recrawl() == {}


@pytest.mark.parametrize("archive", ["warc", "wacz"])
def test_a_player_replays_a_react_page_from_the_archive(crawld, site, chromium, need, archive):
    manager = need(str(PLAYERS / "wb-manager"), "python3-venv, and `make test-slow`")
    scripted.react_shop(site, 3)
    crawld.run("crawl", site.url(), *RENDER, "--set=assets=true", "--set=warc=warc")
    site.routes["/api/products/1"] = data({"id": 1, "name": "Tool qc", "price": 5})
    assert crawld.recrawl() == {"/products/1": "changed"}
    crawld.run("export", "--format=wacz", "-o", "shop.wacz")
    subprocess.run([PLAYERS / "wacz", "validate", "-f", crawld.folder / "shop.wacz"], check=True, capture_output=True)
    site.stop()
    files = ["--unpack-wacz", "shop.wacz"] if archive == "wacz" else sorted((crawld.folder / "warc").iterdir())
    for words in (["init", "shop"], ["add", "shop", *files]):
        subprocess.run([manager, *words], cwd=crawld.folder, check=True, capture_output=True)
    (crawld.folder / "config.yaml").write_text(
        "proxy: {coll: shop, enable_banner: false, ca_file_cache: " + f"{crawld.folder}/ca.pem}}"
    )
    start = f"import os, sys; os.chdir('{crawld.folder}'); from pywb.apps.cli import wayback; wayback(sys.argv[1:])"
    # As a proxy, since a router reads the page's own address.
    with (
        programs.serving("-c", start, "--bind=127.0.0.1", "--port={port}", python=PLAYERS / "python") as player,
        browser.chromium(need("chromium", "chromium"), need("chromedriver", "chromium-driver"), player) as viewer,
    ):
        assert comes_to_show(viewer, site.url("/products/1"), "Home About Team Tool qc It costs 5 euros.")


def chromium_of(pid):
    for each in descendants(pid):
        with contextlib.suppress(OSError):
            if b"--remote-debugging-pipe" in (words := Path(f"/proc/{each}/cmdline").read_bytes()):
                yield each, b"--type=renderer" in words


@pytest.mark.each_store
def test_kills_of_crawld_and_of_its_browser_lose_nothing_and_leave_nothing(crawld, site):
    expected, chance = scripted.catalogue(site, 90), random.Random(1)

    def makes_progress(process):
        count = len(site.log) + chance.randrange(5, 12)
        wait_for(lambda: len(site.log) >= count or process.poll() is not None, 120)

    for _ in range(3):
        process = crawld.start("crawl", site.url(), *RENDER, "-o", "out", "--set=retry_wait=0.1")
        for victim in ("the browser", "its process"):
            makes_progress(process)
            wait_for(lambda: dict(chromium_of(process.pid)))  # noqa: B023
            makes_progress(process)
            family = descendants(process.pid)
            host = next(pid for pid in family if b"browser.host" in Path(f"/proc/{pid}/cmdline").read_bytes())
            os.kill(host if victim == "its process" else next(chromium_of(process.pid))[0], signal.SIGKILL)
        makes_progress(process)
        family += descendants(process.pid)
        process.kill()
        wait_for(lambda: not any(map(is_alive, family)))  # noqa: B023
    [summary] = crawld.json("crawl")
    assert texts(crawld) == expected and summary["warnings"] == [] and crawld.problems() == []
    assert index_from_changes(crawld) == crawld.mirrored("out").keys() == set(map(site.url, expected))


@pytest.mark.parametrize("is_sealed", [True, False])
def test_a_browser_that_runs_apart_must_have_no_network(crawld, site, has_chromium, is_sealed):
    expected, fetch_settings = scripted.catalogue(site, 2), crawld.folder / "profile"
    flags = SEALING_FLAGS if is_sealed else SEALING_FLAGS[:1]
    flags = [
        *flags,
        "--headless",
        "--remote-debugging-port=0",
        f"--user-data-dir={fetch_settings}",
        *["--no-sandbox"] * (not os.geteuid()),
    ]
    with subprocess.Popen([has_chromium, *flags], stderr=subprocess.DEVNULL) as apart:
        try:
            port_file = fetch_settings / "DevToolsActivePort"
            port = wait_for(lambda: port_file.exists() and port_file.read_text().split())[0]
            summary = crawld.crawl(site.url(), render="auto", browser=f"http://127.0.0.1:{port}")
            assert apart.poll() is None
        finally:
            apart.terminate()
    assert texts(crawld) == (expected if is_sealed else {})
    assert is_sealed or "--webrtc-ip-handling-policy" in only(summary, "render_failed")["advice"]


@pytest.mark.parametrize("kills", [0, 4])
def test_a_django_portal_with_sessions_of_ten_seconds_gives_every_document(crawld, tmp_path_factory, kills):
    folder, env = tmp_path_factory.mktemp("portal"), {"PORTAL_PASSWORD": portal.PASSWORD}
    with programs.serving("-m", "tests.support.portal", folder, "{port}", 10) as url:
        fields = 'fields = { username = "bot", password = { env = "PORTAL_PASSWORD" } }'
        job = f'seeds = ["{url}"]\ndelay = 0.5\nlogin = {{ url = "{url}accounts/login/", {fields} }}'
        (crawld.folder / "crawld.toml").write_text(f"[jobs.portal]\n{job}")
        for pages in (1, 3, 28, 30)[:kills]:
            process = crawld.start("crawl", env=env)
            wait_for(lambda: crawld.has_store and len(crawld.pages()) >= pages, 120)  # noqa: B023
            process.kill()
            process.wait()
        [summary] = crawld.json("crawl", env=env)
    assert crawld.pages() == {url, *(f"{url}doc/{number}/" for number in range(portal.DOCUMENTS))}
    tries = (folder / "tries").read_text().split()
    assert summary["warnings"] == [] and set(tries) == {"taken"} and len(tries) >= 3
