"""A rescue from start to end, with the repair of all but the pages."""

import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec

from crawld.exceptions import BusyError, StoreError, UsageError
from crawld.model.records import Cookie, Job, Run
from crawld.model.times import counted
from crawld.parse import compression
from crawld.rules import urls
from crawld.settings.config import job_name
from crawld.settings.schema import DaemonSettings, parse_stored
from crawld.store import connection, copies, folder, sqlite, verify
from crawld.store.rescue.losses import Losses
from crawld.store.rescue.pages import PageRepairer
from crawld.store.rescue.salvage import Salvage
from crawld.store.writer import Store, Transaction

_WORKED_OUT_ANEW = {"sites", "counters", "series"}
_DROPPED = {"urls": "URL", "answers": "earlier or unused response", "links": "list"}


def rescue(location: DaemonSettings, into: Path) -> tuple[dict[str, int], Losses]:
    """Makes `into` a state folder that verifies. The damaged store stays as it is."""
    if not connection.exists(location):
        connection.for_reading(location)  # says that there is none
    if location.store is None and (holder := folder.holder(location.state)):
        raise BusyError(f"crawld (pid {holder.get('pid')}) is writing to {location.state}; stop it first")
    losses = Losses()
    with (
        copies.new_state(into, location.state) as draft,
        Store(sqlite.open_for_writing(draft, lambda **_: None)) as store,
    ):
        with store.write() as tx:
            salvage = Salvage(tx.db)
            if location.store:
                with closing(connection.for_reading(location)) as source:
                    salvage.from_database(source)
                    tx.db.change("set_last_seq", seq=source.value("last_seq"))
            else:
                salvage.from_file(location.state / folder.DATABASE)
            _repair(tx, salvage, losses)
        with store.snapshot():
            if problem := next(verify.problems(store), None):
                raise StoreError(f"the rescued store does not verify ({problem}), so none was kept")
            return verify.sizes(store), losses


def _repair(tx: Transaction, salvage: Salvage, losses: Losses) -> None:
    for table in sorted((+salvage.lost).keys() - _WORKED_OUT_ANEW):
        losses.others.append(f"{counted(salvage.lost[table], 'unreadable piece')} of the table {table}")
    for table in sorted((+salvage.reset).keys() - _WORKED_OUT_ANEW):
        losses.others.append(f"{counted(salvage.reset[table], 'field')} in the table {table}")
    politeness = _repair_meta(tx)
    jobs = _repaired_jobs(tx, losses)
    known_urls = sum(count for *_, count in tx.db.rows("all_counters"))
    pages = PageRepairer(tx, jobs, politeness, losses)
    pages.fix()
    losses.others += [
        f"{counted(count, _DROPPED[what])}" + " of links" * (what == "links")
        for what, count in (+pages.dropped).items()
    ]
    tx.db.execute("DELETE FROM counters")
    for query in (
        "recount_counters",
        "drop_quiet_hosts",
        "repair_log",
        "drop_strangers_entries",
        "drop_strangers_inputs",
    ):
        tx.db.change(query)
    _drop_unreadable(tx, jobs)
    if damaged := verify.damaged_manifests(tx):
        losses.others.append(f"{counted(len(damaged), 'part')} of what past runs recorded of their URLs")
    for job_id, run, last_id in damaged:
        tx.db.change("drop_manifest_part", job=job_id, run=run, last_id=last_id)
    _repair_series(tx)
    may_lack_urls = bool(pages.dropped["urls"] or pages.dropped["links"]) or verify.sizes(tx)["urls"] < known_urls
    if may_lack_urls:
        losses.others.append("some of what the crawl knew, so a full run is due, which finds it again")
    for job in jobs:
        _plan_runs(tx, job, needs_full_run=may_lack_urls)


