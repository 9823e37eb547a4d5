"""The pages that make, change, rename and delete jobs, and add URLs to them."""

import re
from collections.abc import Callable
from typing import Any

from flask import Blueprint, request
from werkzeug.wrappers import Response

from crawld.control import rights
from crawld.control.controls import Controls
from crawld.dashboard import intake, job_form, preview
from crawld.dashboard.form_results import FormResult, FormResults
from crawld.dashboard.overview import obstacle_of
from crawld.dashboard.templating import render
from crawld.engine.commands import Purge, Rename
from crawld.errors import CrawldError, UsageError
from crawld.model.records import Job
from crawld.model.times import counted
from crawld.outputs import lookup
from crawld.outputs.alerts import trial
from crawld.rules import urls
from crawld.store.reader import Reader


def blueprint(daemon: Controls, results: FormResults) -> Blueprint:
    pages = Blueprint("jobs", __name__, url_prefix="/ui")

    @pages.get("/job")
    def show() -> str:
        job = _job_named(daemon, name) if (name := request.args.get("job")) else None
        raw, said = job.settings if job else {}, results.of_this_request()
        is_declared = job is not None and job.declared
        config = daemon.report(30).status.config
        values = {
            "job": job and job.name,
            "config": (str(config.path) if name in config.jobs else "the config that it came from")
            if is_declared
            else None,
            "fields": job_form.fields_of(raw) | (said.typed or {}),
            "alerts": job_form.alerts_of(raw),
            "settings": job_form.shown(raw, only_others=not is_declared),
        }
        return render("job.html", said=said, only_job=daemon.only_job, **values)

    @pages.post("/add")
    def add() -> Response:
        return results.lead_to("/", _add(daemon, request.form.get("job", "").strip(), may_be_known=True))

    @pages.post("/job")
    def change() -> Response:
        name, action = request.form.get("job", "").strip(), request.form.get("action", "save")
        if action == "create":
            result = _add(daemon, name, may_be_known=False)
            return results.lead_to("/ui/job" if result.error else "/", result)
        back = {} if "is_new" in request.form else {"job": name}
        try:
            result = _ACTIONS.get(action, _save)(daemon, name)
        except CrawldError as error:
            return results.lead_to("/ui/job", FormResult(error=str(error)), **back)
        return (
            results.lead_to("/", result)
            if action in ("rename", "delete")
            else results.lead_to("/ui/job", result, **back)
        )

    return pages


def _job_named(daemon: Controls, name: str) -> Job:
    with Reader.open(daemon.location) as store:
        return lookup.one_job(store, name)


def _add(daemon: Controls, name: str, *, may_be_known: bool) -> FormResult:
    """A job is made only once it is known to have a URL."""
    result = FormResult()
    try:
        with intake.of_this_request() as taken, Reader.open(daemon.location) as store:
            result, first_url, known = taken.result, taken.first_url(), {job.name for job in store.jobs()}
            name = name or daemon.only_job or job_form.name_for(first_url, known)
            if daemon.only_job not in (None, name):
                raise UsageError(
                    f"this crawl runs only {daemon.only_job}; for more jobs, use `crawld serve --dashboard`"
                )
            if not (may_be_known and name in known):
                _change(daemon, name, {}, is_new=True)
            taken.add_to(daemon, name)
        is_a_list = lookup.settings_of(_job_named(daemon, name)).max_depth == 0
        following = "Their links are not followed." if is_a_list else "Their links are followed."
        result.remark = f"{result.remark} {following}{obstacle_of(daemon, name)}"
    except CrawldError as error:
        result.error = str(error)
    return result


def _change(daemon: Controls, name: str, raw: dict[str, Any], *, is_new: bool) -> list[str]:
    command = job_form.change_for(name, raw, request.form, is_new=is_new)
    rights.require_harmless(command)
    return list(daemon.execute(command)["changed"])


def _save(daemon: Controls, name: str) -> FormResult:
    changed = _change(daemon, name, _job_named(daemon, name).settings, is_new=False)
    never_fires = " A foreground crawl keeps no schedule; `crawld serve` does." * bool(
        daemon.only_job and "schedule" in changed
    )
    return FormResult(f"Saved {', '.join(changed)}.{never_fires}" if changed else "Nothing was changed.")


def _preview(daemon: Controls, name: str) -> FormResult:
    command = job_form.change_for(name, {}, request.form, is_new=False)
    with Reader.open(daemon.location) as store, store.snapshot():
        job = None if "is_new" in request.form else name
        return FormResult(preview=preview.of(store, job, request.form.get("sample", "").strip(), command.settings))


def _test_alerts(daemon: Controls, name: str) -> FormResult:
    running = daemon.report().status.jobs.get(name)  # which has the config's secrets too
    outcomes = trial.of(name, running.settings if running else lookup.settings_of(_job_named(daemon, name)))
    if errors := [f"{channel}: {error}" for channel, error in outcomes.items() if error]:
        raise CrawldError("; ".join(errors))
    return FormResult(f"Delivered {counted(len(outcomes), 'test message')}.")


def _rename(daemon: Controls, name: str) -> FormResult:
    return FormResult(f"Renamed {name} to {daemon.execute(Rename(name, request.form.get('name', '').strip()))['job']}.")


def _take_out(daemon: Controls, name: str) -> FormResult:
    try:
        host = urls.host_from_user(request.form.get("host", "").strip(), "host")
    except ValueError as error:
        raise UsageError(str(error)) from None
    reply = daemon.execute(Purge(name, rf"^https?://(www\.)?\[?{re.escape(host)}\]?(:\d+)?/"))
    return FormResult(
        f"Deleted {counted(reply['urls'], 'URL')} of {host} from {name}, with {counted(reply['pages'], 'page')}."
    )


def _delete(daemon: Controls, name: str) -> FormResult:
    if _job_named(daemon, name).declared and name in daemon.report(30).status.config.jobs:
        raise UsageError(f"{name} is a config's job; take it out of the config first")
    return FormResult(f"Deleted {name}, with {counted(daemon.execute(Purge(name, None))['pages'], 'page')}.")


_ACTIONS: dict[str, Callable[[Controls, str], FormResult]] = {
    "preview": _preview,
    "test": _test_alerts,
    "rename": _rename,
    "take_out": _take_out,
    "delete": _delete,
}
