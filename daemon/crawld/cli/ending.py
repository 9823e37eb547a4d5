"""How the commands end that wait for a run."""

import signal
from typing import Any

import click

from crawld.settings.schema import is_channel

WITH_WARNINGS = 3
STRICT = click.option("--strict", is_flag=True, help="Exit with status 3 after a run with warnings.")
QUIET = click.option("-q", "--quiet", is_flag=True, help="Print nothing after a run without warnings.")


def exit_status(summary: dict[str, Any], *, strict: bool, stopped_by: int | None = None) -> int:
    if summary["ended"] == "interrupted":
        return 128 + (stopped_by or signal.SIGTERM)
    if strict and summary["warnings"]:
        return WITH_WARNINGS
    has_only_other_types = "content_type" in summary["skips"] and not summary["warnings"]
    was_read = summary["ok"] or summary["gone"] or has_only_other_types
    has_lost_output = not all(map(is_channel, summary["output_errors"]))
    return 1 if summary["ended"] == "network" or not was_read or has_lost_output else 0


def has_gone_well(summary: dict[str, Any]) -> bool:
    return not (summary["warnings"] or summary["output_errors"] or exit_status(summary, strict=False))
