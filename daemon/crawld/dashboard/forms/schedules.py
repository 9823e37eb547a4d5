"""A schedule and a time zone as pickers, and in words."""

import re
import time
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from crawld.model.times import clock_face, counted
from crawld.settings import schedule as when

_AT_A_TIME = re.compile(r"([0-5]?[0-9]) ([01]?[0-9]|2[0-3]) \* \* ([0-6*])")
_SPANS = ((86400, "day"), (3600, "hour"), (60, "minute"), (1, "second"))
_USUAL = {"kind": "none", "time": "02:00", "day": "1", "number": "6", "unit": "h", "line": ""}


def parts(value: Any) -> dict[str, str]:
    """What the picker's controls show for it."""
    found, text = dict(_USUAL), str(value or "none")
    if at := _AT_A_TIME.fullmatch(text):
        found |= {"kind": "daily" if at[3] == "*" else "weekly", "time": f"{at[2]:0>2}:{at[1]:0>2}"}
        found["day"] = at[3].replace("*", "1")
    elif every := re.fullmatch(r"every ([1-9][0-9]{0,5})([mhd])", text):
        found |= {"kind": "every", "number": every[1], "unit": every[2]}
    elif text != "none":
        found |= {"kind": "line", "line": " ".join(text.split())}
    return {f"schedule_{name}": part for name, part in found.items()}


def value(form: Mapping[str, str]) -> str | None:
    """Raises ValueError."""
    kind, clock, day, number, unit, line = (
        form.get(f"schedule_{name}", usual).strip() for name, usual in _USUAL.items()
    )
    if kind in ("daily", "weekly"):
        if not (at := re.fullmatch(r"([0-9]{1,2}):([0-9]{2})", clock)):
            raise ValueError("expected a time such as 02:00")
        return f"{int(at[2])} {int(at[1])} * * {day if kind == 'weekly' else '*'}"
    if kind == "line" and re.fullmatch(r"(?i)every\s+[\d.]+", line):
        raise ValueError(f"{line!r} needs a unit, as in {line}h for hours")
    return f"every {number}{unit}" if kind == "every" else line if kind == "line" else None


def in_words(text: Any, zone_name: Any) -> str:
    """With the clock time of the next run. Raises ValueError."""
    if text in (None, "none"):
        return "Only when asked."
    schedule, zone = when.schedule(text), None if zone_name in (None, "", "local") else when.timezone(zone_name)
    if schedule.cron is None:
        size, unit = next(each for each in _SPANS if schedule.interval % each[0] < 1)
        return f"Every {counted(round(schedule.interval / size), unit).removeprefix('1 ')}."
    from cronsim import CronSim

    said = CronSim(schedule.cron, datetime(2000, 1, 1)).explain()
    where = f"{zone.key.rpartition('/')[2].replace('_', ' ')} time" if zone else "by the clock of crawld's machine"
    return f"{said}, {where}. The next time is {clock_face(schedule.next_after(time.time(), zone), zone)}."


@cache
def zones() -> list[tuple[str, str]]:
    """Each with a label that starts with its city, so that typing finds it."""
    regions = ("Africa", "America", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific")
    cities = [
        (zone.rpartition("/")[2].replace("_", " "), zone) for zone in available_timezones() if zone.startswith(regions)
    ]
    others = [(city, zone) for city, zone in when.CITIES.items() if city.isascii()]
    labelled = [(zone, f"{city} ({zone})") for city, zone in sorted([*cities, *others])]
    return [("", "That of crawld's machine"), ("UTC", "UTC"), *labelled]
