"""Tells a webhook, a person or a command that a run has ended."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import structlog

from crawld.engine.commands import SettleNotice, SplitNotice
from crawld.engine.jobs.recipients import AlertRecipient, Recipients
from crawld.exceptions import CrawldError
from crawld.model.records import Job, Notice, Run
from crawld.model.times import rfc3339
from crawld.outputs import lookup
from crawld.outputs.alerts import delivery, message, sender, warnings
from crawld.outputs.alerts.delivery import UndeliveredError
from crawld.outputs.conditions import firings
from crawld.outputs.exports import formats
from crawld.outputs.reports import lists
from crawld.outputs.sinks.output import Borrow, Commit, Output, OutputContext, PostponedError, Setup
from crawld.rules import politeness
from crawld.sandbox import spawn
from crawld.store.reader import Reader

log = structlog.get_logger()

_MOST_ATTEMPTS = 100
_COMMAND_TIMEOUT = 3600.0


class _Notices(Output):
    """Delivers a job's notices in order, each until it is accepted or refused for good."""

    def __init__(self, job: str, commit: Commit, is_ready: Callable[[int], bool]) -> None:
        """`is_ready` says whether the verdict on a run has taken in how the other outputs fared."""
        self._job = job
        self._commit = commit
        self._is_ready = is_ready
        self._warned: dict[str, int] | None = None  # what the recipient knows once it has the notice in hand

    def step(self, borrow: Borrow) -> bool:
        with borrow() as store, store.snapshot():
            [job] = lookup.jobs(store, self._job, deleted_too=True)
            notice = next((notice for notice in store.notices(job.id) if notice.channel == self.name), None)
            if (
                notice is None
                or not (notice.seqs or self._is_ready(notice.run))
                or not firings.are_decided(store, job, notice)
            ):
                return False
            if 0 < (wait := notice.not_before - time.time()) <= politeness.LONGEST_RETRY_AFTER:
                raise PostponedError(
                    f"its server has asked for a pause until {rfc3339(round(notice.not_before))}", wait
                )
            run = store.run(job.id, notice.run)
            self._warned = None
            deliver = run and self._prepare(store, job, run, notice)
        try:
            if deliver:
                deliver()
        except CrawldError as error:
            self._note_failure(notice, error)
        else:
            self.lasting_error = None if deliver else self.lasting_error
            self._commit(SettleNotice(notice, is_over=True, warned=self._warned))
        return True

    def _note_failure(self, notice: Notice, error: CrawldError) -> None:
        """Raises what makes it be tried again."""
        is_final, wait = (error.is_final, error.wait) if isinstance(error, UndeliveredError) else (False, None)
        notice.attempts, notice.not_before = notice.attempts + 1, time.time() + wait if wait else 0.0
        if is_final or notice.attempts >= _MOST_ATTEMPTS:
            log.error("notice_given_up", job=self._job, output=self.name, run=notice.run, error=str(error))
            self.lasting_error = f"{error}, so the notice of run {notice.run} was given up"
            self._commit(SettleNotice(notice, is_over=True, problem=str(error)))
            return
        self._commit(SettleNotice(notice, is_over=False))
        raise PostponedError(str(error), wait) if wait else error

    def _prepare(self, store: Reader, job: Job, run: Run, notice: Notice) -> Callable[[], None] | None:
        """What delivers it, once the store is let go. None if there is nothing to tell."""
        summary = {"id": notice.id} | lists.run_summary(store, job, run)
        if job.settings.get("alerts"):
            fired = firings.of_run(store, job, run.number)
            matches = [firings.as_json(each, job.name) for each in fired[: message.MOST_MATCHES]]
            summary |= {"matches": matches, "match_count": len(fired)}
        return partial(self._deliver, notice, formats.json_line(summary))

    def _deliver(self, notice: Notice, summary: bytes) -> None:
        raise NotImplementedError


class Webhook(_Notices):
    """The summary is the body of a POST."""

    name = "webhook"

    def __init__(self, job: str, commit: Commit, is_ready: Callable[[int], bool], recipients: Recipients) -> None:
        super().__init__(job, commit, is_ready)
        self._recipients = recipients

    def _deliver(self, notice: Notice, summary: bytes) -> None:
        delivery.require_stored("the webhook", self._recipients.webhook)
        delivery.post("the webhook", self._recipients.webhook or "", summary, self._recipients, notice.id)


