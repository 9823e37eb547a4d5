"""The archives of a job with assets, and their replay by pywb."""

import contextlib
import gzip
import json
import re
import subprocess
import time
import zipfile
from pathlib import Path

import pytest
import requests
from warcio.archiveiterator import ArchiveIterator

from tests.support import programs
from tests.support.offline import IMAGE
from tests.support.sites import page, redirect, response, robots

# They pin old libraries, so `make` gives them an environment of their own.
PLAYERS = Path(__file__).parents[2] / ".venv-replay/bin"


def build(site, colour):
    logo = response(IMAGE, kind="image/gif", ETag='"1"')
    site.routes = {
        "/robots.txt": robots("User-agent: *\nDisallow: /private"),
        "/": page("/old", "/missing", text="<link rel=stylesheet href=/a.css><img src=/logo.gif><img src=/photo.gif>"),
        "/old": redirect("/new"),
        "/new": page(title="New"),
        "/missing": response("No such page", status=404),
        "/a.css": response(f"p {{ color: {colour} }}", kind="text/css"),
        "/photo.gif": response(IMAGE + colour.encode(), kind="image/gif"),
        "/logo.gif": lambda request: response(status=304) if '"1"' in request.headers.values() else logo,
    }


def records(folder, run):
    for file in folder.glob(f"*-run{run}.warc.gz"):
        with file.open("rb") as stream:
            for record in ArchiveIterator(stream):
                if record.rec_type != "warcinfo":
                    yield record, "/" + record.rec_headers["WARC-Target-URI"].split("/", 3)[3]


@pytest.mark.each_store
def test_every_request_of_a_night_is_archived_without_credentials(crawld, site):
    build(site, "red")
    folder, secrets = crawld.folder / "warc", {"auth": {"token": "secret"}, "headers": {"X-Key": "secret"}}
    site.routes["/new"] = page(title="New", Set_Cookie="session=secret")
    crawld.crawl(site.url(), assets=True, warc=str(folder), **secrets)
    build(site, "blue")
    crawld.recrawl()
    kinds = [sorted((path, record.rec_type) for record, path in records(folder, run)) for run in (1, 2)]
    asked = [(path, "request") for path in site.routes]
    assert kinds[0] == sorted([*asked, *((path, "response") for path in site.routes)])
    same = ("/", "/new", "/logo.gif")
    assert kinds[1] == sorted([*asked, *((path, "revisit" if path in same else "response") for path in site.routes)])
    said = b"".join(gzip.decompress(file.read_bytes()) for file in folder.iterdir())
    assert b"secret" not in said and b"No such page" in said and b'If-None-Match: "1"' in said
    assert site.url("/robots.txt") in crawld.archived("warc")


def test_exchanges_leave_the_store_once_they_are_archived(crawld, site):
    build(site, "red")
    for _ in range(6):
        crawld.crawl(site.url(), recrawl=True, assets=True, warc=str(crawld.folder / "warc"))
    assert crawld.rows_by_table()["log"] <= 3 * len(site.routes)


@contextlib.contextmanager
def replaying(folder, *archives):
    folder.mkdir()
    for words in (["init", "site"], ["add", "--unpack-wacz", "site", *archives]):
        subprocess.run([PLAYERS / "wb-manager", *words], cwd=folder, check=True, capture_output=True)
    with programs.serving(
        PLAYERS / "wayback", "-b", "127.0.0.1", "-p", "{port}", "-d", folder, python=PLAYERS / "python"
    ) as url:
        yield lambda moment, page: requests.get(f"{url}site/{moment}id_/{page}", timeout=30)


def new_second():
    """Archives tell times apart by the second."""
    time.sleep(1.01 - time.time() % 1)
    return time.strftime("%Y%m%d%H%M%S", time.gmtime())


@pytest.mark.slow
def test_pywb_replays_each_night_and_the_wacz_is_valid(crawld, site, need):
    need(str(PLAYERS), "pywb and wacz, which `make test-slow` installs")
    for colour in ("red", "blue"):
        build(site, colour)
        new_second()
        crawld.crawl(site.url(), recrawl=True, assets=True, warc=str(crawld.folder / "warc"))
    folder = crawld.folder / "warc"
    moments = [
        {path: re.sub(r"\D", "", record.rec_headers["WARC-Date"])[:14] for record, path in records(folder, run)}
        for run in (1, 2)
    ]
    with replaying(crawld.folder / "nights", *folder.iterdir()) as get:
        for night, colour in zip(moments, ("red", "blue"), strict=True):
            replies = {path: get(moment, site.url(path)) for path, moment in night.items() if path != "/old"}
            assert colour in replies["/a.css"].text and replies["/photo.gif"].content == IMAGE + colour.encode()
            assert (replies["/logo.gif"].status_code, replies["/logo.gif"].content) == (200, IMAGE)
            assert "/a.css" in replies["/"].text and replies["/missing"].status_code == 404

    crawld.run("export", "-o", "site.wacz")
    package = crawld.folder / "site.wacz"
    assert "Validation succeeded" in subprocess.check_output([PLAYERS / "wacz", "validate", "-f", package], text=True)
    listed = [json.loads(line) for line in zipfile.ZipFile(package).read("pages/pages.jsonl").splitlines()]
    assert {entry["url"] for entry in listed[1:]} == crawld.pages()
    with replaying(crawld.folder / "package", package) as get:
        assert "blue" in get(moments[1]["/"], site.url("/a.css")).text
        assert get(moments[1]["/"], site.url("/logo.gif")).content == IMAGE


@pytest.mark.slow
def test_pywb_finds_every_url_of_a_wacz(crawld, site, need):
    need(str(PLAYERS / "wayback"), "pywb, which `make test-slow` installs")
    paths = [
        "/docs/",
        "/a%2Cb",
        "/wiki/a%3Ab",
        "/go?to=%2Fa%2F&b=1",
        "/%E6%96%B0%20x/",
        "/A/B?z=1&a-b=2&a=3",
        "/x?",
        "/a//b",
    ]
    site.routes = {"/": page(*paths)} | {path: page(title=f"Page {number}") for number, path in enumerate(paths)}
    crawld.crawl(site.url())
    crawld.run("export", "-o", "site.wacz")
    with replaying(crawld.folder / "package", crawld.folder / "site.wacz") as get:
        assert {path: f"Page {number}" in get("2100", site.url(path)).text for number, path in enumerate(paths)} == (
            dict.fromkeys(paths, True)
        )