def _repair_meta(tx: Transaction) -> str:
    """Keeps the facts that cannot be worked out again, and returns the politeness."""
    found: dict[str, Any] = {}
    for name, kind in {"id": str, "lineage": str, "politeness": str, "paused": bool, "clock_skew": float}.items():
        with suppress(ValueError):
            if isinstance(value := tx.meta(name), kind):
                found[name] = value
    tx.db.execute("DELETE FROM meta")
    # As a backup does, it gets a new id. It keeps its output folders by its lineage, or else by knowing their files.
    lineage = found.pop("id", None)
    found = {"lineage": lineage, "may_adopt": "any"} | found
    found["politeness"] = "domain" if found.get("politeness") == "domain" else "host"
    for name, value in found.items():
        tx.set_meta(name, value)
    return str(found["politeness"])


def _repaired_jobs(tx: Transaction, losses: Losses) -> list[Job]:
    jobs = {job.id: job for job in tx.jobs(deleted_too=True)}
    with_urls = {number for (number,) in tx.db.rows("jobs_of_urls")}
    for number in sorted(with_urls - jobs.keys()):
        if tx.runs(number):  # else it is a URL's id that is damaged
            name = "default" if len(with_urls) == 1 and not tx.job_named("default") else f"job-{number}"
            jobs[number] = Job(number, name, full_run=1)
            losses.others.append(f"the name and the settings of a job, which is now {name}")
    for job in jobs.values():
        _repair_job(tx, job, losses)
        job.deleted = job.deleted and job.id not in with_urls
        job.full_run = min(max(job.full_run, job.id in with_urls), job.last_run)
    return list(jobs.values())


def _repair_job(tx: Transaction, job: Job, losses: Losses) -> None:
    try:
        job_name(job.name.partition("~")[0])
    except UsageError:
        job.name = f"job-{job.id}"
        losses.others.append(f"the name of a job, which is now {job.name}")
    for settings in (job.settings, job.overrides):
        for key in parse_stored(settings)[1]:
            del settings[key]
            losses.others.append(f"the setting {key!r} of {job.name}")
    job.last_run = max([job.last_run, 1 if job.full_run else 0, *(run.number for run in tx.runs(job.id))])
    job.compacted_seq = min(max(job.compacted_seq, 0), tx.last_seq())
    job.pruned_run = min(job.pruned_run, job.last_run)
    job.listed = [url for url in job.listed if urls.with_route(url) == url]
    job.probe_origins, job.software, job.leader, job.output_node = [], [], None, None


def _drop_unreadable(tx: Transaction, jobs: list[Job]) -> None:
    for job in jobs:
        for deferred in tx.pending_links(job.id, 1 << 30):
            try:
                compression.unpack_links(deferred.compressed)
            except ValueError:
                tx.db.execute(f"DELETE FROM pending_links WHERE id = {deferred.id}")
        job.has_pending_links = bool(tx.pending_links(job.id, 1))
    for rows in tx.db.stream("jars", ("job", "domain", "cookies"), 500):
        for job_id, domain, text in rows:
            try:
                msgspec.json.decode(text, type=list[Cookie])
            except msgspec.DecodeError:
                tx.delete_jars(job_id, [domain])


def _repair_series(tx: Transaction) -> None:
    """Readers of the feed have seen seqs whose entries may be pruned or lost, so that series keeps its value."""
    highest = {"log": min(max(tx.last_seq(), 0), 1 << 48)}
    for name, number in tx.db.rows("highest_ids"):
        highest[name] = max(highest.get(name, 0), number or 0)
    tx.db.execute("DELETE FROM series")
    tx.db.insert("series", ("name", "value"), list(highest.items()))


def _plan_runs(tx: Transaction, job: Job, *, needs_full_run: bool) -> None:
    """What is queued needs a run to be fetched in."""
    if tx.totals(job.id, job.full_run).queued and tx.unfinished_run(job) is None:
        job.last_run += 1
        job.full_run = job.full_run or job.last_run
        tx.save_run(Run(job.id, job.last_run, False, time.time(), "links"))
    job.run_waiting = job.run_waiting or (needs_full_run and job.full_run > 0)
    tx.save_job(job)
