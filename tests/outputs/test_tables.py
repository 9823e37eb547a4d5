import contextlib
import csv
import io
import sqlite3

import pytest

from crawld.exceptions import UsageError
from crawld.outputs.exports.rows import Choice, Rows
from crawld.store.reader import Reader
from tests.support.sites import page, response

FORMULA = '=HYPERLINK("http://a.test/", "中,文")'
ARTICLE = f"""<title>Kettle</title><nav><a href=/>Home</a></nav><article><h1>The kettle</h1>
<p>{"It boils water in two minutes and then keeps it warm. " * 8}</p><p class=price>12.50</p>
<img src=/a.png><img src=/b.png></article>"""


@pytest.fixture
def crawled(crawld, site, new_site):
    other = new_site()
    site.routes = {"/": page("/k", "/missing", title=FORMULA, text="-5"), "/k": response(ARTICLE)}
    other.routes["/"] = page(title="@cmd")
    crawld.crawl(site.url(), other.url())


@pytest.mark.parametrize(("kind", "separator"), [("csv", ","), ("tsv", "\t")])
def test_formulas_stay_text_unless_raw(crawld, crawled, site, kind, separator):
    for flags, mark in (([], "'"), (["--raw"], "")):
        text = crawld.run("export", f"--format={kind}", "--fields=url,title,stale,links", *flags).stdout
        rows = list(csv.DictReader(io.StringIO(text), delimiter=separator))
        assert {row["title"] for row in rows} == {mark + FORMULA, f"{mark}@cmd", "Kettle"}
        assert rows[0]["stale"] == "false" and rows[0]["links"].startswith(f'["{site.url("/k")}"')


def test_a_sqlite_file(crawld, crawled):
    assert crawld.json("export", "-o", "pages.db") == [{"event": "exported", "rows": 3, "seq": 3}]
    with contextlib.closing(sqlite3.connect(crawld.folder / "pages.db")) as database:
        assert database.execute("SELECT status, html FROM pages WHERE title = 'Kettle'").fetchall() == [(200, ARTICLE)]


@pytest.mark.each_store
def test_filters(crawld, crawled, site):
    choices = [{}, {"everything": True}, {"outcome": "failed"}, {"host": site.address}, {"match": "/k$"}]
    assert [len(crawld.rows(**choice)) for choice in choices] == [3, 4, 1, 2, 1]
    for choice in ({"outcome": "fine"}, {"match": "("}, {"per_input": True}):
        with pytest.raises(UsageError):
            crawld.rows(**choice)
    assert "did you mean 'title'" in crawld.run("export", "--fields=titel", status=2).stderr
    assert "cannot write" in crawld.run("export", "-o", "no/such/folder.csv", status=1).stderr


def test_text_and_markdown(crawld, crawled):
    [row] = crawld.rows("text", "markdown", match="/k$")
    assert row["text"].startswith("Home\nThe kettle\nIt boils")
    assert "# The kettle" in row["markdown"] and "Home" not in row["markdown"]


@pytest.mark.parametrize(
    ("module", "args", "extra"),
    [("trafilatura", ["export", "--fields=markdown"], "markdown"), ("numpy", ["links", "rank"], "rank")],
)
def test_a_missing_extra_is_named(crawld, crawled, module, args, extra):
    (crawld.folder / "sitecustomize.py").write_text(f"import sys; sys.modules[{module!r}] = None")
    said = crawld.run(*args, status=1, env={"PYTHONPATH": str(crawld.folder)}).stderr
    assert f"the extra `{extra}`" in said and module in said.partition("pip install")[2]


def test_a_new_field_needs_no_new_crawl(crawld, crawled):
    (crawld.folder / "crawld.toml").write_text("""
        [jobs.default.extract]
        price = "p.price"
        heading = "//h1/text()"
        images = ["img::attr(src)"]
        paragraphs = "count(//p)"
        absent = ".nothing"
    """)
    [row] = crawld.json("export", "--match=/k$", "--fields=price,heading,images,paragraphs,absent")
    assert list(row.values()) == ["12.50", "The kettle", ["/a.png", "/b.png"], 2, None]


@pytest.mark.each_store
def test_an_export_reads_one_snapshot(crawld, crawled, site):
    with Reader.open(crawld.place) as store, store.snapshot(settled=True):
        rows = Rows(store, Choice(fields=["title"]))
        site.routes["/k"] = page(title="Changed")
        assert crawld.recrawl() == {"/k": "changed"}
        assert {"title": "Kettle"} in list(rows) and rows.seq == 3


def test_an_export_of_items_warns_of_what_makes_its_table_wrong(crawld, site):
    def warning(*options):
        return crawld.json("export", "--items=tools", "-o", "tools.csv", *options)[0].get("warning", "")

    links = "<a href=/?page=1></a><a href=/?page=2></a>"
    first, second = (response(f"<li><b>{name}</b></li>{links}") for name in ("Saw", "Axe"))
    site.routes = {"/": first, "/?page=1": first, "/?page=2": second}
    crawld.crawl(site.url(), items={"tools": {"each": "li", "fields": {"name": "b", "price": "prize"}}})
    assert warning("--unique") == "The field price is empty in every item"
    assert warning("--fields=name") == "The items of 1 page repeat those of another; --unique leaves them out"
    assert warning("--fields=name", "--unique") == ""
    site.routes["/?page=2"] = response(status=500)
    crawld.crawl(recrawl=True, retries=0)
    assert warning("--fields=name", "--unique").startswith("The items of 1 page are from an earlier run")


def test_an_export_overwrites_no_seed_file_and_poses_as_no_workbook(crawld, site):
    site.routes["/"] = response("<title>Home</title>")
    (seeds := crawld.folder / "urls.csv").write_text(before := f"url\n{site.url()}\n")
    crawld.run("crawl", "--seeds=urls.csv")
    assert "a job is made from" in crawld.run("export", "--per-input", "-o", "urls.csv", status=2).stderr
    assert "writes no .xlsx" in crawld.run("export", "-o", "urls.xlsx", status=2).stderr
    assert seeds.read_text() == before and not (crawld.folder / "urls.xlsx").exists()


def test_pages_of_a_list_that_pass_for_duplicates_keep_their_items(crawld, site):
    frame = "<link rel=canonical href=/><title>Shop</title><a href=/?page=2>on</a><p>" + "All our tools. " * 200
    site.routes = {"/": response(f"{frame}<li><b>Saw"), "/?page=2": response(f"{frame}<li><b>Axe")}
    crawld.crawl(site.url(), items={"tools": {"each": "li", "fields": {"name": "b"}}})
    assert sorted(row["name"] for row in crawld.rows("name", items="tools", unique=True)) == ["Axe", "Saw"]


@pytest.mark.slow
def test_an_export_per_input_warns_of_a_seed_file_that_has_changed(crawld, site):
    def warning():
        return crawld.json("export", "--per-input", "-o", "results.csv")[0].get("warning", "")

    site.otherwise = response("<title>Home</title>")
    (seeds := crawld.folder / "urls.txt").write_text(site.url())
    crawld.run("crawl", "--seeds=urls.txt")
    assert warning() == ""
    seeds.write_text(f"{site.url()}\n{site.url('/new')}")
    assert "urls.txt has changed since it was read" in warning()
    crawld.run("crawl", "--seeds=urls.txt")
    assert warning() == ""
    seeds.unlink()
    assert warning() == ""
