"""Logs go to standard error: JSON lines, or text on a terminal."""

import logging
import os
import sys
import time
from collections import defaultdict
from collections.abc import Collection, MutableMapping
from dataclasses import dataclass
from typing import Any

import structlog

from crawld.outputs.exports.formats import json_line
from crawld.outputs.terminal import printable

_PRIORITIES = {"debug": 7, "info": 6, "warning": 4, "error": 3, "critical": 2}
# A long list may have one for each URL or host.
_REPEATED = ("fetch_failed", "page_suspect", "host_backoff", "origin_resting", "origin_given_up")
_IN_FULL, _THEN_EVERY = 20, 60.0


@dataclass
class _Count:
    logged: int = 0
    left_out: int = 0
    at: float = 0.0


class _Sampler:
    """Lets a run's first lines of each repeated event through, and then one a minute, with how many were left out."""

    def __init__(self) -> None:
        self._counts: defaultdict[tuple[str, str | None], _Count] = defaultdict(_Count)

    def __call__(self, _: Any, __: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
        if event["event"] == "run_started":
            for name in _REPEATED:
                self._counts.pop((name, event.get("job")), None)
        if event["event"] not in _REPEATED:
            return event
        count, now = self._counts[event["event"], event.get("job")], time.monotonic()
        if count.logged >= _IN_FULL and now < count.at + _THEN_EVERY:
            count.left_out += 1
            raise structlog.DropEvent
        count.logged, count.at = count.logged + 1, now
        if count.logged == _IN_FULL:
            event["hint"] = "from now on one a minute is logged; `crawld errors` and `crawld hosts` list all"
        if count.left_out:
            event["left_out"], count.left_out = count.left_out, 0
        return event


class _StandardError:
    """Looks the stream up each time, since a progress display swaps it. A closed one stops no crawl."""

    def write(self, line: str) -> None:
        try:
            sys.stderr.write(f"{line}\n")
            sys.stderr.flush()
        except (OSError, ValueError):
            pass

    debug = info = warning = error = critical = write


def _is_journal() -> bool:
    status = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"


def configure(
    level: str,
    style: str,
    *,
    without: Collection[str] = (),
    advice_alone: bool = False,
    only: Collection[str] | None = None,
) -> None:
    """`without` are events that the command shows in its own way. `advice_alone` cuts a finding to its sentence.

    With `only`, nothing else is logged below the level of an error.
    """
    as_text = style == "text" or (style == "auto" and sys.stderr.isatty())
    to_journal = _is_journal()

    def render(_: Any, method: str, event: MutableMapping[str, Any]) -> str:
        is_unwanted = only is not None and event["event"] not in only and method not in ("error", "critical")
        if event["event"] in without or is_unwanted:
            raise structlog.DropEvent
        if advice_alone and "advice" in event:
            line = printable(f"crawld: {event['level']}: {event['advice']}")
        elif as_text:
            fingerprint = "" if to_journal else f"{event['timestamp'][:19].replace('T', ' ')} "
            facts = (f"{key}={value}" for key, value in event.items() if key not in ("event", "level", "timestamp"))
            line = printable(f"{fingerprint}{event['level']:<7} {event['event']}  {' '.join(facts)}")
        else:
            line = json_line({"event": event["event"]} | {k: _encodable(v) for k, v in event.items()}).decode()[:-1]
        return f"<{_PRIORITIES.get(method, 6)}>{line}" if to_journal else line

    structlog.configure(
        processors=[
            *([] if level == "debug" else [_Sampler()]),
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso", utc=not as_text),
            structlog.processors.format_exc_info,  # as text, which shows no local variable
            render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.getLevelNamesMapping()[level.upper()]),
        logger_factory=lambda *_: _StandardError(),
    )
    # Libraries would log whole URLs and headers, and complain of what crawld reports itself.
    logging.lastResort = logging.NullHandler()


def _encodable(value: Any) -> Any:
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
