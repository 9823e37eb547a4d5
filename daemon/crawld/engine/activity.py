"""The recent past, for progress displays and metrics. It starts afresh with the process."""

from collections import Counter, deque
from typing import Any

from crawld.engine.lanes import Claim
from crawld.model.tasks import Result
from crawld.model.times import rfc3339
from crawld.rules import answers

_SPAN = 30


class Activity:
    def __init__(self) -> None:
        self.requests: Counter[tuple[str, str]] = Counter()  # by job and class of answer
        self.wire_bytes: Counter[str] = Counter()
        self._latest: deque[tuple[float, str, str, int | None, str | None]] = deque(maxlen=20)
        self._done: dict[str, deque[tuple[float, int]]] = {}

    def note_request(self, claim: Claim, result: Result, wall_now: float) -> None:
        self.requests[claim.job.name, f"{result.status // 100}xx" if result.status else "none"] += 1
        self.wire_bytes[claim.job.name] += result.wire_bytes
        problem = answers.fault_of(result).detail if result.fault or result.suspicion else None
        self._latest.append((wall_now, claim.job.name, claim.url, result.status, problem))

    def note_done(self, job: str, count: int, now: float) -> None:
        done = self._done.setdefault(job, deque())
        done.append((now, count))
        while done[0][0] < now - _SPAN:
            done.popleft()

    def rate(self, job: str, now: float) -> float:
        """URLs a second, lately."""
        recent = [(at, count) for at, count in self._done.get(job, ()) if at >= now - _SPAN]
        return sum(count for _, count in recent[1:]) / max(now - recent[0][0], 0.5) if recent else 0.0

    def latest(self) -> list[dict[str, Any]]:
        return [
            {"at": rfc3339(at), "job": job, "url": url, "status": status, "problem": problem}
            for at, job, url, status, problem in reversed(self._latest)
        ]
