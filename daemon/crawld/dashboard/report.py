"""The morning report: a run's changes, with their diffs."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup
from msgspec.structs import replace

from crawld.dashboard.templating import STATIC, render
from crawld.exceptions import NotFoundError
from crawld.model.records import Job, LogEntry, Run
from crawld.outputs.exports import changes
from crawld.outputs.reports import lists
from crawld.outputs.reports.listing import Listing
from crawld.outputs.reports.run_report import ReportItem, RunReport, runs_to_report
from crawld.store.manifests import UrlState
from crawld.store.past import Past
from crawld.store.reader import Reader

_IN_A_FILE = 1000
_LOSSES_NAMED = 10
_RUNS_ON_A_SCREEN = 5


@dataclass(frozen=True)
class Extent:
    """How much of a run is shown."""

    limit: int
    seconds: float | None = None  # for each search
    kind: str | None = None  # only this section
    edit: int | None = None  # only the pages that share this
    after: int = 0


def of_job(store: Reader, job: Job, number: int | None, extent: Extent) -> list[dict[str, Any]]:
    """Of the runs that have followed the full one, a screen tells the latest and names the others."""
    runs = runs_to_report(store, job, number)
    shown = runs if extent.seconds is None else [runs[0], *runs[1:][-_RUNS_ON_A_SCREEN:]]
    return [_of_run(store, job, run, extent) | {"runs_left_out": len(runs) - len(shown)} for run in shown]


def _of_run(store: Reader, job: Job, run: Run, extent: Extent) -> dict[str, Any]:
    report = RunReport(store, job, run)
    summary = report.with_moves(lists.run_summary(store, job, run))
    shared = [] if extent.kind not in (None, "changed", "shared") else report.digest.shared
    own_count = report.digest.own_count if run.digest else summary["changed"]
    sections = []
    if extent.edit is not None:
        groups = [group for group in shared if group.keys[0] == extent.edit]
        if not groups:
            raise NotFoundError(f"run {run.number} has no such edit")
        shared, sharing = groups, report.sharing(groups[0], extent.after, extent.seconds)
        sections.append(_section("sharing", groups[0].count, sharing, report, extent))
    elif own_count and extent.kind in (None, "changed"):
        sections.append(_section("changed", own_count, report.own(extent.after, extent.seconds), report, extent))
    for kind in ("gone", "moved", "new", "removed") if extent.edit is None else ():
        if summary[kind] and extent.kind in (None, kind):
            sections.append(_section(kind, summary[kind], report.of_kind(kind, extent.after), report, extent))
    start = extent.after if extent.kind == "shared" else 0
    end = start + max(extent.limit // 2, 1)
    is_current = run.number == job.full_run
    losses = _losses(store, job, extent) if is_current else _past_losses(store, job, summary, extent)
    return {
        "run": summary,
        "is_current": is_current,  # so that the job's lists are its own
        "sections": sections,
        "shared": [(group, report.shared(group)) for group in shared[start:end]],
        "shared_after": end if end < len(shared) else None,
        "others": _other_changed(store, job, run, sections) if extent.seconds is None else [],
        "losses": [] if extent.kind or extent.edit else list(losses),
    }


def _other_changed(store: Reader, job: Job, run: Run, sections: list[dict[str, Any]]) -> list[LogEntry]:
    """So that a file names every page that has changed."""
    named = {url for section in sections for item in section["entries"] for url in (*item.urls, item.final_url)}
    return [entry for entry in changes.entries(store, 0, job.id, run.number) if entry.change and entry.url not in named]


def _section(kind: str, count: int, items: Iterator[ReportItem], report: RunReport, extent: Extent) -> dict[str, Any]:
    shown = list(itertools.islice(items, extent.limit))
    has_more = len(shown) == extent.limit and (extent.after or sum(item.count for item in shown) < count)
    more_after, report.scanned_to = shown[-1].seq if has_more else report.scanned_to, None
    return {"kind": kind, "count": count, "entries": shown, "more_after": more_after}


def _losses(store: Reader, job: Job, extent: Extent) -> Iterator[dict[str, Any]]:
    """They are no changes, and yet belong in the morning report."""
    totals = store.totals(job.id, job.full_run)
    counts = {"held_back": sum(count for _, count, _ in store.held_by_kind(job.id))}
    for show, count in (counts | {"failed": totals.failed, "suspect": totals.suspect}).items():
        if count:
            limit = _LOSSES_NAMED if extent.seconds else count
            rows, _ = Listing(store, job, show=show).page(0, limit, (extent.seconds or 60) / 4)
            yield {"show": show, "count": count, "rows": rows}


def _past_losses(store: Reader, job: Job, summary: dict[str, Any], extent: Extent) -> Iterator[dict[str, Any]]:
    """From the run's manifest."""
    counts = {show: summary[show] for show in ("held_back", "failed", "suspect") if summary[show]}
    limit = _LOSSES_NAMED if extent.seconds else math.inf
    until = time.monotonic() + (extent.seconds or 60)
    past, found = Past(store, {}), defaultdict[str, list[UrlState]](list)
    for state in past.states_of_run(job.id, summary["run"]) if counts else ():
        if state.run == summary["run"] and not state.asset:
            for show in (state.outcome, "held_back" if state.pending not in (None, "newcomer") else ""):
                if show in counts and len(found[show]) < limit:
                    found[show].append(state)
        if time.monotonic() > until:
            break
    for show, count in counts.items():
        rows = {row.id: row for row in store.urls([state.id for state in found[show]])}
        titles = {seq: each.title for seq, each in store.responses([s.version or 0 for s in found[show]]).items()}
        named = [
            (replace(rows[s.id], detail=s.detail), titles.get(s.version or 0)) for s in found[show] if s.id in rows
        ]
        if named:
            yield {"show": show, "count": count, "rows": named}


def as_file(store: Reader, jobs: list[Job], number: int | None) -> str:
    """One HTML file that needs nothing else, and runs no script."""
    having = [job for job in jobs if store.run(job.id, number or job.last_run)]
    if not (having or jobs):
        raise NotFoundError("the state holds no job")
    parts = [part for job in having or jobs for part in of_job(store, job, number, Extent(_IN_A_FILE))]
    return render("report_file.html", reports=parts, style=Markup((STATIC / "style.css").read_text()))
