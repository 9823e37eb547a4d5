"""An origin's health: how its failures are counted, how long its backoff is, and when it is given up for the run."""

import math

from crawld.model import lifecycles
from crawld.model.lifecycles import OriginStep
from crawld.model.records import Site
from crawld.model.tasks import Fault
from crawld.rules import politeness
from crawld.settings.schema import JobSettings

# After this many failures in a row, robots.txt is asked whether the origin is there at all.
STREAK = 5
# If it is, the origin is beyond hope after this many such streaks. Pages that hang cost the most.
_STREAKS_OF_SILENCE = 3
_STREAKS_OF_ERRORS = 5
PILE_OF_WALLS = 10
_SHORTEST_PROBE = 0.25
_THREADS_THAT_KEEP_UP = 256  # with more, responses wait their turn in our own process
_LEAST_SHARE = 4  # slow origins get a quarter of the threads, and any that the others cannot use


def probe_deadline(settings: JobSettings, threads: int) -> float:
    """The seconds past which a request makes its origin a slow one."""
    seconds = max((settings.read_timeout or settings.deadline or math.inf) / 10, _SHORTEST_PROBE)
    seconds *= max(threads / _THREADS_THAT_KEEP_UP, 1)
    return seconds if seconds < (settings.deadline or math.inf) else math.inf


def share_of_the_slow(threads: int, other_origins: int) -> int:
    return max(threads - 2 * other_origins, threads // _LEAST_SHARE, 1)


def _take(site: Site, step: OriginStep) -> None:
    site.health = lifecycles.after(lifecycles.ORIGIN, site.health, step)


def _rest(site: Site, now: float, seconds: float, detail: str) -> None:
    site.due, site.wait, site.detail = now + seconds, seconds, detail


def robots_failed(site: Site, fault: Fault, now: float, first_wait: float, chance: float) -> None:
    _take(site, OriginStep.ROBOTS_FAILS)
    site.failures += 1
    _rest(site, now, politeness.retry_wait(first_wait, site.failures, chance), fault.detail)


def robots_answered(site: Site) -> None:
    _take(site, OriginStep.ROBOTS_RESPONDS)
    site.failures, site.due, site.wait, site.detail = 0, 0.0, 0.0, None


def pages_failed(site: Site, detail: str, now: float, backoff: float, *, are_silent: bool) -> bool:
    """Counts a streak. Returns whether the origin is beyond hope, and otherwise backs off."""
    _take(site, OriginStep.PAGES_FAIL)
    site.bad_streaks += 1
    if site.bad_streaks >= (_STREAKS_OF_SILENCE if are_silent else _STREAKS_OF_ERRORS):
        site.bad_streaks, site.detail = 0, detail
        return True
    _rest(site, now, politeness.doubled(backoff, site.bad_streaks - 1), detail)
    return False


def page_answered(site: Site) -> None:
    site.bad_streaks = 0
    if site.health == "failing":
        _take(site, OriginStep.PAGE_RESPONDS)


def give_up(site: Site, fault: Fault) -> None:
    _take(site, OriginStep.GIVE_UP)
    site.given_up, site.detail = fault.reason, fault.detail


def reset(site: Site) -> None:
    _take(site, OriginStep.RESET)
    site.failures = site.bad_streaks = 0
    site.due, site.wait, site.given_up, site.detail = 0.0, 0.0, None, None
