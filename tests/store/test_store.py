"""What both stores must do alike."""

from collections import Counter

import pytest
from msgspec.structs import replace

from crawld.exceptions import StoreError
from crawld.model.records import Cookie, Host, Job, LogEntry, Response, Site, Url
from crawld.outputs.reports.listing import Listing
from crawld.store import tables
from crawld.store.reader import Reader
from tests.support.sites import page

pytestmark = pytest.mark.each_store

AWKWARD = 'it\'s "%s" ? $1 {a,b} \\N \\u0000 \t\n 中文 😀'


@pytest.fixture
def writer(crawld):
    crawld.state.mkdir()
    with crawld.writer() as store:
        yield store


def test_an_empty_place_says_that_it_has_no_crawl(crawld):
    with pytest.raises(StoreError, match="there is no crawl in"):
        Reader.open(crawld.place)
    assert not crawld.has_store


def test_records_come_back_as_they_went_in(writer):
    job = Job(1, "名", {"exclude": [AWKWARD]}, paused=True, next_run_at=1798000000.1234567)
    site = Site(1, 1, "a", "http://a", "a", True, detail=AWKWARD)
    plain, full = Url(1, 1, "http://a/", 0, 1), Url(2, 1, "http://a/?", 1, 1, referrer=1, family=-(2**63), due=0.1)
    changed = replace(plain, outcome="ok", sitemap=True, digest=bytes(range(256)), etag=AWKWARD, tried_at=1 / 3)
    response = Response(1, 1, 1, 1, "ok", 2.5, 200, "[]", title=AWKWARD, digest=b"\0d", noindex=True, links=b"")
    cookie = Cookie("n", AWKWARD, "a", "/", True, False, None)
    with writer.write() as tx:
        tx.save_job(job)
        tx.add_sites([site])
        tx.save_hosts([Host(AWKWARD, 1.5, paused=True)])
        tx.write_urls(1, [plain, full], [])
        tx.write_urls(1, [], [(plain, changed)])
        tx.append([LogEntry(1, 1, 1, 1, plain.url, 2.5, "new")], [response], {1: b"\0body"})
        tx.save_jars({(1, "a"): [cookie]})
    assert (writer.jobs(), writer.sites([1]), writer.urls([1, 2])) == ([job], [site], [changed, full])
    assert writer.hosts([AWKWARD, "other"]) == {AWKWARD: Host(AWKWARD, 1.5, paused=True)}
    assert (writer.response(1), writer.compressed_body_of(1), writer.jar(1, "a")) == (response, b"\0body", [cookie])
    assert writer.urls([]) == [] and writer.hosts([]) == {}


def test_a_transaction_that_raises_leaves_nothing(writer):
    with pytest.raises(KeyError), writer.write() as tx:
        job = tx.ids.next_id("jobs")
        tx.count(1, 1, Counter(ok=1))
        raise KeyError
    with writer.write() as tx:
        assert writer.run_counts(1, 1) == {}
        assert tx.ids.next_id("jobs") == job + writer.db.is_shared  # where numbers are taken outside the transaction


def test_a_snapshot_shows_one_moment(crawld, writer):
    with Reader.open(crawld.place) as reader:
        with reader.snapshot():
            assert reader.meta("x") is None
            with writer.write() as tx:
                tx.set_meta("x", 1)
            assert reader.meta("x") is None
        assert reader.meta("x") == 1


def test_merges_count_only_what_is_new(writer):
    long_prefix = "".join(f"/{hash(str(number))}" for number in range(380))
    with writer.write() as tx:
        assert tx.add_roots(1, [("a", "/"), ("a", long_prefix)]) == 2
        assert tx.add_roots(1, [("a", long_prefix), ("b", "/")]) == 1
        tx.save_text_hashes(1, [5], 1)
        tx.save_text_hashes(1, [5, 6], 2)
    assert writer.known_text_hashes(1, [4, 5, 6]) == {5: 2, 6: 2}
    assert writer.has_root(1, "a", [long_prefix]) and not writer.has_root(1, "b", [long_prefix])


def test_no_site_or_list_can_bring_text_that_the_store_refuses(crawld, site):
    long_name = "".join(f"{abs(hash(str(number)))}x." for number in range(300))
    site.routes = {
        "/": page("/bad", f"http://{long_name}invalid/", title="a\0b", ETag='"x\0y"', Set_Cookie="a=b\0c"),
        "/bad": b"HTTP/1.1 \0\xff\r\n\r\n",
    }
    (crawld.folder / "list.csv").write_text(f"url,note\n{site.url()},a\n\x01,b\n")
    crawld.crawl(seed_file=crawld.folder / "list.csv", retries=0, read_timeout=1)  # /bad never ends its body
    crawld.crawl(recrawl=True)
    assert crawld.pages() == {site.url()} and crawld.problems() == []
    assert crawld.post("add", urls=[f"http://{long_name}invalid/"])["bad"][0]["problem"] == "not a valid URL"


def test_a_search_ignores_case_and_takes_wildcards_as_text(crawld, site):
    site.routes = {"/": page("/a", title="Up 100% Today"), "/a": page(title="Up 1000 today")}
    crawld.crawl(site.url())
    with Reader.open(crawld.place) as store:
        assert [title for _, title in Listing(store, store.jobs()[0], "0% t").page(0, 9)[0]] == ["Up 100% Today"]


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        ("UPDATE counters SET n = n + 1", "counter of ok URLs in run 1 says 31, not 30"),
        (
            "UPDATE bodies SET compressed = (SELECT compressed FROM bodies WHERE id = 2) WHERE id = 1",
            "does not match its hash",
        ),
        ("UPDATE bodies SET compressed = digest WHERE id = 1", "cannot be unpacked"),
        ("DELETE FROM bodies WHERE id = 1", "1 responses whose body is missing"),
    ],
)
def test_verify_and_backup_find_damage(crawld, site, sql, problem):
    site.tree(30)
    crawld.crawl(site.url())
    assert crawld.problems() == []
    with crawld.writer() as store:
        store.db.execute(sql)
    assert problem in crawld.run("verify", status=1).stdout
    assert problem in crawld.run("backup", "copy", status=1).stderr
    is_local = sql.startswith("UPDATE bodies")  # one page's damage is no reason to go without a backup
    assert [path.name for path in (crawld.folder / "copy").iterdir()] == ["crawld.db"] * is_local


def test_colliding_hashes_lose_no_url(crawld, site, monkeypatch):
    monkeypatch.setattr(tables, "fingerprint", lambda site, _: site << 32)
    expected = site.tree(60)
    crawld.crawl(site.url())
    assert crawld.pages() == expected and len(site.targets) == 60


def test_equal_bodies_are_stored_once(crawld, site):
    site.routes = dict.fromkeys(["/", "/a", "/b"], page("/a", "/b"))
    crawld.crawl(site.url())
    assert crawld.json("verify") == [{"ok": True, "problems": [], "urls": 3, "answers": 3, "bodies": 1}]


def test_a_timer_never_has_more_left_than_its_length(crawld):
    crawld.state.mkdir()
    with crawld.writer() as writer, writer.write() as store:
        store.save_hosts([Host("set-back", due=9000, wait=30), Host("fine", due=1010, wait=30)])
        store.clamp_timers(1000)
        assert {name: host.due for name, host in store.hosts(["set-back", "fine"]).items()} == {
            "set-back": 1030,
            "fine": 1010,
        }
