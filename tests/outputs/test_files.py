import gzip
import json
import shutil
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st
from warcio import ArchiveIterator

from crawld.outputs.sinks import filenames
from crawld.parse import charset
from crawld.rules import urls
from tests.support.sites import page, redirect, response


@pytest.mark.parametrize(
    ("url", "kind", "name"),
    [
        ("https://a.test/", "text/html", "a.test/index.html"),
        ("http://a.test:81/blog", "text/html", "a.test_81/blog.html"),
        ("http://a.test/list.php?p=2&q=a/b", "text/html", "a.test/list.php@p=2&q=a_b.html"),
        ("http://a.test/%E4%B8%AD/%CE%C4.htm", "text/html", "a.test/中/文.htm"),
        ("http://a.test/get.php?id=1", "application/pdf", "a.test/get.php@id=1.pdf"),
        ("http://a.test/src/a.py", "text/plain", "a.test/src/a.py"),
        ("http://a.test/con/..%2F..%2Fx", "text/html", "a.test/_con/_._.._x.html"),
    ],
)
def test_names_are_readable(url, kind, name):
    assert next(filenames.candidates(url, kind)) == name


@given(st.lists(st.sampled_from(["/", ".", "..", "%2e", "%2F", "%00", "%5C", "a", "?", "%20", ":", "中" * 90, "%ff"])))
def test_any_name_is_valid_and_inside_the_folder(pieces):
    names = filenames.candidates(urls.canonical("http://[::1]/" + "".join(pieces)), "text/html")
    for _ in range(4):
        name = next(names)
        assert str(PurePosixPath(name)) == name and len(name.encode()) < 1024
        for part in name.split("/"):
            assert part and part[0] != "." and part[-1] not in ". " and len(part.encode()) < 255
            assert part.isprintable() and not set(part) & set('<>:"\\|?*')


@pytest.mark.parametrize(
    "head",
    [
        "",
        "<meta charset=gbk>",
        '<meta http-equiv="Content-Type" content="text/html; charset=gb2312">',
        "<p>" * 900 + "<meta charset='gbk'>",
    ],
    ids=range(4),
)
def test_a_page_becomes_utf8_and_says_so(head):
    converted = charset.as_utf8_page(f"{head}<p>中文 charset=gbk".encode("gbk"), "gbk")
    assert converted.decode().endswith("<p>中文 charset=gbk") and b"gb" not in converted[:-3]
    assert converted.startswith(b"\xef\xbb\xbf") or charset.declared_encoding(converted[:1024]) == "utf-8"


@pytest.mark.parametrize("order", [1, -1])
def test_every_url_gets_a_file_of_its_own(crawld, site, order):
    paths = ["/blog", "/blog/", "/blog/post", "/blog/index.html", "/Blog", "/blog.html", "/blog.html/x", "/BLOG.HTML/y"]
    site.routes = {path: response(path) for path in paths}
    crawld.crawl(*map(site.url, paths[::order]), per_host=1, output=str(crawld.folder / "out"))
    assert crawld.mirrored("out") == {site.url(path): path for path in paths}
    names = [str(path).lower() for path in (crawld.folder / "out").rglob("*") if path.is_file()]
    assert len(names) == len(set(names))


@pytest.mark.each_store
def test_the_folder_follows_recrawls_and_leaves_other_files_alone(crawld, site, tmp_path_factory):
    out, outside = crawld.folder / "out", tmp_path_factory.mktemp("outside")
    host = out / f"{site.address}_{site.port}"
    host.mkdir(parents=True)
    (host / "1.html").write_text("mine")
    (host / "link").symlink_to(outside)
    site.tree(4)
    site.routes |= {"/3": page("/d/4", "/link/5"), "/d/4": page(), "/link/5": page()}
    crawld.crawl(site.url(), output=str(out))
    untouched = (host / "index.html").stat().st_mtime_ns
    site.routes |= {"/1": response(status=404), "/d/4": response(status=404), "/2": page(text="new")}
    crawld.recrawl()
    assert (host / "1.html").read_text() == "mine" and list(outside.iterdir()) == []
    assert (host / "index.html").stat().st_mtime_ns == untouched and not (host / "d").exists()
    (host / "1.html").unlink()
    expected = {row["url"]: row["html"] for row in crawld.rows("url", "html")}
    assert crawld.mirrored("out") == expected and len(expected) == 4

    shutil.rmtree(out)
    crawld.crawl()
    crawld.run("export", "--format=files", "-o", "exported")
    assert crawld.mirrored("out") == crawld.mirrored("exported") == expected


def test_an_unwritable_folder_does_not_stop_the_crawl_and_is_filled_later(crawld, site):
    expected = site.tree(5)
    (crawld.folder / "out").write_text("in the way")
    assert "cannot write to" in crawld.run("crawl", site.url(), "--delay=0", "-o", "out", status=1).stderr
    (crawld.folder / "out").unlink()
    crawld.run("crawl")
    assert set(crawld.mirrored("out")) == expected and len(site.targets) == 5


def test_warc_records_have_the_original_headers_and_decoded_bodies(crawld, site):
    body = "<p>中文".encode("gbk")
    site.routes = {
        "/": redirect("/p", 301),
        "/p": response(gzip.compress(body), Content_Encoding="gzip", X_Raw="\xd6\xd0"),
    }
    crawld.crawl(site.url())
    crawld.run("export", "-o", "all.warc.gz")
    assert crawld.archived(".") == [site.url(), site.url("/p")]
    with (crawld.folder / "all.warc.gz").open("rb") as stream:
        *_, (version, headers, content) = (
            (r.rec_headers.protocol, r.http_headers, r.content_stream().read()) for r in ArchiveIterator(stream)
        )
    assert (version, content) == ("WARC/1.1", body)
    assert (headers["X-Crawler-Content-Encoding"], headers["Content-Encoding"]) == ("gzip", None)
    assert b"X-Raw: \xd6\xd0\r\n" in gzip.decompress((crawld.folder / "all.warc.gz").read_bytes())


@pytest.mark.each_store
def test_running_warc_rotates_fixes_a_torn_end_and_holds_pruning_back(crawld, site):
    expected, folder = site.tree(12), crawld.folder / "warc"
    crawld.crawl(site.url(), warc=str(folder), warc_size=1000, keep_versions=1)
    files = sorted(folder.iterdir())
    assert len(files) > 2
    with files[-1].open("ab") as file:
        file.write(gzip.compress(b"WARC/1.1\r\n")[:12])

    folder.rename(crawld.folder / "aside")
    folder.write_text("in the way")
    site.routes["/9"] = page(text="second")
    crawld.recrawl()
    site.routes["/9"] = page(text="third")
    folder.unlink()
    (crawld.folder / "aside").rename(folder)
    crawld.recrawl()
    assert sorted(crawld.archived("warc")) == sorted([*expected, site.url("/9"), site.url("/9")])
    assert json.loads(crawld.run("verify", "--json").stdout)["ok"]


@pytest.mark.parametrize("offline", [False, True])
def test_deleted_files_come_back_with_the_next_run(crawld, site, offline):
    site.tree(4)
    crawld.crawl(site.url(), output=str(crawld.folder / "out"), offline=offline)
    whole = crawld.mirrored("out")
    for path in (crawld.folder / "out").glob("[!.]*/*"):
        path.unlink()
    assert crawld.recrawl() == {} and crawld.mirrored("out") == whole
