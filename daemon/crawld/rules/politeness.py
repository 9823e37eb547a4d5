"""How long a host is left alone, and how long a URL waits before it is tried again."""

from datetime import UTC
from email.utils import parsedate_to_datetime

from crawld.model.records import Host

LONGEST_BACKOFF = 3600.0
LONGEST_RETRY_AFTER = 86400.0
SLOWEST_PACE = 30.0
REFUSALS_OF_A_HOST = 3  # different URLs in a row. Fewer may be trouble of their own
_FIRST_SLOW_PACE = 0.2
_SLOW_DECAY = 0.98
_FORBIDDEN_STRING = 10
_FORBIDDEN_MEMORY = 12 * 3600.0
# A host is given up when it has been in backoff for this many first backoffs, in vain: an hour by default.
_PATIENCE = 120
# Past that, this many more URLs of kinds that have not been tried get their chance.
_LAST_CHANCES = 5
_LONG_BACKOFF = 600.0


def doubled(first: float, times: int, most: float = LONGEST_BACKOFF) -> float:
    return min(first * 2.0 ** min(times, 64), max(most, first))


def retry_wait(first: float, attempts: int, chance: float) -> float:
    """The wait after that many attempts. `chance`, from 0 to 1, adds up to a quarter."""
    return doubled(first, attempts - 1) * (1 + chance / 4)


def http_date(text: str | None) -> float | None:
    try:
        moment = parsedate_to_datetime(text or "")
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def retry_after(value: str | None, date: str | None, wall_now: float) -> float | None:
    """The seconds that a Retry-After asks for. A date counts from the server's own clock."""
    if value is None:
        return None
    try:
        seconds = float(value)
    except ValueError:
        if (until := http_date(value)) is None:
            return None
        seconds = until - (http_date(date) or wall_now)
    return min(seconds, LONGEST_RETRY_AFTER) if seconds > 0 else None


def hold(host: Host, now: float, seconds: float) -> None:
    """Keeps requests off the host for that long, unless it already waits longer."""
    if now + seconds > host.due:
        host.due, host.wait = now + seconds, seconds


def back_off(
    host: Host, now: float, first: float, asked: float | None, reason: str, *, is_too_fast: bool = True
) -> None:
    """The host throttled, so crawld backs off. If crawld `is_too_fast` for it, it is then asked more slowly."""
    wait = doubled(first, host.strikes) if asked is None else asked
    if is_too_fast and not host.strikes:
        slow_down(host)
    host.strikes += 1
    host.backoff_total += wait
    host.reason = reason
    hold(host, now, wait)


def slow_down(host: Host) -> None:
    host.slow = min(max(2 * host.gap, _FIRST_SLOW_PACE), SLOWEST_PACE)


def served(host: Host) -> None:
    """The host answered without throttling."""
    host.strikes, host.backoff_total = 0, 0.0
    host.slow = host.slow * _SLOW_DECAY if host.slow > 0.005 else 0.0
    if not host.slow:
        host.reason = None


def is_hopeless(host: Host, first: float, retries: int) -> bool:
    """Whether a host that has throttled once more is given up for this run."""
    return host.strikes > retries + 1 and host.backoff_total >= _PATIENCE * first


def has_last_chances(host: Host, retries: int) -> bool:
    return host.strikes < max(_PATIENCE.bit_length(), retries + 2) + _LAST_CHANCES


def last_chance_backoff(first: float) -> float:
    """These backoffs no longer grow, or a few of them would take the night."""
    return doubled(first, 5)


def outlasts_run(host: Host, next_run: float, period: float) -> bool:
    """Whether a backoff lasts past the job's next run. A short one that happens to span that moment is waited out."""
    return host.strikes > 0 and host.due > next_run and host.wait >= min(2 * period, _LONG_BACKOFF)


def count_forbidden(host: Host, now: float) -> int:
    """Counts a 403. Returns the length of the string if it calls for a backoff, else 0.

    Each backoff makes the next string ten times as long, so truly forbidden pages cost few backoffs.
    """
    if now - host.due > _FORBIDDEN_MEMORY:
        host.forbidden_backoffs = 0
    host.forbidden += 1
    if host.forbidden < _FORBIDDEN_STRING * 10**host.forbidden_backoffs:
        return 0
    length, host.forbidden = host.forbidden, 0
    host.forbidden_backoffs += 1
    return length
