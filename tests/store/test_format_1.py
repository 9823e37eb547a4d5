"""A state of the first format. Every later version must open it whole, and go on with it.

`crawld.db` and `postgres.sql` hold the same: two runs of `docs`, a piped list, and a partial run that is paused.
`shown.json` is what that version showed of them.
"""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import postgres as postgresql
from tests.support.sites import page

FIXTURE = Path(__file__).with_name("format_1")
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


@pytest.mark.each_store
def test_it_opens_whole_and_goes_on(crawld, store, site):
    if store:
        restore = [postgresql.programs() / "psql", "-q", "-vON_ERROR_STOP=1", "-f", FIXTURE / "postgres.sql", store]
        subprocess.run(restore, check=True, stdout=subprocess.DEVNULL)
    else:
        crawld.state.mkdir()
        shutil.copy(FIXTURE / "crawld.db", crawld.state)
    expected = json.loads((FIXTURE / "shown.json").read_text())
    assert like(expected, shown(crawld)) == expected and crawld.problems() == []  # readers leave it as it is
    with crawld.opened():  # which migrates it
        pass
    assert like(expected, shown(crawld)) == expected and crawld.problems() == []

    # The stored URLs are on a fixed port, so this run's site stands in as their proxy.
    site.routes[f"{ORIGIN}/queued"] = page(title="At last")
    crawld.post("resume", job="docs")
    assert crawld.crawl(job="docs", proxy=site.origin)["last_run"]["new"] == 1
    [request] = site.requests(f"{ORIGIN}/queued")
    assert request.headers["cookie"] == "visitor=7" and crawld.problems() == []
