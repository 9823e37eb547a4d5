"""Keeps a follower running for each output that the jobs' settings ask for."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial

from crawld.engine.crawl import Crawl
from crawld.engine.job import ActiveJob
from crawld.engine.loop import Engine
from crawld.engine.orders import Order, Steps
from crawld.engine.plans import load_processor
from crawld.errors import CrawldError
from crawld.outputs.following import Commit, Follower, Output
from crawld.outputs.mirror import Files
from crawld.outputs.notices import Command, Webhook
from crawld.outputs.processor import Processor
from crawld.outputs.warc import Warc

_FAILURES_TO_LEAVE = 3


class Outlets:
    """For the engine's thread."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._followers: dict[tuple[str, str], tuple[Hashable, Follower]] = {}
        self._commits = -1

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
        if job.identity and (url := job.identity.webhook):
            ca_file = job.identity.profile.ca_file
            yield Webhook.name, (url, ca_file), lambda: Webhook(job.name, self._engine.order, url, ca_file)
        if name := settings.processor:
            function = partial(load_processor, crawl.config, name)
            yield "processor", name, lambda: Processor(job.name, self._commit(job, "processor"), function())
        if words := settings.on_finish:
            yield Command.name, words, lambda: Command(job.name, self._engine.order, words)

    def _commit(self, job: ActiveJob, output: str) -> Commit:
        """An output that has passed to another node must not move the cursor back."""

        def fenced(order: Order, crawl: Crawl) -> Steps:
            if crawl.node and output not in (name for name, _, _ in self._wanted(crawl.jobs[job.name])):
                raise CrawldError("it has passed to another node")
            return (yield from order(crawl))

        return lambda order: self._engine.order(partial(fenced, order))

    def update(self) -> None:
        """After each turn of the engine."""
        crawl = self._engine.crawl
        if crawl.commits == self._commits:
            return
        self._commits = crawl.commits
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

    def _nudge(self) -> None:
        self._engine.post(lambda: None)

    @property
    def are_settled(self) -> bool:
        """Whether each has caught up, or has failed so often that a foreground crawl should not wait."""
        self.update()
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
