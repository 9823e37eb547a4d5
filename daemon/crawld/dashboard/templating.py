"""Templates, in which everything is escaped, and the filters that they use."""

import json
import math
import time
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2

from crawld.compare.word_diff import Line
from crawld.dashboard import wording
from crawld.engine.status import HISTORY_SECONDS
from crawld.model.findings import title_of
from crawld.model.times import counted, spoken_duration, spoken_offset, spoken_size
from crawld.outputs.terminal import printable
from crawld.parse import words
from crawld.rules import urls

STATIC = Path(__file__).with_name("static")

_CONTEXT = 80  # characters


def _moment(value: str | float) -> datetime:
    return (datetime.fromisoformat(value) if isinstance(value, str) else datetime.fromtimestamp(value)).astimezone()


def _from_now(value: str | float) -> str:
    seconds = _moment(value).timestamp() - time.time()
    return spoken_offset(math.ceil(seconds))


def _roughly(value: str | float) -> str:
    seconds = _moment(value).timestamp() - time.time()
    size, unit = next(
        each for each in ((86400, "d"), (3600, "h"), (60, "min"), (1, "s")) if each[0] <= max(abs(seconds), 1)
    )
    return f"in {seconds / size:.0f} {unit}" if seconds > 0 else f"{-seconds / size:.0f} {unit} ago"


def address(path: str, **params: Any) -> str:
    query = urlencode({key: value for key, value in params.items() if value not in (None, "")})
    return f"{path}?{query}" if query else path


def _shortened(line: Line) -> list[tuple[str, bool]]:
    """Its pieces, with less of what has not changed."""
    pieces = list(line.pieces())
    for number, (text, is_marked) in enumerate(pieces):
        head, tail = _CONTEXT * (number > 0 or line.sign == " "), _CONTEXT * (number < len(pieces) - 1)
        if not is_marked and (line.marks or line.sign == " ") and len(text) > head + tail + _CONTEXT:
            pieces[number] = " … ".join([text[:head], text[len(text) - tail :]]), False
    return pieces


def _chart(samples: Sequence[tuple[float, float]]) -> dict[str, Any]:
    """Points in a box of 120 by 40. Each sample is its age in seconds and its value."""
    highest = max((value for _, value in samples), default=0)
    step = 10 ** math.floor(math.log10(max(highest, 1)))
    top = next(step * factor for factor in (1, 2, 5, 10) if step * factor >= highest)
    points = [(HISTORY_SECONDS - age, 39.5 - 39 * value / top) for age, value in samples] or [
        (0, 39.5),
        (HISTORY_SECONDS, 39.5),
    ]
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return {"line": line, "area": f"{points[0][0]:.1f},40 {line} {points[-1][0]:.1f},40", "top": top}


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: "" if value is None else printable(value, "\n\r\t") if type(value) is str else value,
    )
    environment.filters |= {
        "number": lambda value: f"{value:,}",
        "size": spoken_size,
        "duration": spoken_duration,
        "counted": counted,
        "from_now": _from_now,
        "date": lambda value: f"{_moment(value):%Y-%m-%d %H:%M %Z}",
        "clock": lambda value: f"{_moment(value):%H:%M:%S}",
        "chart": _chart,
        "plain": wording.plain,
        "sentence": wording.sentence,
        "reason": wording.of_reason,
        "finding_title": title_of,
        "marked": words.marked,
        "roughly": _roughly,
        "readable": urls.readable,
        "as_in": lambda piece, line: urls.readable_path(piece) if line.text.startswith("link: ") else piece,
        "shortened": _shortened,
        "as_setting": lambda value: json.dumps(value, ensure_ascii=False),
    }
    environment.globals["address"] = address
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
