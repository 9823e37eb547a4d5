"""A job's recipients, rules and polls. Each is added, tried and removed by itself."""

import dataclasses
import itertools
import json
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from flask import Blueprint, Response, request
from werkzeug.wrappers import Response as AnyResponse

from crawld.control import rights
from crawld.dashboard.context import Context, number, typed
from crawld.dashboard.form_results import FieldError, FormResult, blaming
from crawld.dashboard.templating import address
from crawld.engine.commands import ChangeSettings, PollNow
from crawld.engine.jobs.recipients import alert_recipients
from crawld.exceptions import CrawldError, UsageError
from crawld.model.records import Job
from crawld.model.times import counted
from crawld.outputs import lookup
from crawld.outputs.alerts import trial
from crawld.outputs.conditions import firings
from crawld.outputs.conditions.sightings import hash_of
from crawld.rules import polls, urls
from crawld.settings import alerts, values
from crawld.settings.alerts import AlertRule
from crawld.settings.schema import JobSettings, alert_channel
from crawld.settings.values import as_list

_SHOWN = 30
_POLL_PATIENCE = 30.0
_COLUMNS = ["at", "run", "rule", "event", "url", "title", "text", "before"]
CONDITIONS = {
    "added": "appears",
    "removed": "disappears",
    "below": "falls below",
    "above": "rises above",
    "drops_by": "drops by",
    "rises_by": "rises by",
    "changes": "changes",
}


def vetted_recipient(field: str) -> str:
    with blaming(field):
        if not (url := typed(field)):
            raise ValueError("give an address")
        rights.require_harmless(ChangeSettings("", {"notify": [url]}))
        alert_recipients(url, "notify", None)
    return url


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("alerts", __name__, url_prefix="/ui")

    @screen.get("/alerts")
    def show() -> str:
        with context.reading() as (store, job):
            runs, stored = reversed(store.runs_with_firings(job.id)), store.polls(job.id)
            latest = itertools.islice(
                (each for run in runs for each in reversed(firings.of_run(store, job, run))), _SHOWN
            )
            fired = [firings.as_json(each, job.name) for each in latest]
        settings, keys = _running(context, job), ("notify", "alerts", "poll")
        polled = [stored.get(polls.key_of(urls.from_user(url))) for url in settings.poll]
        errors = context.daemon.status()["jobs"][job.name]["output_errors"]
        return context.show(
            "alerts.html",
            job=job.name,
            is_declared=job.declared,
            inherited=[key for key in keys if _is_inherited(job, key)],
            marks={key: _mark(job, key) for key in keys},
            recipients=[(_masked(url), errors.get(alert_channel(place))) for place, url in enumerate(settings.notify)],
            rules=[(rule, _in_words(rule), list(map(_masked, rule.notify))) for rule in settings.alerts],
            polls=list(zip(settings.poll, polled, strict=True)),
            settings=settings,
            conditions=CONDITIONS,
            fired=fired,
        )

    @screen.get("/alerts.csv")
    def download() -> Response:
        with context.reading() as (store, job):
            rows = [firings.as_json(each, job.name) for each in firings.stored(store, job, None, 0)]
        return context.table("alerts", rows, _COLUMNS)

    @screen.post("/alerts")
    def change() -> AnyResponse:
        def act() -> FormResult | str:
            if (action := _ACTIONS.get(typed("action"))) is None:
                raise UsageError("that button is not known; open the page again")
            return action(context, context.job())

        return context.results.after(act, address("/ui/alerts", job=typed("job")))

    return screen


def _running(context: Context, job: Job) -> JobSettings:
    """With the config's secrets, if this daemon runs it."""
    running = context.daemon.report(30).status.jobs.get(job.name)
    return running.settings if running else lookup.settings_of(job)


def _masked(url: values.Secret) -> str:
    """Its service and its mailbox, which are no secrets."""
    if url.kind != "text":
        return "An address that is kept secret"
    scheme, _, rest = url.source.partition("://")
    mailbox = next((part[3:] for part in rest.partition("?")[2].split("&") if part.startswith("to=")), None)
    host = rest.partition("/")[0].rpartition("@")[2].partition("?")[0] if scheme in ("http", "https") else ""
    return f"Mail to {mailbox}" if mailbox and scheme.startswith("mailto") else f"{scheme[:20]}://{host}…"


def _in_words(rule: AlertRule) -> str:
    subject = " of ".join(filter(None, [rule.field_name, rule.items and f"one of {rule.items}"]))
    subject = subject or ("text" if rule.pattern else "a page")
    amount = f" {rule.amount.number:,.10g}{'%' * rule.amount.is_a_percentage}" * (rule.condition in alerts.OF_NUMBERS)
    where = f", on pages that match {rule.match}" if rule.match else ""
    subject += f" matching {rule.pattern}" if rule.pattern else ""
    return f"When {subject} {CONDITIONS[rule.condition]}{amount}{where}."


# The lists


def _is_inherited(job: Job, key: str) -> bool:
    return key in job.settings and key not in job.overrides and not job.declared


def _mark(job: Job, key: str) -> str:
    """Tells whether a list is still the one that was shown. It is too short to give a secret away."""
    return str(hash_of(job.settings.get(key)) % 9973)


def _copyable(entries: list[Any]) -> list[Any]:
    """The config's secrets stay in the config, so an inherited entry that has one cannot become the job's own."""
    return [each for each in entries if json.dumps(values.WITHHELD) not in json.dumps(each)]


