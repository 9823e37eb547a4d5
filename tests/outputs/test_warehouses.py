"""Parquet, and the rows of a list as they are decided."""

import csv
import json

import duckdb
import pytest

import crawld as package
from crawld.outputs.exports.rows import Choice, Rows
from crawld.store.reader import Reader
from tests.support.sites import page, redirect, response


def test_duckdb_reads_parquet_with_real_types(crawld, site):
    site.routes["/"] = page("/api", "/none", title="价格")
    data = [{"n": 1, "price": 2, "tags": ["a"], "odd": 1}, {"n": None, "price": 2.5, "tags": [], "odd": {"a": 1}}]
    site.routes["/api"] = response(json.dumps(data), kind="application/json")
    crawld.crawl(site.url(), items={"rows": {"each": "@", "fields": {name: name for name in data[0]}}})

    def read(*options):
        crawld.run("export", "-o", "out.parquet", *options)
        table = duckdb.read_parquet(str(crawld.folder / "out.parquet"))
        return dict(zip(table.columns, map(str, table.types), strict=True)), table

    types, table = read("--all", "--fields=title,status,stale,fetched_at,links")
    assert list(types.values()) == ["VARCHAR", "BIGINT", "BOOLEAN", "TIMESTAMP WITH TIME ZONE", "VARCHAR[]"]
    assert table.select("title, status, len(links)").fetchall() == [("价格", 200, 2), (None, 200, 0), (None, 404, None)]
    assert read("--match=nothing", "--fields=title,status,stale,fetched_at,links")[0] == types
    types, table = read("--items=rows", "--fields=n,price,tags,odd")
    assert list(types.values()) == ["BIGINT", "DOUBLE", "VARCHAR[]", "VARCHAR"]
    assert table.fetchall() == [(1, 2.0, ["a"], "1"), (None, 2.5, [], '{"a":1}')]


def rows_since(crawld, since):
    with Reader.open(crawld.place) as store, store.snapshot(settled=True):
        rows = Rows(store, Choice(fields=["outcome"], per_input=True, since=since))
        return [(row["input.id"], row["outcome"]) for row in rows], rows.seq


@pytest.mark.each_store
def test_each_input_row_comes_once_when_it_is_decided(crawld, site):
    site.routes = {f"/{number}": page(title=f"Page {number}") for number in range(30)} | {"/old": redirect("/1", 301)}
    lists = {"a": [*range(20), "missing"], "b": [1, "missing", "old", "absent", *range(20, 30)]}
    seen, cursor = [], 0

    def read(*_):
        nonlocal cursor
        rows, cursor = rows_since(crawld, cursor)
        seen.extend(rows)
        return page()

    site.routes |= {"/10": read, "/25": read}  # in the middle of each run
    for name, paths in lists.items():
        lines = [f"{name}{path},{site.url(f'/{path}')}" for path in paths]
        (file := crawld.folder / f"{name}.csv").write_text("\n".join(["id,url", *lines, f"{name}bad,none"]))
        crawld.crawl(seed_file=file, max_depth=0, per_host=1)
        read()
    failed = ("missing", "absent", "bad")
    wanted = [
        (f"{name}{path}", "failed" if path in failed else "ok") for name in lists for path in (*lists[name], "bad")
    ]
    assert sorted(seen) == sorted(wanted) and rows_since(crawld, cursor)[0] == []


def test_a_lists_own_columns_come_back_as_they_were(crawld, site):
    site.routes = {"/a": redirect("/b", 301), "/b": page(title="=1+1")}
    (crawld.folder / "urls.csv").write_text(f"phone,url,note\n+86 10 1234,{site.url('/a')},007\n")
    crawld.run("crawl", "--seeds=urls.csv")
    crawld.run("export", "--per-input", "--fields=final_url,title", "-o", "out.csv")
    with (crawld.folder / "out.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1] == ["+86 10 1234", site.url("/a"), "007", site.url("/b"), "'=1+1"]
    assert [row["input.note"] for row in package.pages(state=crawld.state, per_input=True)] == ["007"]
