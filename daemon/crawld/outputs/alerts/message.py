"""An alert's words: a run's warnings and changes, in as much room as a service has."""

import itertools
import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from crawld.compare import word_diff
from crawld.model.records import Job, Run
from crawld.model.times import counted
from crawld.outputs.reports.lists import CHANGES
from crawld.outputs.reports.run_report import ReportItem, RunReport
from crawld.outputs.terminal import printable
from crawld.rules import urls
from crawld.store.reader import Reader

_MOST_OF_A_KIND = 10
_MOST_LINES = 4
_CONTEXT = 40
_LONGEST_LINE = 240
# Chat services read these as mentions, links and markup, and no escape works in all of them.
_LOOK_ALIKES = str.maketrans("@<>*_`~|[]\\#&", "＠‹›∗＿ˋ∼│［］∖＃＆")
_SAFE_IN_A_URL = "/:?=&%#+,;!$-._"


class Paragraph(NamedTuple):
    """It is told whole or not at all."""

    text: str
    url: str | None = None
    details: tuple[str, ...] = ()


class Message(NamedTuple):
    title: str  # of our own words alone, since it becomes a header
    is_warning: bool
    parts: list[Paragraph]
    untold: int = 0  # more things, which have no part
    for_the_rest: str = ""

    def body(self, room: int, *, is_for_chat: bool) -> str:
        """`room` is in bytes of UTF-8."""
        texts = [_spelled(part, is_for_chat) for part in self.parts]
        for count in range(len(texts), -1, -1):
            left_out = self.untold + len(texts) - count
            ending = [f"And {left_out:,} more. All is in: {self.for_the_rest}"] if left_out else []
            if len((body := "\n\n".join([*texts[:count], *ending])).encode()) <= room:
                return body or "Nothing has changed."
        return f"See: {self.for_the_rest}".encode()[:room].decode(errors="ignore")


def _spelled(part: Paragraph, is_for_chat: bool) -> str:
    lines = [printable(line) for line in (part.text, *(f"  {line}" for line in part.details))]
    if is_for_chat:
        lines = [line.translate(_LOOK_ALIKES).replace("://", ":∕∕") for line in lines]
    if part.url:
        lines.insert(1, f"  {quote(part.url, _SAFE_IN_A_URL) if is_for_chat else part.url}")
    return "\n".join(lines)


def for_a_test(job: str) -> Message:
    return Message(f"crawld: a test of {job}", False, [Paragraph("The alerts of this job will arrive here.")])


def is_wanted(summary: dict[str, Any], notify_on: tuple[str, ...]) -> bool:
    is_news = any("since_run" not in warning for warning in _warnings(summary)) or bool(_recoveries(summary))
    has = {"always": True, "changes": any(summary[kind] for kind in CHANGES), "warnings": is_news}
    return any(has[occasion] for occasion in notify_on)


def _warnings(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """That one channel is failing is no news for the others, night after night."""
    return [warning for warning in summary["warnings"] if warning["code"] != "notice_failed"]


def _recoveries(summary: dict[str, Any]) -> list[dict[str, Any]]:
    return [hint for hint in summary["hints"] if hint["code"] == "site_back"]


def of_changes(store: Reader, job: Job, run: Run, seqs: list[int]) -> Message:
    """Those that a poll or `refresh` has brought while a run is going."""
    report, entries = RunReport(store, job, run), sorted(store.log_entries(seqs), key=lambda entry: entry.seq)
    kinds = Counter[str | None](entry.change for entry in entries)
    parts = [
        _told((entry.change or "").capitalize(), report.of_entry(entry)) for entry in entries[: 2 * _MOST_OF_A_KIND]
    ]
    counts = ", ".join(f"{kinds[kind]:,} {kind}" for kind in CHANGES if kinds[kind])
    command = shlex.join(["crawld", "changes", "--job", job.name, "--run", str(run.number)])
    return Message(
        f"crawld: {job.name}, during run {run.number}: {counts}", False, parts, len(entries) - len(parts), command
    )


def without_told(store: Reader, run: Run, summary: dict[str, Any]) -> dict[str, Any]:
    """A run's summary, less the changes that have had an alert of their own."""
    told = Counter[str | None](entry.change for entry in store.log_entries(run.told))
    return summary | {kind: summary[kind] - told[kind] for kind in CHANGES}


def of_run(store: Reader, job: Job, run: Run, summary: dict[str, Any]) -> Message:
    report, warnings = RunReport(store, job, run), _warnings(summary)
    summary = report.with_moves(summary)
    counts = [counted(len(warnings), "warning")] * bool(warnings)
    counts += ["the site is back"] * bool(recoveries := _recoveries(summary))
    counts += [f"{summary[kind]:,} {kind}" for kind in CHANGES if summary[kind]]
    parts = [
        Paragraph(f"Warning: {each['advice']}", None, tuple(map(urls.readable, each["examples"][:2])))
        for each in warnings
    ]
    parts += [Paragraph(each["advice"]) for each in recoveries]
    told = set(run.told)
    own = list(
        itertools.islice((item for item in report.own() if item.seq not in told or item.count > 1), _MOST_OF_A_KIND)
    )
    parts += [_told("Changed", item) for item in own]
    untold = min(report.digest.own_count if run.digest else summary["changed"], summary["changed"]) - sum(
        item.count for item in own
    )
    for kind in ("gone", "moved", "new", "removed"):
        items = list(itertools.islice((item for item in report.of_kind(kind) if item.seq not in told), _MOST_OF_A_KIND))
        parts += [_told(kind.capitalize(), item) for item in items]
        untold += summary[kind] - len(items)
    for group in report.digest.shared[:_MOST_OF_A_KIND]:
        item, what = (
            report.shared(group),
            "A part that changes on nearly every visit" if group.is_restless else "The same edit",
        )
        parts.append(
            Paragraph(f"{what}, on {counted(group.count, 'page')} such as", next(iter(item.urls), None), _short(item))
        )
    untold += len(report.digest.shared[_MOST_OF_A_KIND:])
    title = f"crawld: {job.name}, run {run.number}: {', '.join(counts) or 'no change'}"
    command = shlex.join(["crawld", "report", "--job", job.name, "--run", str(run.number)])
    return Message(title, bool(warnings), parts, max(untold, 0), command)


def _told(kind: str, item: ReportItem) -> Paragraph:
    duplicates = f", and {counted(item.count - 1, 'duplicate')}" if item.count > 1 else ""
    moved = (f"to {urls.readable(item.final_url)}",) if item.final_url else ()
    return Paragraph(f"{kind}: {_cut(item.title or 'a page')}{duplicates}", item.urls[0], moved + _short(item))


def _short(item: ReportItem) -> tuple[str, ...]:
    lines = list(_edits(item))
    more = [f"and {counted(len(lines) - _MOST_LINES, 'more line')}"] * (len(lines) > _MOST_LINES)
    return (*map(_cut, lines[:_MOST_LINES]), *more)


def _edits(item: ReportItem) -> Iterator[str]:
    for line in item.lines:
        if line.former:
            yield word_diff.in_one_line(line.former, line, _CONTEXT, _change)
        elif line.key and not line.marks:
            yield f"{'added' if line.sign == '+' else 'removed'}: {line.text}"


def _change(was: str, became: str) -> str:
    return f"«{_cut(was, _CONTEXT)} → {_cut(became, _CONTEXT)}»"


def _cut(text: str, most: int = _LONGEST_LINE) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
