"""Dates as pages write them, in English and in Chinese."""

import re
from contextlib import suppress
from datetime import date, datetime
from email.utils import parsedate_to_datetime

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = r"(?P<month>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DAY = r"(?P<day>[0-3]?\d)"
_TIME = (
    r"(?:(?:[\s,T]|at|星期.|周.)*(?P<half>[上下]午)?\s*(?P<hour>[0-2]?\d)[:：时點点](?P<minute>[0-5]\d)"
    r"(?:[:：分](?P<second>[0-5]\d))?\s*(?P<meridiem>[ap](?=\.?m\b))?)?"
)
# A date of numbers alone that starts with the day or the month is ambiguous, and so is not read.
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE)
    for form in (
        rf"(?<!\d){_YEAR}\s*[-/.年]\s*(?P<month>[01]?\d)\s*[-/.月]\s*{_DAY}(?:\s*[日号]|(?!\d)|(?=\d\d:))",
        rf"\b{_MONTH}\s+{_DAY}(?:st|nd|rd|th)?,?\s+{_YEAR}",
        rf"\b{_DAY}(?:st|nd|rd|th)?\.?\s+{_MONTH},?\s+{_YEAR}",
    )
]
_IN_A_URL = re.compile(rf"[/t_-]{_YEAR}[/-]?(?P<month>[01]\d)[/-]?(?P<day>[0-3]\d)(?=[/_.-]|$)")


def stated(value: str) -> str | None:
    """A value that is meant for machines, in ISO 8601. It has a time and a zone only if the page gives them."""
    value = value.strip()
    with suppress(ValueError):
        return date.fromisoformat(value).isoformat()
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(value)
            return moment.isoformat(timespec="seconds") if moment.year > 1970 else None
    return within(value)


def within(said: str) -> str | None:
    """The first date in a line of text."""
    matches = sorted(filter(None, (form.search(said) for form in _FORMS)), key=re.Match.start)
    return next(filter(None, map(_iso, matches)), None)


def in_url(target: str) -> str | None:
    match = _IN_A_URL.search(target)
    return _iso(match) if match else None


def _iso(match: re.Match[str]) -> str | None:
    parts = match.groupdict()
    month = int(parts["month"]) if parts["month"].isdecimal() else _MONTHS.index(parts["month"].casefold()) + 1
    try:
        day = date(int(parts["year"]), month, int(parts["day"]))
    except ValueError:
        return None
    if not parts.get("hour") or (hour := int(parts["hour"])) > 23:
        return day.isoformat()
    if half := (parts["meridiem"] or parts["half"] or "").lower():
        hour = hour % 12 + 12 * (half in ("p", "下午"))
    return f"{day.isoformat()}T{hour:02}:{int(parts['minute']):02}:{int(parts['second'] or 0):02}"
