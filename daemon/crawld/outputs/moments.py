"""The times and the runs that users name."""

import re
import time
import unicodedata
from contextlib import suppress
from datetime import date, datetime, tzinfo
from datetime import time as time_of_day

from crawld.exceptions import NotFoundError, UsageError
from crawld.model.records import Job
from crawld.outputs import lookup
from crawld.settings import values
from crawld.store.past import Moment, Past
from crawld.store.reader import Reader

_DATE = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?(?:[T_ ]\s*(\d\d?:\d\d.*))?", re.IGNORECASE)
_SHOWN_PRECISION = 0.000999  # times are shown cut to the millisecond


def parse_time(text: str, zone: tzinfo | None) -> float:
    """A date means the end of that day. With no `zone`, a time without an offset is local."""
    plain = unicodedata.normalize("NFKC", text).strip()
    with suppress(ValueError, OverflowError, OSError):
        if found := _DATE.fullmatch(plain):
            day = date(*map(int, found.group(1, 2, 3)))
            clock = time_of_day.fromisoformat(re.sub(r"^\d:", r"0\g<0>", found[4].upper())) if found[4] else None
            moment = datetime.combine(day, clock or time_of_day.max, (clock and clock.tzinfo) or zone)
            return moment.timestamp() + (_SHOWN_PRECISION if clock else 0)
        if plain[-1:].isalpha():
            return time.time() - values.duration(plain)
    raise UsageError(
        f"{text!r} is no time. Give a date like 2026-03-05, a time like 2026-03-05T06:00:00Z, or an age like 3d"
    )


def at_time(store: Reader, job: Job, text: str) -> Moment:
    return Moment.at_time(store, job, parse_time(text, lookup.settings_of(job).timezone))


def of_run_or_time(store: Reader, job: Job, text: str) -> Moment:
    is_a_run = re.fullmatch(r"\s*[0-9]{1,18}\s*", text)
    return Moment.after_run(store, job, int(text)) if is_a_run else at_time(store, job, text)


def require_one(run: int | None, at: str | None) -> None:
    if run is not None and at is not None:
        raise UsageError("give --run or --at, not both")


def past_of_jobs(store: Reader, jobs: list[Job], run: int | None, at: str | None) -> tuple[Past, list[Job]]:
    """With those of the jobs that had run by then, as they were."""
    require_one(run, at)
    moments, absences = {}, []
    for job in jobs:
        try:
            moment = at_time(store, job, at or "") if run is None else Moment.after_run(store, job, run)
            moment.require_whole(store, job)
            moments[job.id] = moment
        except NotFoundError as error:
            absences.append(error)
    if absences and not moments:
        raise absences[0]
    past = Past(store, moments)
    return past, past.jobs_numbered(list(moments))
