"""Takes a site out of a job, or deletes a job. Each is asked on a page of its own, with what would go."""

import re

from flask import Blueprint
from werkzeug.wrappers import Response

from crawld.dashboard.context import Context, typed
from crawld.dashboard.form_results import FormResult
from crawld.dashboard.templating import address
from crawld.engine.commands import Purge
from crawld.exceptions import UsageError
from crawld.model.records import Job
from crawld.model.times import counted
from crawld.outputs import lookup
from crawld.rules import urls
from crawld.settings.values import as_list


def _pattern() -> str | None:
    """For the URLs of the origin that the request names."""
    return f"^{re.escape(urls.origin(lookup.stored_form(typed('origin'))))}/" if typed("origin") else None


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("removal", __name__, url_prefix="/ui")

    @screen.get("/remove")
    def ask() -> str:
        job = context.job()
        counts = context.daemon.execute(Purge(job.name, _pattern(), dry_run=True))
        return context.show("remove.html", job=job.name, origin=typed("origin"), counts=counts)

    @screen.post("/remove")
    def remove() -> Response:
        if not typed("job"):
            raise UsageError("name the job")
        return context.results.after(lambda: _remove(context, context.job()), address("/ui/settings", job=typed("job")))

    return screen


def _remove(context: Context, job: Job) -> FormResult:
    pattern = _pattern()
    if job.name in context.config.jobs or (pattern and job.declared):
        raise UsageError(f"{job.name} comes from a config, and can be changed only there")
    reply = context.daemon.execute(Purge(job.name, pattern))
    if pattern is None:
        return FormResult(f"Deleted {job.name}, with {counted(reply['pages'], 'page')}.", leads_to="/")
    # Or a link would bring it back.
    context.change(job, {"exclude": list(dict.fromkeys([*as_list(job.settings.get("exclude", [])), pattern]))})
    return FormResult(
        f"Took {typed('origin')} out of {job.name}, with {counted(reply['pages'], 'page')}. It stays out."
    )
