"""A job's settings."""

import json
from collections.abc import Mapping

from flask import Blueprint, Response, request
from werkzeug.wrappers import Response as AnyResponse

from crawld.dashboard import preview
from crawld.dashboard.context import Context, typed
from crawld.dashboard.form_results import FormResult, blaming
from crawld.dashboard.forms import fields, schedules
from crawld.dashboard.templating import address
from crawld.engine.commands import Rename
from crawld.model.records import Job
from crawld.outputs import lookup
from crawld.rules import urls
from crawld.settings import secrets
from crawld.settings.config import Raw
from crawld.store.reader import Reader

_ELSEWHERE = ("notify", "alerts", "poll", "seeds", *(key for each in fields.ALL for key in each.keys))
_SEEDS = 10
_SEEDS_SEARCHED = 3  # steps through the job's URLs
_ORIGINS = 200


def spelled(raw: Raw) -> dict[str, str]:
    """As a config would, without secrets."""
    return {
        key: "(not shown)" if key in secrets.SETTINGS else urls.without_password(json.dumps(value, ensure_ascii=False))
        for key, value in raw.items()
    }


def schedule_words(form: Mapping[str, str]) -> str:
    try:
        return schedules.in_words(schedules.value(form), form.get("timezone"))
    except ValueError as error:
        return f"That is no schedule: {error}."


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("settings", __name__, url_prefix="/ui")

    @screen.get("/settings")
    def show() -> str:
        config, said = context.config, context.results.of_this_request()
        with context.reading() as (store, job):
            seeds, origins = _seeds(store, job), store.sites_after(job.id, "", _ORIGINS)
            sites = [site.origin for site in store.sites([site for site, _, has_urls in origins if has_urls])]
        now = fields.shown(job.settings)
        values = now | {"was": json.dumps(now)} | (said.typed if "was" in said.typed else {})
        others = {key: value for key, value in job.settings.items() if job.declared or key not in _ELSEWHERE}
        inherited = config.defaults.keys() - (config.jobs.get(job.name) or job.overrides).keys()
        return context.show(
            "settings.html",
            job=job.name,
            config=(str(config.path) if job.name in config.jobs else "the config that it came from")
            if job.declared
            else None,
            may_delete=job.name not in config.jobs,
            groups=fields.GROUPS,
            values=values,
            zones=schedules.zones(),
            schedule_words=schedule_words(values),
            next_run=job.next_run_at,
            inherited=inherited,
            overriding=config.defaults.keys() - inherited,
            others=spelled(others),
            seeds=seeds,
            origins=[(origin, urls.readable(origin)) for origin in sorted(sites)],
        )

    @screen.get("/schedule")
    def say_a_schedule() -> Response:
        return Response(schedule_words(request.args), mimetype="text/plain")

    @screen.post("/settings")
    def change() -> AnyResponse:
        action = (
            _inherit
            if "inherit" in request.form
            else {"preview": _preview, "rename": _rename}.get(typed("action"), _save)
        )
        return context.results.after(lambda: action(context, context.job()), address("/ui/settings", job=typed("job")))

    return screen


def _seeds(store: Reader, job: Job) -> list[str]:
    found: list[str] = []
    for _, rows in zip(range(_SEEDS_SEARCHED), store.batches(job, "seeds", _SEEDS + 1), strict=False):
        found += (row.url for row in rows)
    return list(dict.fromkeys([*map(urls.without_password, lookup.settings_of(job).seeds), *found]))[: _SEEDS + 1]


def _save(context: Context, job: Job) -> FormResult:
    if conflicts := fields.changed_meanwhile(request.form, job.settings):
        now, first = fields.shown(job.settings), conflicts[0]
        theirs = ", ".join(json.dumps(job.settings.get(key, "nothing"), ensure_ascii=False) for key in first.keys)
        was = json.loads(request.form["was"]) | {name: now[name] for name in first.parts({})}
        problem = f"someone else has changed this meanwhile, to {theirs}. Nothing was saved. Save again to replace that"
        return FormResult(error=problem, field_name=first.name, typed={"was": json.dumps(was)})
    if not (edited := fields.edited(request.form)):
        return FormResult("Nothing was changed.")
    changed = context.change(job, fields.values_of(edited, request.form, context.config.defaults))
    never_fires = " A foreground crawl keeps no schedule." * bool(context.daemon.only_job and "schedule" in changed)
    return FormResult(f"Saved {', '.join(changed)}.{never_fires}")


def _inherit(context: Context, job: Job) -> FormResult:
    keys = [key for each in fields.ALL if each.name == typed("inherit") for key in each.keys]
    context.change(job, dict.fromkeys(keys))
    return FormResult(f"{job.name} takes {' and '.join(keys)} from the config's defaults again.")


def _preview(context: Context, job: Job) -> FormResult:
    tried = fields.values_of(list(fields.GROUPS["What counts in a page"]), request.form, {})
    with blaming("sample"), context.reading() as (store, job):
        return FormResult(trial=preview.of(store, job, typed("sample"), {k: v for k, v in tried.items() if v}))


def _rename(context: Context, job: Job) -> FormResult:
    with blaming("name"):
        name = context.daemon.execute(Rename(job.name, typed("name")))["job"]
    return FormResult(f"Renamed {job.name} to {name}.", leads_to=address("/ui/settings", job=name))
