"""Remembers by which settings a job's rows were made, so that a reader with a cursor can be told what they changed."""

from collections.abc import Mapping
from typing import Any

from crawld.engine.record.job_writer import JobWriter
from crawld.settings.config import ROW_RULES


def of(name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {"name": name} | {key: settings.get(key, default) for key, default in ROW_RULES.items()}


def note_change(writer: JobWriter, before: dict[str, Any]) -> None:
    record = writer.job.record
    if before != of(record.name, record.settings) and (seq := writer.mark_job()):
        record.former_rules = [*(each for each in record.former_rules if each[0] > record.pruned_seq), (seq, before)]
