"""Broken links, those that were not checked, and ranks."""

from collections import Counter

from flask import Blueprint, Response, request

from crawld.dashboard.background import Finding
from crawld.dashboard.context import Context, times
from crawld.model.records import Job
from crawld.outputs.exports import link_lists
from crawld.store.reader import Reader

LINKS = 100  # that are shown at first

_OF_A_LINK = ["url", "status", "reason", "detail", "inlinks", "referrers"]


def finding(context: Context, store: Reader, job: Job, *words: str) -> Finding:
    run = store.run(job.id, job.last_run)
    may_renew = run is None or run.finished_at is not None or "renew" in request.args
    stamp = (run, store.totals(job.id, job.full_run))
    return context.findings.get(job.name, list(words), LINKS * times(), stamp, may_renew=may_renew)


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("links", __name__, url_prefix="/ui")

    @screen.get("/links")
    def show() -> str:
        with context.reading() as (store, job):
            kinds = ("broken", "rank", *["unchecked"] * ("unchecked" in request.args))
            found = {what: finding(context, store, job, what) for what in kinds}
            held = sum(count for _, count, _ in store.held_by_kind(job.id))
        return context.show("links.html", job=job.name, limit=LINKS * times(), more=times(), held=held, **found)

    @screen.get("/links/<any(broken, unchecked, rank):what>.csv")
    def download(what: str) -> Response:
        rows = link_lists.listed(context.daemon.location, context.job().name, what, None, None, None, Counter())
        return context.table(what, rows, ["url", "rank", "inlinks"] if what == "rank" else _OF_A_LINK)

    return screen
