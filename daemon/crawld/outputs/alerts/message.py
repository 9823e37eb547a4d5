"""An alert's words: a run's warnings and changes, in as much room as a service has."""

import itertools
import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from crawld.compare import word_diff
from crawld.model.findings import title_of
from crawld.model.records import Firing, Job, Run
from crawld.model.times import counted
from crawld.outputs import lookup
from crawld.outputs.alerts.warnings import News
from crawld.outputs.conditions import firings
from crawld.outputs.reports.lists import CHANGES
from crawld.outputs.reports.run_report import ReportItem, RunReport
from crawld.outputs.terminal import printable
from crawld.rules import urls
from crawld.store.reader import Reader

MOST_MATCHES = 1000
_MOST_OF_A_KIND, _MOST_FIRINGS = 10, 100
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
    matches: tuple[dict[str, Any], ...] = ()  # for a program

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


def occasions(job: Job) -> set[str]:
    """A job with rules tells of other changes only if it says so."""
    settings = lookup.settings_of(job)
    chosen = {"warnings"} if settings.alerts and "notify_on" not in job.settings else set(settings.notify_on)
    return chosen | {"changes", "warnings"} if "always" in chosen else chosen


def of_firings(job: Job, when: str, fired: list[Firing]) -> Message:
    """Equal ones are told together."""
    groups: dict[tuple[str, str], list[Firing]] = {}
    for each in fired:
        groups.setdefault((each.rule, firings.in_words(each)), []).append(each)
    parts = []
    for (rule, said), (first, *others) in itertools.islice(groups.items(), _MOST_FIRINGS):
        also = [f"and on {counted(len(others), 'other page')}"] * bool(others)
        parts.append(
            Paragraph(f"{rule}: {_cut(first.title or 'a page')}", first.url, (_cut(said, 2 * _LONGEST_LINE), *also))
        )
    counts = Counter(rule for rule, _ in groups)
    title = f"crawld: {job.name}, {when}: {', '.join(f'{rule} ({count:,})' for rule, count in counts.items())}"
    command = shlex.join(["crawld", "changes", "--alerts", "--job", job.name, "--run", str(fired[0].run)])
    matches = tuple(firings.as_json(each, job.name) for each in fired[:MOST_MATCHES])
    return Message(title, False, parts, len(groups) - len(parts), command, matches)


def joined(first: Message | None, second: Message) -> Message:
    if first is None:
        return second
    title = f"{first.title}, {second.title.rpartition(': ')[2]}".removesuffix(", no change")
    parts, untold = first.parts + second.parts, first.untold + second.untold
    return Message(title, second.is_warning, parts, untold, first.for_the_rest, first.matches)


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


def of_run(store: Reader, job: Job, run: Run, summary: dict[str, Any], news: News) -> Message | None:
    """None if the run is no occasion for one."""
    wanted, recoveries, warnings = occasions(job), _recoveries(summary), news.warnings
    warnings = summary["warnings"] if "always" in wanted else warnings  # those that last are wanted too
    tells_changes = "changes" in wanted or not job.settings.get("alerts")
    has = {
        "always": True,
        "changes": any(summary[kind] for kind in CHANGES),
        "warnings": warnings or news.over or recoveries,
    }
    if not any(has[occasion] for occasion in wanted):
        return None
    report, over = RunReport(store, job, run), [] if recoveries else news.over
    summary = report.with_moves(summary)
    counts = [counted(len(warnings), "warning")] * bool(warnings)
    counts += ["the site is back"] * bool(recoveries) + [f"{counted(len(over), 'warning')} over"] * bool(over)
    counts += [f"{summary[kind]:,} {kind}" for kind in CHANGES if summary[kind] and tells_changes]
    parts = [
        Paragraph(f"Warning: {each['advice']}", None, tuple(map(urls.readable, each["examples"][:2])))
        for each in warnings
    ]
    parts += [Paragraph(each["advice"]) for each in recoveries]
    parts += [Paragraph(f"This warning is over: {title_of(key.partition(' ')[0])} ({key}).") for key in over]
    of_changes, untold = _changes_of_run(report, run, summary) if tells_changes else ([], 0)
    title = f"crawld: {job.name}, run {run.number}: {', '.join(counts) or 'no change'}"
    command = shlex.join(["crawld", "report", "--job", job.name, "--run", str(run.number)])
    return Message(title, bool(warnings), parts + of_changes, untold, command)


def _changes_of_run(report: RunReport, run: Run, summary: dict[str, Any]) -> tuple[list[Paragraph], int]:
    """With how many more there are."""
    told = set(run.told)
    own = list(
        itertools.islice((item for item in report.own() if item.seq not in told or item.count > 1), _MOST_OF_A_KIND)
    )
    parts = [_told("Changed", item) for item in own]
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
    return parts, max(untold, 0)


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
