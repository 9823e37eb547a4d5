"""Writes the feed. All crawled text is of the type `text`, so no reader takes it for markup."""

import itertools
import re
import time
import uuid
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lxml import etree

from crawld.model.records import Firing, Job, LogEntry, Run
from crawld.model.times import rfc3339
from crawld.outputs.conditions import firings
from crawld.outputs.reports.run_report import RunReport
from crawld.outputs.terminal import printable
from crawld.store.reader import Reader

_MOST_LINES, _LONGEST_LINE = 100, 1000
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


class Entry(NamedTuple):
    id: str
    at: float
    title: str
    url: str
    text: str


def _id(store: Reader, *parts: object) -> str:
    """It outlasts a backup and a new name of the job."""
    return uuid.uuid5(uuid.NAMESPACE_URL, repr((store.meta("lineage") or store.meta("id"), *parts))).urn


def of_changes(store: Reader, job: Job, entries: Iterable[LogEntry]) -> Iterator[Entry]:
    for number, of_run in itertools.groupby(entries, lambda entry: entry.run):
        report = RunReport(store, job, store.run(job.id, number) or Run(job.id, number, False, 0), folds_shared=False)
        for entry in of_run:
            item = report.of_entry(entry)
            lines = [str(line)[:_LONGEST_LINE] for line in item.lines if line.sign != "@"]
            lines = [*lines[:_MOST_LINES], *["…"] * (len(lines) > _MOST_LINES)]
            said = "\n".join(filter(None, [item.final_url and f"to {item.final_url}", *lines, item.remark]))
            title = f"{(entry.change or '').capitalize()}: {item.title or entry.url}"
            yield Entry(_id(store, entry.seq), entry.at, title, entry.url, said or entry.url)


def of_firings(store: Reader, fired: Iterable[Firing]) -> Iterator[Entry]:
    for each in fired:
        said = firings.in_words(each)
        yield Entry(
            _id(store, each.seq, each.key),
            each.at,
            f"{each.rule}: {said}",
            each.url,
            f"{each.title or each.url}\n{said}",
        )


def _element(tag: str, text: str | None = None, **attributes: str) -> bytes:
    element = etree.Element(tag, attributes)
    element.text = text and _NOT_IN_XML.sub("", printable(text, keep="\n\t"))
    return etree.tostring(element, encoding="utf-8") + b"\n"


def document(store: Reader, jobs: list[Job], entries: Iterable[Entry], updated: float | None = None) -> Iterator[bytes]:
    yield b'<?xml version="1.0" encoding="utf-8"?>\n<feed xmlns="http://www.w3.org/2005/Atom">\n'
    yield _element("id", _id(store, *(job.key for job in jobs)))
    yield _element("title", f"crawld: {', '.join(job.name for job in jobs)}", type="text")
    yield _element("updated", rfc3339(time.time() if updated is None else updated))
    yield b"<author><name>crawld</name></author>\n"
    for entry in entries:
        yield b"<entry>\n" + _element("id", entry.id) + _element("title", entry.title[:_LONGEST_LINE], type="text")
        yield _element("updated", rfc3339(entry.at)) + _element("link", href=entry.url)
        yield _element("content", entry.text, type="text") + b"</entry>\n"
    yield b"</feed>\n"
