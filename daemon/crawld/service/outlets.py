"""Keeps a follower running for each output that the jobs' settings ask for."""

from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from functools import partial

import structlog

from crawld.engine.crawl import Crawl
from crawld.engine.job import ActiveJob
from crawld.engine.loop import Engine
from crawld.engine.orders import Answer, Order, Steps
from crawld.engine.plans import load_processor
from crawld.errors import CrawldError
from crawld.outputs import backlog
from crawld.outputs.following import Commit, Follower, Output
from crawld.outputs.mirror import Files
from crawld.outputs.notices import Command, Webhook
from crawld.outputs.processor import Processor
from crawld.outputs.warc import Warc

log = structlog.get_logger()

_FAILURES_TO_LEAVE = 3
_NOTICES = (Webhook.name, Command.name)


class Outlets:
    """For the engine's thread."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._followers: dict[tuple[str, str], tuple[Hashable, Follower]] = {}
        self._commits = -1
        self._appraised: dict[str, int] = {}  # by job, the last run whose verdict says how its outputs fared
        self._told: dict[str, tuple[int, Hashable, bool]] = {}  # and the state of the outputs that it says

    def _wanted(self, job: ActiveJob) -> Iterator[tuple[str, Hashable, Callable[[], Output]]]:
        """Each output's name, what it is set up with, and how to make it."""
        crawl, settings = self._engine.crawl, job.settings
        if crawl.node is None or job.record.output_node == crawl.node.name:
            if folder := settings.output:
                yield "output", folder, lambda: Files(job.name, folder)
            if archive := settings.warc:
                size = settings.warc_size
                yield "warc", (archive, size), lambda: Warc(job.name, self._commit(job, "warc"), archive, size)
        if not crawl.keeps(job):
            return
        is_ready = partial(self._is_appraised, job.name)
        if job.identity and (url := job.identity.webhook):
            ca_file = job.identity.profile.ca_file
            yield Webhook.name, (url, ca_file), lambda: Webhook(job.name, self._engine.order, is_ready, url, ca_file)
        if name := settings.processor:
            function = partial(load_processor, crawl.config, name)
            yield "processor", name, lambda: Processor(job.name, self._commit(job, "processor"), function())
        if words := settings.on_finish:
            yield Command.name, words, lambda: Command(job.name, self._engine.order, is_ready, words)

    def _commit(self, job: ActiveJob, output: str) -> Commit:
        """An output that has passed to another node must not move the cursor back."""

        def fenced(order: Order, crawl: Crawl) -> Steps:
            if crawl.node and output not in (name for name, _, _ in self._wanted(crawl.jobs[job.name])):
                raise CrawldError("it has passed to another node")
            return (yield from order(crawl))

        return lambda order: self._engine.order(partial(fenced, order))

    def update(self) -> None:
        """After each turn of the engine."""
        if self._engine.crawl.commits != self._commits:
            self._commits = self._engine.crawl.commits
            self._wake_followers()
        if not self._engine.trouble:
            self._appraise_outputs()

    def _wake_followers(self) -> None:
        crawl = self._engine.crawl
        running, self._followers = self._followers, {}
        for job in crawl.fetching_jobs:
            for name, setup, make in self._wanted(job):
                old_setup, follower = running.pop((job.name, name), (None, None))
                if follower is None or setup != old_setup:
                    if follower:
                        follower.stop()
                    follower = Follower(job.name, make(), crawl.config.daemon, self._nudge, follower)
                self._followers[job.name, name] = setup, follower
                follower.wake()
        for _, follower in running.values():
            follower.stop()

    def _is_appraised(self, job: str, run: int) -> bool:
        """For any thread."""
        has_outputs = any(name not in _NOTICES for each, name in list(self._followers) if each == job)
        return not has_outputs or self._appraised.get(job, 0) >= run

    def _appraise_outputs(self) -> None:
        """Outputs finish after their run, so its verdict is amended once they have, or have had their time."""
        by_job: dict[str, dict[str, Follower]] = {}
        for (name, output), (_, follower) in self._followers.items():
            if output not in _NOTICES:
                by_job.setdefault(name, {})[output] = follower
        for name, followers in by_job.items():
            if (finished := self._engine.crawl.jobs[name].finished) is None:
                continue
            run = finished.number
            errors = {output: follower.error for output, follower in followers.items() if follower.error}
            are_done = all(follower.has_caught_up or follower.error for follower in followers.values())
            state = (run, tuple(errors.items()), are_done)
            if self._told.get(name) in (state, (run, state[1], True)):
                continue
            if are_done or self._engine.crawl.clock.wall() - (finished.finished_at or 0) >= backlog.GRACE:
                self._told[name] = state
                appraisal = self._engine.submit(partial(self._appraise, name, run, list(followers), errors))
                appraisal.add_done_callback(partial(self._note_appraised, name, run))

    def _note_appraised(self, job: str, run: int, appraisal: Future[Answer]) -> None:
        if appraisal.exception():
            del self._told[job]
        else:
            self._appraised[job] = run

    def _appraise(self, name: str, number: int, outputs: list[str], errors: dict[str, str], crawl: Crawl) -> Steps:
        job = crawl.jobs[name]
        if run := crawl.store.run(job.id, number):
            late = backlog.behind(crawl.store, job.record, number)
            found = [
                w for w in backlog.warnings(crawl.store, job.record, number, errors, late) if w["output"] in outputs
            ]
            for warning in found:
                if warning not in run.warnings:
                    log.warning("run_warning", job=name, run=number, **warning)
            run.warnings = backlog.without(run.warnings, outputs) + found
            job.finished = run if job.finished and job.finished.number == number else job.finished
            crawl.store.save_run(run)
        yield from ()
        return {}

    def _nudge(self) -> None:
        self._engine.post(lambda: None)

    @property
    def are_settled(self) -> bool:
        """Whether each has caught up, or has failed so often that a foreground crawl should not wait."""
        self.update()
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
