"""For how long each job has had all threads busy, so that its verdict can tell when they are the limit."""

from collections import defaultdict

from crawld.engine.jobs.job import ActiveJob

_LONGEST_STEP = 2.0  # the engine looks each second, so more means that it stood still


class Saturation:
    """Owns the seconds that are not yet counted with a run."""

    def __init__(self) -> None:
        self._seconds: defaultdict[int, float] = defaultdict(float)
        self._jobs: list[ActiveJob] = []
        self._since = 0.0

    def note(self, jobs: list[ActiveJob], now: float) -> None:
        """These find no thread from now on."""
        for job in self._jobs:
            self._seconds[job.id] += min(now - self._since, _LONGEST_STEP)
        self._jobs, self._since = jobs, now

    def take(self, job: int) -> int:
        whole, self._seconds[job] = divmod(self._seconds[job], 1)
        return int(whole)
