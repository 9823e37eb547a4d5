"""What a commit costs on PostgreSQL, and what becomes of one that meets another writer's."""

import itertools
from collections import Counter

import pytest

from crawld.cluster.balance import recipients
from crawld.engine.committer import Committer
from crawld.engine.loop import Engine
from crawld.store import pipeline
from crawld.store.errors import ConflictError
from crawld.store.postgres import Postgres
from tests.support.running import Crawld, wait_for
from tests.support.sites import page, redirect


@pytest.fixture
def shared(postgres, tmp_path):
    (tmp_path / "shared").mkdir()
    return Crawld(tmp_path / "shared", postgres.new_database())


def test_a_commit_takes_a_few_round_trips_whatever_its_pages(shared, new_site, monkeypatch):
    sites = [new_site() for _ in range(12)]
    for site in sites:
        site.otherwise = lambda r: page(
            *(f"{other.origin}/{year}/01/02/post" for other in sites for year in (2020, 2021)),
            *(f"http://outside{len(r.site.log)}-{number}.invalid/" for number in range(20)),
            *(f"/moved{number}" for number in range(4)),
            text=f"{r.target} {len(r.site.log)}",
        )
        site.routes = {f"/moved{number}": redirect(f"/here{number}") for number in range(4)}
    trips, costs, exchange, record = Counter(), [], pipeline.exchange, Engine._record

    def counted_exchange(connection, statements):
        trips[connection] += not any(b"pg_attribute" in statement.sql for statement in statements)  # once a table
        exchange(connection, statements)

    def counted_record(engine):
        before = trips[engine._store.db._connection]
        record(engine)
        costs.append(trips[engine._store.db._connection] - before)

    monkeypatch.setattr(pipeline, "exchange", counted_exchange)
    monkeypatch.setattr(Engine, "_record", counted_record)
    for _ in range(2):
        summary = shared.crawl(*(site.url() for site in sites), recrawl=True, hold_back=False)
    assert summary["last_run"]["changed"] == 12 * 7
    assert max(costs) <= 9


def test_fetching_goes_on_while_a_commit_waits(shared, new_site, monkeypatch):
    sites = [new_site() for _ in range(8)]
    for site in sites:
        site.tree(1)
    exchange, is_held = pipeline.exchange, []

    def hold_the_first_page(connection, statements):
        if not is_held and any(b"INSERT INTO answers" in statement.sql for statement in statements):
            is_held.append(True)
            wait_for(lambda: sum(len(site.targets) for site in sites) == 2 * 3)
        exchange(connection, statements)

    monkeypatch.setattr(pipeline, "exchange", hold_the_first_page)
    monkeypatch.setattr("crawld.engine.dispatch.dispatcher._COMMIT_WITHIN", 0.0)
    shared.crawl(*(site.url() for site in sites), threads=3, robots=False)
    assert len(shared.pages()) == 8 and is_held


@pytest.mark.parametrize("in_a_row", [1, 3])
def test_commits_that_meet_others_are_made_again(crawld, shared, new_site, monkeypatch, tmp_path, in_a_row):
    sites = [new_site(), new_site()]
    for site in sites:
        site.tree(40)
        site.routes["/7"] = redirect(sites[0].url("/8"), Set_Cookie="a=b")
    listed = [sites[0].url(f"/listed/{number}") for number in range(1500)]
    (tmp_path / "list.txt").write_text("\n".join([site.url() for site in sites] + listed))
    commit, transaction, tries = Postgres._commit, Committer.transaction, itertools.count()

    def fail_some(database):
        if database.has_a_shared_lock and next(tries) % (in_a_row + 1) < in_a_row:
            raise ConflictError("another writer was quicker")
        commit(database)

    def noting_the_lock_mode(committer, lock_mode=None):
        committer._store.db.has_a_shared_lock = bool(lock_mode and lock_mode.is_shared)
        return transaction(committer, *filter(None, [lock_mode]))

    monkeypatch.setattr(Postgres, "has_a_shared_lock", False, raising=False)
    monkeypatch.setattr(Postgres, "_commit", fail_some)
    monkeypatch.setattr(Committer, "transaction", noting_the_lock_mode)
    results = []
    for runner in (crawld, shared):
        for _ in range(2):
            runner.crawl(seed_file=tmp_path / "list.txt", recrawl=True, exclude="/listed/")
        runs = [{key: run[key] for key in ("ok", "new", "requests", "skipped")} for run in runner.get("runs")]
        inputs = runner.rows("url", "outcome", per_input=True)
        results.append((runs, inputs, sorted(map(str, runner.rows("url", "outcome", everything=True)))))
    assert results[0] == results[1] and shared.problems() == [] and next(tries) > 10


@pytest.mark.parametrize(
    "held", [[100, 0], [50, 50, 0], [25] * 4 + [0], [10] * 10 + [0], [34, 33, 33, 0, 0], [2, 2, 2, 0]]
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_join_moves_only_what_the_newcomers_get(held, order):
    held = dict(enumerate(held, 1))
    newcomers, threads, moves = [node for node in held if not held[node]], dict.fromkeys(held, 16), 0
    for node in [*held][::order] * 2:
        for recipient in recipients(node, held, threads):
            held[node], held[recipient], moves = held[node] - 1, held[recipient] + 1, moves + 1
    assert moves == sum(held[node] for node in newcomers) and max(held.values()) - min(held.values()) <= 1
