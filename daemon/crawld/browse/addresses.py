"""The addresses of one job's copies: /KEY/TIME/URL."""

import hmac
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from crawld.model.records import Job

_DIGITS = re.compile(r"[0-9]{4}(?:[0-9]{2}){0,5}|[0-9]{17}")


def stamp(at: float) -> str:
    """In UTC, to the millisecond."""
    return f"{datetime.fromtimestamp(at, UTC):%Y%m%d%H%M%S%f}"[:17]


def time_of(digits: str) -> float | None:
    """The end of the year, the day or the millisecond that they name."""
    if not _DIGITS.fullmatch(digits):
        return None
    for last_day in ("31", "30", "29", "28"):
        with suppress(ValueError, OverflowError):
            whole = digits + f"000012{last_day}235959999999"[len(digits) :]
            return datetime.strptime(whole, "%Y%m%d%H%M%S%f").replace(tzinfo=UTC).timestamp()
    return None


@dataclass(frozen=True)
class Addresses:
    origin: str
    key: str  # it opens this job alone, so a stored page knows no way to another

    @classmethod
    def of(cls, origin: str, token: str, job: Job) -> "Addresses":
        return cls(origin, hmac.digest(token.encode(), str(job.id).encode(), "sha256").hex()[:32])

    @property
    def root(self) -> str:
        return f"{self.origin}/{self.key}/"

    def _under(self, part: str, url: str) -> str:
        """A route's fragment would not reach the server."""
        return f"{self.root}{part}/{url.replace('#', '%23')}"

    def copy(self, at: float, url: str) -> str:
        return self._under(stamp(at), url)

    def timegate(self, url: str) -> str:
        return self._under("timegate", url)

    def timemap(self, url: str) -> str:
        return self._under("timemap", url)