class Alert(_Notices):
    """One recipient of a job's `notify`."""

    def __init__(
        self, job: str, commit: Commit, is_ready: Callable[[int], bool], recipients: Recipients, alert: AlertRecipient
    ) -> None:
        super().__init__(job, commit, is_ready)
        self.name = alert.channel
        self._url_channel, self._rule = alert.url_channel, alert.rule
        self._channels = [each.channel for each in recipients.alerts if each.url_channel == alert.url_channel]
        self._send = partial(sender.send, recipients, alert)

    def step(self, borrow: Borrow) -> bool:
        """A run leaves one notice for a URL, which may name several recipients."""
        if len(self._channels) > 1:
            with borrow() as store, store.snapshot():
                [job] = lookup.jobs(store, self._job, deleted_too=True)
                whole = [notice for notice in store.notices(job.id) if notice.channel == self._url_channel]
            for notice in whole:
                self._commit(SplitNotice(notice, self._channels))
        return super().step(borrow)

    def _prepare(self, store: Reader, job: Job, run: Run, notice: Notice) -> Callable[[], None] | None:
        """A rule's own recipient gets nothing else, and the job's get what the other rules find."""
        ours = {self._rule} if self._rule else {rule.name for rule in lookup.settings_of(job).alerts if not rule.notify}
        fired, seqs = (
            [each for each in firings.of_run(store, job, run.number) if each.rule in ours],
            {*(notice.seqs or run.told)},
        )
        # An item's removal is known only at a run's end.
        fired = [
            each
            for each in fired
            if (each.seq in seqs and not (each.item and each.event == "removed")) == bool(notice.seqs)
        ]
        said = message.of_firings(job, f"{'during ' * bool(notice.seqs)}run {run.number}", fired) if fired else None
        if notice.seqs and not self._rule and "changes" in message.occasions(job):
            said = message.joined(said, message.of_changes(store, job, run, notice.seqs))
        elif not (notice.seqs or self._rule):
            summary = message.without_told(store, run, lists.run_summary(store, job, run))
            news = warnings.news_for(told := job.warned.get(self.name, {}), summary)
            if of_the_run := message.of_run(store, job, run, summary, news):
                said = message.joined(said, of_the_run)
                self._warned = news.told if news.told != told else None
        return partial(self._send, said, notice.id) if said else None


class Command(_Notices):
    """The summary goes to standard input. No shell is involved."""

    name = "on_finish"

    def __init__(self, job: str, commit: Commit, is_ready: Callable[[int], bool], words: Sequence[str]) -> None:
        super().__init__(job, commit, is_ready)
        self._words = words
        self._group: int | None = None  # of the command, while it runs

    def _deliver(self, notice: Notice, summary: bytes) -> None:
        facts = {"CRAWLD_JOB": self._job, "CRAWLD_RUN": str(notice.run), "CRAWLD_NOTICE_ID": notice.id}
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("NOTIFY_SOCKET", "WATCHDOG_"))}
        options = {"stdin": subprocess.PIPE, "stdout": sys.__stderr__, "env": environment | facts}
        try:
            with spawn.running_foreign(self._words, **options) as (process, self._group):
                try:
                    process.communicate(summary, _COMMAND_TIMEOUT)
                except subprocess.TimeoutExpired:
                    self.interrupt()
                status, self._group = process.wait(), None
        except OSError as error:
            raise CrawldError(f"cannot run {self._words[0]}: {error.strerror}") from None
        if status:
            raise CrawldError(f"{self._words[0]} ended with status {status}")

    def interrupt(self) -> None:
        if group := self._group:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)


def wanted(context: OutputContext) -> Iterator[Setup]:
    job, recipients = context.job, context.job.recipients
    if not job.is_leader:
        return
    common = (job.name, context.commit, context.is_ready)
    if recipients.webhook is not None:
        yield Setup(Webhook.name, recipients, partial(Webhook, *common, recipients))
    for alert in recipients.alerts:
        yield Setup(alert.channel, recipients, partial(Alert, *common, recipients, alert))
    if words := job.settings.on_finish:
        yield Setup(Command.name, words, partial(Command, *common, words))
