"""Makes a job by what it is for, and adds URLs to one."""

import re
from typing import NamedTuple

from flask import Blueprint, request
from werkzeug.wrappers import Response

from crawld.control import rights
from crawld.dashboard import intake
from crawld.dashboard.context import Context, typed
from crawld.dashboard.form_results import FieldError, FormResult, blaming
from crawld.dashboard.forms import fields, schedules
from crawld.dashboard.screens import alerts, settings
from crawld.dashboard.screens.steering import obstacle_of
from crawld.dashboard.templating import address
from crawld.engine.commands import ChangeSettings
from crawld.exceptions import UsageError
from crawld.model.records import SEED_GIVEN
from crawld.outputs import lookup
from crawld.rules import urls
from crawld.settings.config import Raw, job_name
from crawld.store.reader import Reader


class Purpose(NamedTuple):
    title: str
    line: str
    settings: Raw  # those of the form's fields are only its first choice


_NIGHTLY = "0 2 * * *"
_PURPOSES = {
    "watch": Purpose(
        "Watch pages", "Hear when a few pages change, or a price falls.", {"max_depth": 0, "schedule": "every 1h"}
    ),
    "site": Purpose(
        "Keep a site fresh", "Crawl a whole site each night, and see what changed.", {"schedule": _NIGHTLY}
    ),
    "list": Purpose("Fetch a list", "Get your table back with each URL's title and outcome.", {"max_depth": 0}),
    "archive": Purpose("Make an archive", "Keep a site with its images and styles, to replay later.", {"assets": True}),
}
_FIELDS = [each for each in fields.ALL if each.name in ("follow", "schedule", "timezone")]


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("new_job", __name__, url_prefix="/ui")

    @screen.get("/new")
    def show() -> str:
        if (purpose := _PURPOSES.get(typed("purpose"))) is None:
            return context.show("purposes.html", purposes=_PURPOSES)
        defaults = context.config.defaults
        raw = {"schedule": "none"} | purpose.settings | {key: defaults[key] for key in ("timezone",) if key in defaults}
        raw |= {"schedule": defaults["schedule"]} if "schedule" in defaults.keys() & purpose.settings.keys() else {}
        inherited = {key: value for key, value in defaults.items() if key not in (*raw, "max_depth", "scope")}
        values = fields.shown(raw) | context.results.of_this_request().typed
        form = {"values": values, "fields": {each.name: each for each in _FIELDS}, "zones": schedules.zones()}
        words = {"schedule_words": settings.schedule_words(values), "inherited": settings.spelled(inherited)}
        return context.show("new.html", purpose=purpose, key=typed("purpose"), **form, **words)

    @screen.post("/new")
    def make() -> Response:
        return context.results.after(lambda: _make(context), address("/ui/new", purpose=typed("purpose")))

    @screen.post("/add")
    def add() -> Response:
        def take() -> FormResult:
            with intake.of_this_request() as taken:
                taken.first_url()
                return _add(context, context.job().name, taken)

        return context.results.after(take, address("/ui/job", job=typed("job")))

    return screen


def _make(context: Context) -> FormResult:
    """A job is made only once it is known to have a URL."""
    if only_job := context.daemon.only_job:
        raise UsageError(f"this crawl runs only {only_job}, and takes no other job")
    purpose, defaults = _PURPOSES.get(typed("purpose"), _PURPOSES["site"]), context.config.defaults
    chosen = fields.values_of(_FIELDS, request.form, defaults)
    raw = {key: value for key, value in (purpose.settings | chosen).items() if value is not None}
    if typed("recipient"):
        raw["notify"] = [alerts.vetted_recipient("recipient")]
    with intake.of_this_request() as taken:
        command = ChangeSettings(name := _name(context, taken.first_url()), raw, is_new=True)
        rights.require_harmless(command)
        context.daemon.execute(command)
        return _add(context, name, taken)


def _name(context: Context, url: str) -> str:
    with Reader.open(context.daemon.location) as store, store.snapshot():
        jobs = store.jobs()
        taken = {job.name for job in jobs}
        if name := typed("name"):
            with blaming("name"):
                job_name(name)
            if name in taken:
                raise FieldError("name", f"there is a job {name} already; choose another name, or add to that one")
            return name
        for job in jobs:
            if (row := lookup.row_of(store, job, url)) and row.seed & SEED_GIVEN:
                remedy = "add the URLs on its page, or give a name for a second job"
                raise FieldError("name", f"the job {job.name} starts from {url} already; {remedy}")
    stem = re.sub(r"[^\w.-]+|^\W", "_", urls.bare_host(urls.hostname(url)))[:58]
    return next(name for count in range(1, len(taken) + 2) if (name := stem + f"-{count}" * (count > 1)) not in taken)


def _add(context: Context, name: str, taken: intake.Intake) -> FormResult:
    if context.daemon.only_job not in (None, name):
        raise UsageError(f"this crawl runs only {context.daemon.only_job}")
    is_a_list = lookup.settings_of(context.job(name)).max_depth == 0
    taken.add_to(context.daemon, name, as_a_list=is_a_list)
    result, following = taken.result, "Their links are not followed." if is_a_list else "Their links are followed."
    result.remark = f"{result.remark} {following}{obstacle_of(context.daemon, name)}"
    result.leads_to = address("/ui/job", job=name)
    return result
