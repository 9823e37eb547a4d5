"""When a job runs: a cron line or a fixed interval."""

from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from crawld.exceptions import did_you_mean
from crawld.settings import values

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


# That no zone is named after.
CITIES = {
    **dict.fromkeys(("Beijing", "北京", "Shenzhen", "Guangzhou"), "Asia/Shanghai"),
    **dict.fromkeys(("Delhi", "Mumbai"), "Asia/Kolkata"),
    **dict.fromkeys(("San Francisco", "Seattle"), "America/Los_Angeles"),
    "Washington": "America/New_York",
}


@dataclass(frozen=True)
class Schedule:
    """When a job's runs are due."""

    text: str
    cron: str | None = None
    interval: float = 0.0

    @property
    def period(self) -> float:
        """The usual time between two runs."""
        first = self.next_after(0.0, UTC)
        return self.next_after(first, UTC, first) - first

    def next_after(self, now: float, zone: tzinfo | None, last_due: float | None = None) -> float:
        """The first time after `now`. An interval keeps the beat of `last_due`."""
        if self.cron is None:
            start = now if last_due is None else last_due
            return start + ((now - start) // self.interval + 1) * self.interval

        from cronsim import CronSim

        times = CronSim(self.cron, datetime.fromtimestamp(now, zone or local_zone()))
        # In the hour that autumn repeats, the next time on the clock's face may be past.
        return next(time.timestamp() for time in times if time.timestamp() > now)


def local_zone() -> tzinfo:
    import tzlocal

    try:
        return tzlocal.get_localzone()
    except (ZoneInfoNotFoundError, ValueError, OSError):  # TZ may be a rule, such as CST-8, which the C library reads
        return datetime.now().astimezone().tzinfo or UTC


def schedule(value: Any) -> Schedule:
    line = " ".join(values.text(value).split())
    if line.lower().startswith("every "):
        interval = values.duration(line[6:])
        if interval < 1:
            raise ValueError("the shortest interval is one second")
        return Schedule(line, interval=interval)

    from cronsim import CronSim, CronSimError

    cron = _NAMED.get(line.lower(), line)
    if len(cron.split()) != 5:
        raise ValueError(f'expected five cron fields such as "0 2 * * *", "@daily" or "every 6h", not {line!r}')
    try:
        next(CronSim(cron, datetime(2000, 1, 1)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"{line!r} is not a cron line: {str(error).lower() or 'it never fires'}") from None
    return Schedule(line, cron)


def timezone(value: Any) -> ZoneInfo:
    name = values.text(value)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        by_city = {zone.rpartition("/")[2].replace("_", " "): zone for zone in sorted(available_timezones())} | CITIES
        meant = by_city.get(name.rpartition("/")[2].replace("_", " ").title())
        hint = f"; did you mean {meant!r}?" if meant else did_you_mean(name, available_timezones()) * ("/" in name)
        raise ValueError(f"unknown time zone {name!r}{hint or '; expected such as Asia/Shanghai'}") from None
