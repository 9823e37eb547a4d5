"""The recent past, for progress displays and metrics. It starts afresh with the process."""

from collections import Counter, deque
from typing import Any

from crawld.engine.frontier.claims import Claim
from crawld.engine.status import HISTORY_SECONDS
from crawld.model.tasks import Result
from crawld.rules import results, subresource_rules

_RATE_SPAN = 30
_SMOOTHING = 3  # samples

_Request = tuple[float, str, str, Result]


class Activity:
    """Owns the counters and the samples that only displays read."""

    def __init__(self) -> None:
        self.requests: Counter[tuple[str, str]] = Counter()  # by job and class of response
        self.wire_bytes: Counter[str] = Counter()
        self._latest: deque[_Request] = deque(maxlen=20)
        self._problems: deque[_Request] = deque(maxlen=20)
        self._done: dict[str, deque[tuple[float, int]]] = {}
        self._samples: deque[tuple[float, int, int]] = deque(maxlen=300)
        self._pages = 0
        self.longest_turn = 0.0

    def note_turn(self, seconds: float) -> None:
        self.longest_turn = max(self.longest_turn, seconds)

    def note_request(self, claim: Claim, result: Result, wall_now: float) -> None:
        self.requests[claim.job.name, f"{result.status // 100}xx" if result.status else "none"] += 1
        self.wire_bytes[claim.job.name] += result.wire_bytes
        self._pages += claim.row is not None
        url = subresource_rules.without_query(claim.url) if claim.purpose in ("part", "login") else claim.url
        brief = Result(0, status=result.status, fault=result.fault or result.suspicion)  # without the body
        self._latest.append(request := (wall_now, claim.job.name, url, brief))
        if brief.fault or (result.status or 0) >= (400 if claim.row else 429):
            self._problems.append(request)

    def note_done(self, jobs: list[str], now: float) -> None:
        """`jobs` has a name for each URL."""
        for job, count in Counter(jobs).items():
            done = self._done.setdefault(job, deque())
            done.append((now, count))
            while done[0][0] < now - _RATE_SPAN:
                done.popleft()

    def forget_pace(self, job: str) -> None:
        self._done.pop(job, None)

    def sample(self, now: float, queued: int) -> None:
        self._samples.append((now, self._pages, queued))

    def rate(self, job: str, now: float) -> float:
        """URLs a second, lately."""
        recent = [(at, count) for at, count in self._done.get(job, ()) if at >= now - _RATE_SPAN]
        return sum(count for _, count in recent[1:]) / max(now - recent[0][0], 0.5) if recent else 0.0

    def history(self, now: float) -> dict[str, list[tuple[float, float]]]:
        """Pages a second and the queue's size, each with its age."""
        samples = [sample for sample in self._samples if sample[0] >= now - HISTORY_SECONDS]
        earlier = (samples[max(index - _SMOOTHING, 0)] for index in range(1, len(samples)))
        pace = [(now - b[0], (b[1] - a[1]) / (b[0] - a[0])) for a, b in zip(earlier, samples[1:], strict=True)]
        return {"pace": pace, "queue": [(now - at, queued) for at, _, queued in samples]}

    def latest(self) -> list[dict[str, Any]]:
        return _described(self._latest)

    def problems(self) -> list[dict[str, Any]]:
        return _described(self._problems)


def _described(requests: deque[_Request]) -> list[dict[str, Any]]:
    return [
        {"at": at, "job": job, "url": url, "status": result.status, "problem": results.fault_of(result).detail}
        for at, job, url, result in reversed(requests)
    ]
