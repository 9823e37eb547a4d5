"""Keeps each output running that the jobs' settings ask for."""

import importlib
import time
from collections.abc import Hashable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from crawld.engine import output_lag
from crawld.engine.commands import AmendVerdict, NoteOutputErrors, Reply
from crawld.engine.loop import Engine
from crawld.engine.status import JobStatus, Status
from crawld.outputs.alerts import notices
from crawld.outputs.sinks.output import OutputContext, OutputRunner, Setup
from crawld.outputs.sinks.scheduler import OutputScheduler
from crawld.settings.config import Config
from crawld.settings.schema import OUTPUT_KINDS, DaemonSettings, is_channel

_FAILURES_TO_LEAVE = 3
_LONGEST_PAUSE_WAITED = 30.0
_RETRY_CHECK_EVERY = 5.0


@dataclass
class _OfJob:
    """A job's outputs, and how far its verdict has taken them in."""

    status: JobStatus
    runners: dict[str, OutputRunner] = field(default_factory=dict)
    setups: dict[str, Hashable] = field(default_factory=dict)
    amended: int = 0  # the last run whose verdict says how its outputs fared
    reported: tuple[int, Hashable, bool] | None = None  # and the state of the outputs that it says
    storing: Future[Reply] | None = None  # of the outputs' errors

    @property
    def writers(self) -> dict[str, OutputRunner]:
        return {name: runner for name, runner in self.runners.items() if not is_channel(name)}

    def is_in_verdict(self, run: int) -> bool:
        """For any thread."""
        return self.amended >= run or not self.writers


class JobOutputs:
    """Owns the outputs. It is for the engine's thread, and looks only at jobs of which there is news."""

    def __init__(self, engine: Engine, location: DaemonSettings) -> None:
        self._engine = engine
        self._scheduler = OutputScheduler(
            location, lambda runner: engine.call_soon(partial(self._take_news, runner.job))
        )
        self.revision = 0  # grows whenever an output may have begun or ceased to fail
        self._statuses: Mapping[str, JobStatus] = {}
        self._jobs: dict[str, _OfJob] = {}
        self._to_amend: set[str] = set()
        self._next_retry_check = 0.0

    def _take_news(self, job: str) -> None:
        self._to_amend.add(job)
        self.revision += 1

    def update(self, status: Status) -> None:
        """After each turn of the engine."""
        if status.jobs is not self._statuses:
            before, self._statuses = self._statuses, status.jobs
            for name in before.keys() - status.jobs.keys():
                for runner in self._jobs.pop(name).runners.values():
                    runner.stop()
            for job in [job for name, job in status.jobs.items() if before.get(name) is not job]:
                self._wake_runners(status.config, job)
        self._wake_for_retries()
        if not status.trouble:
            for own in filter(None, map(self._jobs.get, self._to_amend)):
                self._store_errors(own)
            self._to_amend -= {name for name in self._to_amend if self._amend_verdict(name)}

    def _wake_for_retries(self) -> None:
        now = time.monotonic()
        if now >= self._next_retry_check:
            self._next_retry_check = now + _RETRY_CHECK_EVERY
            for runner in self._runners:
                if runner.output.retry_at <= now:
                    self._scheduler.wake(runner)

    def _store_errors(self, own: _OfJob) -> None:
        """So that `status` knows them when crawld has ended."""
        known = {name: each.error for name, each in own.runners.items() if each.error or each.has_caught_up}
        changed = {name: error for name, error in known.items() if error != own.status.output_errors.get(name)}
        if changed and (own.storing is None or own.storing.done()):
            own.storing = self._engine.submit(NoteOutputErrors(own.status.name, changed))

    def _wake_runners(self, config: Config, job: JobStatus) -> None:
        own = self._jobs.setdefault(job.name, _OfJob(job))
        own.status, running, runners = job, dict(own.runners), {}
        context = OutputContext(job, config, self._engine.execute, own.is_in_verdict, partial(self._wake_channels, own))
        for name, setup, make in _setups(context):
            runner = running.pop(name, None)
            if runner is None or setup != own.setups[name]:
                if runner:
                    runner.stop()
                output = make()
                if runner is None and is_channel(name):  # it has given a notice up, or will say what it does
                    output.lasting_error = job.output_errors.get(name)
                runner = OutputRunner(job.name, output, runner)
            runners[name], own.setups[name] = runner, setup
        own.runners = runners
        for runner in running.values():
            runner.stop()
        for runner in runners.values():
            self._scheduler.wake(runner)
        self._to_amend.add(job.name)

    def _amend_verdict(self, name: str) -> bool:
        """Outputs finish after their run, so its verdict is amended once they have, or have had their time.

        False while one is still at work, since it may yet fail or hang.
        """
        own = self._jobs.get(name)
        if own is None or (finished := own.status.finished) is None or not (runners := own.writers):
            return True
        run = finished.number
        errors = {output: runner.error for output, runner in runners.items() if runner.error}
        are_done = all(runner.has_caught_up or runner.error for runner in runners.values())
        state = (run, tuple(errors.items()), are_done)
        if own.reported in (state, (run, state[1], True)):
            return are_done
        if not are_done and time.time() - (finished.finished_at or 0) < output_lag.GRACE:
            return False
        own.reported = state
        amendment = self._engine.submit(AmendVerdict(name, run, list(runners), errors))
        amendment.add_done_callback(lambda _: self._engine.call_soon(partial(self._note_amended, own, run, amendment)))
        return are_done

    def _note_amended(self, own: _OfJob, run: int, amendment: Future[Reply]) -> None:
        if amendment.exception():
            own.reported = None
            self._to_amend.add(own.status.name)
            return
        own.amended = run
        self._wake_channels(own)

    def _wake_channels(self, own: _OfJob) -> None:
        for name, runner in own.runners.items():
            if is_channel(name) or (name == "atom" and "alerts" in own.runners):
                self._scheduler.wake(runner)

    @property
    def _runners(self) -> list[OutputRunner]:
        return [runner for own in self._jobs.values() for runner in own.runners.values()]

    @property
    def are_settled(self) -> bool:
        """Whether each has caught up, or has failed so often that a foreground crawl should not wait."""
        if not all(map(_is_settled, self._runners)):
            return False
        for own in self._jobs.values():
            self._store_errors(own)
        if any(own.storing and not own.storing.done() for own in self._jobs.values()):
            return False
        return all(
            self._amend_verdict(name) and (own.reported is None or own.amended == own.reported[0])
            for name, own in self._jobs.items()
        )

    def have_taken(self, job: str, run: int) -> bool:
        """For any thread."""
        own = self._jobs.get(job)
        return own is None or (own.is_in_verdict(run) and all(map(_is_settled, own.writers.values())))

    def errors(self) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for runner in self._runners:
            if runner.error:
                found.setdefault(runner.job, {})[runner.output.name] = runner.error
        return found

    def close(self) -> None:
        for runner in self._runners:
            runner.stop()
        self._scheduler.close()


def _setups(context: OutputContext) -> Iterator[Setup]:
    for name, kind in OUTPUT_KINDS.items():
        if getattr(context.job.settings, name):
            yield from importlib.import_module(f"crawld.outputs.{kind.module}").wanted(context)
    yield from notices.wanted(context)


def _is_settled(runner: OutputRunner) -> bool:
    is_hopeless = runner.failures >= _FAILURES_TO_LEAVE or runner.postponed_by > _LONGEST_PAUSE_WAITED
    return runner.has_caught_up or is_hopeless or (runner.is_hanging and not runner.output.has_a_timeout)
