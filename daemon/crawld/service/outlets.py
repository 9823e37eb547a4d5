"""Keeps a follower running for each output that the jobs' settings ask for."""

import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from functools import partial

from crawld.engine import backlog
from crawld.engine.commands import AmendVerdict, Reply
from crawld.engine.jobs.plans import load_processor
from crawld.engine.loop import Engine
from crawld.engine.status import JobStatus, Status
from crawld.outputs.followers.following import Follower, Output
from crawld.outputs.followers.mirror import Files
from crawld.outputs.followers.notices import Command, Webhook
from crawld.outputs.followers.processor import Processor
from crawld.outputs.followers.warc import Warc
from crawld.settings.config import Config

_FAILURES_TO_LEAVE = 3
_NOTICES = (Webhook.name, Command.name)


class Outlets:
    """Owns the followers, and how far each job's verdict has taken them in. It is for the engine's thread."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._followers: dict[tuple[str, str], tuple[Hashable, Follower]] = {}
        self._changes = -1
        self._appraised: dict[str, int] = {}  # by job, the last run whose verdict says how its outputs fared
        self._told: dict[str, tuple[int, Hashable, bool]] = {}  # and the state of the outputs that it says

    def _wanted(self, config: Config, job: JobStatus) -> Iterator[tuple[str, Hashable, Callable[[], Output]]]:
        """Each output's name, what it is set up with, and how to make it."""
        settings, commit = job.settings, self._engine.execute
        if job.writes_files:
            if folder := settings.output:
                yield "output", folder, lambda: Files(job.name, folder)
            if archive := settings.warc:
                yield "warc", (archive, settings.warc_size), lambda: Warc(job.name, commit, archive, settings.warc_size)
        if not job.is_kept_here:
            return
        is_ready = partial(self._is_appraised, job.name)
        if url := job.webhook:
            ca_file = str(settings.ca_file) if settings.ca_file else None
            yield Webhook.name, (url, ca_file), lambda: Webhook(job.name, commit, is_ready, url, ca_file)
        if name := settings.processor:
            yield "processor", name, lambda: Processor(job.name, commit, load_processor(config, name))
        if words := settings.on_finish:
            yield Command.name, words, lambda: Command(job.name, commit, is_ready, words)

    def update(self, status: Status) -> None:
        """After each turn of the engine."""
        if status.changes != self._changes:
            self._changes = status.changes
            self._wake_followers(status)
        if not status.trouble:
            self._appraise_outputs(status)

    def _wake_followers(self, status: Status) -> None:
        running, self._followers = self._followers, {}
        for job in status.jobs.values():
            for name, setup, make in self._wanted(status.config, job):
                old_setup, follower = running.pop((job.name, name), (None, None))
                if follower is None or setup != old_setup:
                    if follower:
                        follower.stop()
                    follower = Follower(job.name, make(), status.config.daemon, self._engine.wake, follower)
                self._followers[job.name, name] = setup, follower
                follower.wake()
        for _, follower in running.values():
            follower.stop()

    def _is_appraised(self, job: str, run: int) -> bool:
        """For any thread."""
        has_outputs = any(name not in _NOTICES for each, name in list(self._followers) if each == job)
        return not has_outputs or self._appraised.get(job, 0) >= run

    def _appraise_outputs(self, status: Status) -> None:
        """Outputs finish after their run, so its verdict is amended once they have, or have had their time."""
        by_job: dict[str, dict[str, Follower]] = {}
        for (name, output), (_, follower) in self._followers.items():
            if output not in _NOTICES:
                by_job.setdefault(name, {})[output] = follower
        for name, followers in by_job.items():
            if (finished := status.jobs[name].finished) is None:
                continue
            run = finished.number
            errors = {output: follower.error for output, follower in followers.items() if follower.error}
            are_done = all(follower.has_caught_up or follower.error for follower in followers.values())
            state = (run, tuple(errors.items()), are_done)
            if self._told.get(name) in (state, (run, state[1], True)):
                continue
            if are_done or time.time() - (finished.finished_at or 0) >= backlog.GRACE:
                self._told[name] = state
                appraisal = self._engine.submit(AmendVerdict(name, run, list(followers), errors))
                appraisal.add_done_callback(partial(self._note_appraised, name, run))

    def _note_appraised(self, job: str, run: int, appraisal: Future[Reply]) -> None:
        if appraisal.exception():
            del self._told[job]
        else:
            self._appraised[job] = run

    @property
    def are_settled(self) -> bool:
        """Whether each has caught up, or has failed so often that a foreground crawl should not wait."""
        if any(self._appraised.get(job) != state[0] for job, state in self._told.items()):
            return False
        return all(f.has_caught_up or f.failures >= _FAILURES_TO_LEAVE for _, f in self._followers.values())

    def errors(self) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for (job, name), (_, follower) in self._followers.items():
            if follower.error:
                found.setdefault(job, {})[name] = follower.error
        return found

    def close(self) -> None:
        for _, follower in self._followers.values():
            follower.stop()