def _place(job: Job, key: str) -> int:
    place = number("place")
    if place is None or place >= len(as_list(job.settings.get(key, []))) or typed("mark") != _mark(job, key):
        raise UsageError("someone else has changed this list meanwhile; look at it again")
    return place


def _append(context: Context, job: Job, key: str, entry: Any) -> None:
    entries = _copyable(as_list(job.settings.get(key, [])))
    context.change(job, {key: entries if entry in entries else [*entries, entry]}, vetted={key: [entry]})


def _remove(context: Context, job: Job) -> str:
    if (key := typed("list")) not in ("notify", "alerts", "poll"):
        raise UsageError("that list is not known")
    place = _place(job, key)
    others = [each for index, each in enumerate(as_list(job.settings.get(key, []))) if index != place]
    context.change(job, {key: _copyable(others)}, vetted={})
    return "Removed it."


# Recipients


def _add_recipient(context: Context, job: Job) -> str:
    _append(context, job, "notify", vetted_recipient("recipient"))
    return "Added the recipient."


def _send_a_test(context: Context, job: Job, url: values.Secret) -> str:
    settings = dataclasses.replace(_running(context, job), notify=(url,), alerts=())
    if errors := [error for error in trial.of(job.name, settings).values() if error]:
        raise CrawldError(f"the test message was not delivered: {'; '.join(errors)}")
    return f"Delivered a test message: {_masked(url)}"


def _test_typed(context: Context, job: Job) -> FormResult:
    url = values.secret(vetted_recipient("recipient"))
    with blaming("recipient"):
        return FormResult(_send_a_test(context, job, url), trial={})


def _test_recipient(context: Context, job: Job) -> str:
    return _send_a_test(context, job, _running(context, job).notify[_place(job, "notify")])


# Rules


def _typed_rule(job: Job) -> dict[str, Any]:
    condition, value = typed("condition"), request.form.get("value", "")
    if condition not in CONDITIONS:
        raise FieldError("condition", "choose one")
    items, _, field = typed("subject").rpartition(".")
    rule: dict[str, Any] = {"name": typed("name"), "items": items, "field": field, "match": typed("match")}
    rule = {key: each for key, each in rule.items() if each}
    rule[condition] = (
        True if condition == "changes" or (not value.strip() and condition not in alerts.OF_NUMBERS) else value
    )
    rule |= {"notify": [vetted_recipient("notify")]} if typed("notify") else {}
    settings = lookup.settings_of(job)
    for name, key in (("name", "name"), ("match", "match"), ("value", condition)):
        with blaming(name):
            if key in rule or key == "name":
                alerts.KEYS[key](rule.get(key, ""))
    with blaming("name"):
        if any(each.name == rule["name"] for each in settings.alerts):
            raise ValueError("another rule has this name")
    with blaming("subject"):
        [parsed] = alerts.rules(rule)
        alerts.require_fit(parsed, settings.extract, settings.items, keep_bodies=settings.keep_bodies)
    return rule


def _rehearsal(context: Context, rule: Any) -> dict[str, Any]:
    with context.reading() as (store, job):
        latest, count = deque[dict[str, Any]](maxlen=_SHOWN), 0
        for firing in firings.rehearse(store, job, job.settings | {"alerts": [rule]}):
            latest.appendleft(firings.as_json(firing, job.name))
            count += 1
        return {"name": rule["name"], "fired": list(latest), "count": count, "runs": len(store.run_times(job.id))}


def _rehearse_typed(context: Context, job: Job) -> FormResult:
    rule = _typed_rule(job)
    return FormResult(trial=_rehearsal(context, rule) | {"mark": str(hash_of(rule))})


def _rehearse(context: Context, job: Job) -> FormResult:
    return FormResult(trial=_rehearsal(context, as_list(job.settings["alerts"])[_place(job, "alerts")]))


def _add_rule(context: Context, job: Job) -> FormResult | str:
    """One that was edited after its rehearsal gets another first."""
    if typed("rehearsed") != str(hash_of(rule := _typed_rule(job))):
        return _rehearse_typed(context, job)
    _append(context, job, "alerts", rule)
    return f"Saved the rule {rule['name']}."


# Polls


def _add_poll(context: Context, job: Job) -> str:
    with blaming("poll"):
        _append(context, job, "poll", lookup.stored_form(typed("poll")))
    return "Added the poll."


def _test_poll(context: Context, job: Job) -> str:
    url = urls.from_user(lookup.settings_of(job).poll[_place(job, "poll")])
    asked_at, until = time.time(), time.monotonic() + _POLL_PATIENCE
    context.daemon.execute(PollNow(job.name, url))
    while time.monotonic() < until:
        with context.reading() as (store, _):
            poll = store.polls(job.id).get(polls.key_of(url))
        if poll and (poll.at or 0) >= asked_at:
            if poll.problem:
                raise CrawldError(f"the poll failed: {poll.problem}")
            return f"Polled {url}, and it can be read."
        time.sleep(0.1)
    waited = counted(round(_POLL_PATIENCE), "second")
    raise CrawldError(
        f"no poll was sent in {waited}; it waits for the job's first run, its hours, a pause or a backoff"
    )


_ACTIONS: dict[str, Callable[[Context, Job], FormResult | str]] = {
    "remove": _remove,
    "add_recipient": _add_recipient,
    "test_typed": _test_typed,
    "test_recipient": _test_recipient,
    "rehearse_typed": _rehearse_typed,
    "rehearse": _rehearse,
    "add_rule": _add_rule,
    "add_poll": _add_poll,
    "test_poll": _test_poll,
}
