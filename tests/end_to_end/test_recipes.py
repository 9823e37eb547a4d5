"""Runs the code of docs/recipes.md."""

import contextlib
import csv
import os
import re
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.sites import answer, page

RECIPES = (Path(__file__).parents[2] / "docs/recipes.md").read_text()


@pytest.fixture
def cook(crawld, site):
    site.routes = {"/": page("/a", "/dead", title="Home"), "/a": page(title="Kettle", text="boils water")}
    (crawld.folder / "crawld.toml").write_text("[defaults]\ndelay = 0")

    def run(heading):
        language, code = re.search(rf"(?s)## {heading}\n.*?```(\w+)\n(.*?)```", RECIPES).groups()
        code = code.replace("https://example.com/", site.url())
        assert "example.com" not in code
        command = [sys.executable, "-c", code] if language == "python" else ["sh", "-ec", code]
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        return subprocess.check_output(command, cwd=crawld.folder, env=environment, text=True)

    return run


def test_mirror_a_site(cook, crawld, site):
    cook("Mirror a site")
    assert set(crawld.mirrored("mirror")) == {site.url(), site.url("/a")}


def test_titles_for_a_list(cook, crawld, site):
    (crawld.folder / "urls.csv").write_text(f"id,url\n1,{site.url('/a')}\n2,{site.url('/dead')}\n")
    assert "50.0%" in cook("Titles for a list of URLs")
    with (crawld.folder / "titles.csv").open(encoding="utf-8-sig") as file:
        assert [(row["input.id"], row["title"] or row["reason"]) for row in csv.DictReader(file)] == [
            ("1", "Kettle"),
            ("2", "http_404"),
        ]


def test_find_broken_links(cook, site):
    assert cook("Find broken links") == f"{site.url('/dead')}  HTTP 404 Not Found\n    on {site.url()}\n"


def test_feed_a_search_index(cook, crawld, site):
    def titles():
        cook("Feed a search index from the changes")
        with contextlib.closing(sqlite3.connect(crawld.folder / "search.db")) as index:
            return [title for (title,) in index.execute("SELECT title FROM pages WHERE pages MATCH 'water'")]

    assert titles() == titles() == ["Kettle"]
    site.routes |= {"/a": answer(status=404), "/dead": page(title="Tap", text="gives water")}
    assert titles() == ["Tap"]
