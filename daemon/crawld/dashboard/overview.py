"""The overview, and the buttons that steer the crawl."""

import json
from typing import Any

from flask import Blueprint, request
from werkzeug.wrappers import Response

from crawld.control import rights, routes
from crawld.control.controls import Controls
from crawld.dashboard.form_results import FormResult, FormResults
from crawld.dashboard.templating import render
from crawld.engine.commands import ChangeSettings, StartRun
from crawld.errors import CrawldError, UsageError
from crawld.model.times import counted
from crawld.outputs.reports import lists
from crawld.store.reader import Reader

_ACTIONS = ("pause", "resume", "cancel", "retry", "accept")
_ROWS_SHOWN = 12
_HOSTS_A_PAGE = 200


def blueprint(daemon: Controls, results: FormResults) -> Blueprint:
    pages = Blueprint("overview", __name__)

    def hosts(limit: int) -> dict[str, Any]:
        with Reader.open(daemon.location) as store, store.snapshot():
            found = list(lists.hosts(store, store.jobs(), limit + 1, only_unhealthy=True))
        return {"hosts": found[:limit], "has_more_hosts": len(found) > limit}

    @pages.get("/")
    def show() -> str:
        report, status = daemon.report(30), daemon.status()
        recent = {"latest": report.latest[:_ROWS_SHOWN], "problems": report.problems[:_ROWS_SHOWN]}
        moment = {"workers": report.workers, "history": report.history, **recent, **hosts(_ROWS_SHOWN)}
        shown = {"declared": report.status.config.jobs, "only_job": daemon.only_job, "said": results.of_this_request()}
        return render("overview.html", status=status, **shown, **moment)

    @pages.get("/ui/hosts")
    def list_hosts() -> str:
        limit = min(max(request.args.get("limit", _HOSTS_A_PAGE, int), 1), 1 << 30)
        return render("hosts.html", said=results.of_this_request(), limit=limit, **hosts(limit))

    @pages.post("/ui/steer")
    def steer() -> Response:
        try:
            result = FormResult(_steer(daemon, request.form.to_dict()))
        except CrawldError as error:
            result = FormResult(error=str(error))
        return results.lead_to("/ui/hosts" if "of_hosts" in request.form else "/", result)

    return pages


def _steer(daemon: Controls, form: dict[str, str]) -> str:
    action, job = form.get("action", ""), form.get("job", "").strip()
    if action == "threads":
        return f"Now fetching with {daemon.execute(routes.set_threads(form.get('threads')))['threads']} threads."
    if action == "apply":
        return _apply_advice(daemon, job, form.get("advice", ""))
    if action == "run":
        known = form.get("last_run", "")
        reply = daemon.execute(StartRun(job, int(known) if known.isdecimal() and len(known) < 19 else None))
        if obstacle := obstacle_of(daemon, job):
            return f"Run {reply['run']} of {job} is ready.{obstacle}"
        return f"Run {reply['run']} of {job} {'has started' if reply['started'] else 'starts next'}."
    if action not in _ACTIONS or form.get("host", "-").strip() == "":
        raise UsageError("name a host")
    params = {key: form[key].strip() for key in ("job", "host") if key in form}
    return _in_words(daemon, action, daemon.execute(routes.command_for(action, params)), job)


def _in_words(daemon: Controls, action: str, reply: dict[str, Any], job: str) -> str:
    if action == "retry":
        return f"Queued {counted(sum(reply['queued'].values()), 'URL')} again.{obstacle_of(daemon, job)}"
    if action == "accept":
        return f"Accepted what was held back for {counted(reply['accepted'], 'page')}."
    if action == "cancel":
        return f"Cancelled run {reply['run']} of {job}." if reply["run"] else "No run was going."
    what = reply["job"] or reply["host"] or "everything"
    if action == "pause":
        return f"Paused {what}."
    still = obstacle_of(daemon, job) if job else "".join(f" Still paused: {each}." for each in reply["still_paused"])
    return f"Lifted the pause of {what}.{still}" if still else f"Resumed {what}."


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


def _apply_advice(daemon: Controls, name: str, shown: str) -> str:
    """Only what the verdict says now, and only if that is what the button stood beside."""
    job = daemon.status()["jobs"].get(name, {"warnings": [], "hints": []})
    for finding in (*job["warnings"], *job["hints"]):
        if (fix := finding.get("set")) and json.dumps(fix, ensure_ascii=False) == shown:
            command = ChangeSettings(name, fix)
            rights.require_harmless(command)
            daemon.execute(command)
            return f"Set {', '.join(fix)} for {name}. The verdict changes with its next run."
    raise UsageError("the verdict has changed meanwhile; look at it again")
