"""A state of each released format. Every later version must open it whole, and go on with it.

`crawld.db` and `postgres.sql` hold the same: two runs of `docs`, a piped list, and a partial run that is paused.
From format 2 on, they also have a job `shop` whose losses are held back.
From format 3 on, `docs` has a rule that has fired, and an old version that is a delta.
`shown.json` is what that version showed.
"""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from tests.support import postgres as postgresql
from tests.support.sites import page

ORIGIN = "http://127.0.0.77:18477"


def shown(crawld):
    fields = ("url", "outcome", "reason", "status", "depth", "title", "encoding", "html", "links", "fetched_at")
    return {
        "status": crawld.get("status")["jobs"],
        "runs": crawld.get("runs"),
        "changes": crawld.get("changes", since=0),
        "errors": crawld.get("errors"),
        "rows": crawld.rows(*fields, everything=True),
        "inputs": crawld.rows("url", job="list", per_input=True),
        "why": crawld.get("why", url=f"{ORIGIN}/edited", job="docs"),
        "diff": crawld.get("diff", url=f"{ORIGIN}/edited", job="docs"),
    }


def like(old, new):
    """`new` without the fields that were added since."""
    if isinstance(old, dict):
        return {key: like(value, new[key]) for key, value in old.items()}
    return [like(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def restore(crawld, number):
    """Returns what its own version showed of the state."""
    fixture = Path(__file__).with_name(f"format_{number}")
    if crawld.store:
        psql = [postgresql.programs() / "psql", "-q", "-vON_ERROR_STOP=1", "-f", fixture / "postgres.sql", crawld.store]
        subprocess.run(psql, check=True, stdout=subprocess.DEVNULL)
    else:
        crawld.state.mkdir()
        shutil.copy(fixture / "crawld.db", crawld.state)
    return json.loads((fixture / "shown.json").read_text())


@pytest.mark.each_store
@pytest.mark.parametrize("number", [1, 2, 3])
def test_it_opens_whole_and_goes_on(crawld, site, number):
    expected = restore(crawld, number)
    assert like(expected, shown(crawld)) == expected and crawld.problems() == []  # the first reader upgrades it

    # The stored URLs are on a fixed port, so this run's site stands in as their proxy.
    site.routes[f"{ORIGIN}/queued"] = page(title="At last")
    crawld.post("resume", job="docs")
    assert crawld.crawl(job="docs", proxy=site.origin)["last_run"]["new"] == 1
    [request] = site.requests(f"{ORIGIN}/queued")
    assert request.headers["cookie"] == "visitor=7" and crawld.problems() == []


@pytest.mark.each_store
def test_the_history_and_the_alerts_of_format_3_are_there(crawld):
    restore(crawld, 3)
    [first] = crawld.rows("html", job="docs", run=1, match="/edited")
    assert "<b class=price>120" in first["html"]
    assert [(each["rule"], each["said"]) for each in crawld.get("alerts", job="docs", since=0)] == [
        ("cheap", "«120 → 90»")
    ]


@pytest.mark.each_store
def test_the_bad_rows_of_a_seed_file_keep_their_places(crawld):
    restore(crawld, 2)
    bad = "inputs (source, line, problem) VALUES (1, 8, 'entry 5: no URL: at all'), (1, 9, 'line 4: no URL')"
    if crawld.store:
        psql = [postgresql.programs() / "psql", "-qc", f"INSERT INTO crawld.{bad}", crawld.store]
        subprocess.run(psql, check=True)
    else:
        with contextlib.closing(sqlite3.connect(crawld.state / "crawld.db")) as db, db:
            db.execute(f"INSERT INTO {bad}")
    details = [row["detail"] for row in crawld.rows("detail", job="list", per_input=True)]
    assert details[1:] == ["line 3: not an http or https URL", "entry 5: no URL: at all", "line 4: no URL"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.parametrize("kind", ["a backup", "read-only"])
def test_a_backup_and_a_read_only_state_are_read_through_a_copy(crawld, monkeypatch, number, kind):
    expected, path = restore(crawld, number), crawld.state / "crawld.db"
    if kind == "a backup":
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE meta SET name = 'lineage' WHERE name = 'id'")
    else:
        monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    before = path.read_bytes()
    assert like(expected, shown(crawld)) == expected and crawld.problems() == [] and path.read_bytes() == before


@pytest.mark.each_store
@pytest.mark.parametrize("number", [2, 3])
def test_losses_that_were_held_back_can_be_accepted(crawld, number):
    restore(crawld, number)
    assert [row["stale"] for row in crawld.rows("stale", job="shop")].count(True) == 6
    crawld.run("accept", "shop")
    assert [change["change"] for change in crawld.get("changes", job="shop", since=0)].count("gone") == 6
    assert len(crawld.rows("url", job="shop")) == 1 and crawld.problems() == []


@pytest.mark.each_store
def test_a_list_of_format_2_goes_by_its_first_host(crawld):
    restore(crawld, 2)
    with crawld.opened() as state:
        [job] = [job for job in state.store.jobs() if job.name == "list"]
        sites = state.store.sites({row.site for rows in state.store.batches(job, "all") for row in rows if row.seed})
    assert {site.list_start for site in sites} == {"127.0.0.77"}


@pytest.mark.sqlite_only
@pytest.mark.parametrize("number", [1, 2, 3])
def test_it_can_be_rescued_as_it_is(crawld, number):
    expected = restore(crawld, number)
    crawld.run("rescue", "rescued")
    crawld.state = crawld.folder / "rescued"
    assert like(expected["rows"], shown(crawld)["rows"]) == expected["rows"] and crawld.problems() == []
    assert crawld.rows_by_table()["pending_changes"] == (6 if number >= 2 else 0)
