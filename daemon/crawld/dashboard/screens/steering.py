"""The buttons that steer a crawl. Each says what it has done."""

import json

from flask import Blueprint, request
from werkzeug.wrappers import Response

from crawld.control import routes
from crawld.control.controls import Controls
from crawld.dashboard.context import Context, number, typed
from crawld.dashboard.form_results import FieldError, FormResult, blaming
from crawld.dashboard.templating import address
from crawld.engine.commands import Accept, Cancel, Refresh, Retry, SetPaused, StartRun
from crawld.exceptions import UsageError
from crawld.model.reasons import Reason
from crawld.model.records import Job
from crawld.model.times import counted
from crawld.rules import urls
from crawld.store.reader import Reader

_HELD_AS_FAILED = ("missing", "replaced", "blank", "newcomer")


def to_retry(store: Reader, job: Job) -> int:
    """How many URLs `retry` would queue."""
    totals, held = store.totals(job.id, job.full_run), store.held_by_kind(job.id)
    others = sum(count for kind, count, _ in held if kind not in _HELD_AS_FAILED)
    return totals.failed + totals.suspect + totals.reasons.get("skipped", {}).get(Reason.CANCELLED, 0) + others


def obstacle_of(daemon: Controls, name: str) -> str:
    """A sentence on why the job will not fetch now, with a space before it. Empty if it will."""
    status = daemon.status()
    if (job := status["jobs"].get(name)) is None:
        return ""
    if status["paused"] or job["paused"]:
        return f" Nothing is fetched while {'everything' if status['paused'] else 'the job'} is paused."
    if job["abandoned"] or daemon.only_job not in (None, name):
        return " Nothing is fetched, since this crawld does not run the job."
    wait = job["waiting"]
    return (
        f" It waits, because {wait['detail']}."
        if wait and wait["reason"] in ("window", "host_paused", "backoff")
        else ""
    )


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("steering", __name__, url_prefix="/ui")

    @screen.post("/steer")
    def steer() -> Response:
        back = request.form.get("back", "")
        is_ours = back.startswith(("/ui/", "/?")) and back.isprintable()
        return context.results.after(_Steering(context).act, back if is_ours else "/")

    return screen


class _Steering:
    def __init__(self, context: Context) -> None:
        self._context, self._daemon, self._job = context, context.daemon, typed("job")

    def act(self) -> FormResult | str:
        daemon, job = self._daemon, self._job
        match typed("action"):
            case "pause" | "resume" as action:
                return self._pause(action == "pause")
            case "run":
                reply, obstacle = daemon.execute(StartRun(job, number("last_run"))), obstacle_of(daemon, job)
                state = "is ready" if obstacle else "has started" if reply["started"] else "starts next"
                return f"Run {reply['run']} of {job} {state}.{obstacle}"
            case "cancel":
                run = daemon.execute(Cancel(job))["run"]
                return f"Cancelled run {run} of {job}." if run else "No run was going."
            case "retry":
                count = daemon.execute(Retry(job))["queued"][job]
                return f"Queued {counted(count, 'URL')} again.{obstacle_of(daemon, job)}"
            case "refresh":
                queued = daemon.execute(Refresh(job, [typed("url")]))["queued"].get(job)
                return f"It is fetched next.{obstacle_of(daemon, job)}" if queued else "The job's rules leave it out."
            case "accept":
                return self._accept()
            case "apply":
                return self._apply()
            case "threads":
                return self._set_threads()
            case "reload":
                daemon.reload()
                return "The config was read again."
        raise UsageError("that button is not known; open the page again")

    def _set_threads(self) -> str:
        try:
            command = routes.set_threads(typed("threads"))
        except UsageError as error:
            raise FieldError("threads", str(error).removeprefix("threads: ")) from None
        return f"Now fetching with {self._daemon.execute(command)['threads']} threads."

    def _pause(self, is_paused: bool) -> str:
        host = typed("host") or None
        if "host" in request.form and is_paused:
            self._require_known(host or "")
        reply = self._daemon.execute(SetPaused(is_paused, self._job or None, host))
        what = reply["job"] or reply["host"] or "everything"
        if is_paused:
            return f"Paused {what}."
        still = "".join(f" Still paused: {each}." for each in reply["still_paused"])
        still = obstacle_of(self._daemon, self._job) if self._job else still
        return f"Lifted the pause of {what}.{still}" if still else f"Resumed {what}."

    def _require_known(self, typed_host: str) -> None:
        with Reader.open(self._daemon.location) as store:
            with blaming("host"):
                host = urls.host_from_user(typed_host, store.meta("politeness", "host"))
            if not store.sites_of_hosts([job.id for job in store.jobs()], [host]):
                raise FieldError("host", f"no job has a URL on {host}, so nothing was paused")

    def _accept(self) -> FormResult:
        with self._context.reading() as (store, job):
            held = {str(kind): count for kind, count, _ in store.held_by_kind(job.id)}
        if held.get(kind := typed("kind")) != number("count"):
            raise UsageError("other pages are held back now than when you looked; look at them again")
        accepted = self._daemon.execute(Accept(job.name, kind))["accepted"]
        return FormResult(
            f"Accepted what came for {counted(accepted, 'page')}.", leads_to=address("/ui/job", job=job.name)
        )

    def _apply(self) -> str:
        """Only what the verdict says now, and only if that is what the button stood beside."""
        job = self._daemon.status()["jobs"].get(self._job, {"warnings": [], "hints": []})
        for finding in (*job["warnings"], *job["hints"]):
            if (fix := finding.get("set")) and json.dumps(fix, ensure_ascii=False) == request.form.get("advice"):
                self._context.change(self._context.job(), fix)
                return f"Set {', '.join(fix)} for {self._job}. The verdict changes with its next run."
        raise UsageError("the verdict has changed meanwhile; look at it again")
