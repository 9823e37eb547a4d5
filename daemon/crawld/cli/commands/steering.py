"""The commands that change what a crawl does."""

import gc
import shlex
import sys
import time
from pathlib import Path
from typing import Any

import click

from crawld.cli import screen
from crawld.cli.common import FILE, Context, command
from crawld.errors import CrawldError, NoDaemonError, UsageError
from crawld.model.times import counted
from crawld.settings import config as configs
from crawld.store import folder

_JOB = click.argument("job", required=False)
_HOST = click.option("--host", metavar="HOST", help="One host, for all jobs.")


def _post(context: Context, route: str, **params: Any) -> dict[str, Any]:
    with context.client() as client:
        return client.post(route, **params)


def _named_job(context: Context, job: str | None) -> str:
    if name := job or context.job:
        return name
    raise UsageError("name the job; `crawld status` lists them")


def _set_paused(context: Context, route: str, job: str | None, host: str | None) -> None:
    answer = _post(context, route, job=job or context.job, host=host)
    what = f"the job {answer['job']}" if answer["job"] else f"the host {answer['host']}" if host else "everything"
    if answer["changed"]:
        sentence = f"{route.capitalize()}d {what}."
    else:
        what = "the crawl as a whole" if what == "everything" and route == "resume" else what
        sentence = f"{what[0].upper()}{what[1:]} was {'already' if route == 'pause' else 'not'} paused."
    still = f" Still paused: {', '.join(answer['still_paused'])}." if answer["still_paused"] else ""
    context.tell(answer, sentence + still)


@command()
@_JOB
@_HOST
def pause(context: Context, job: str | None, host: str | None) -> None:
    """Pause everything, a job or a host. A pause outlasts restarts."""
    _set_paused(context, "pause", job, host)


@command()
@_JOB
@_HOST
def resume(context: Context, job: str | None, host: str | None) -> None:
    """End a pause of everything, of a job or of a host."""
    _set_paused(context, "resume", job, host)


@command()
@_JOB
def run(context: Context, job: str | None) -> None:
    """Have the daemon start a run of JOB now."""
    answer = _post(context, "run", job=_named_job(context, job))
    which = f"run {answer['run']} of {answer['job']}"
    context.tell(
        answer, f"Started {which}." if answer["started"] else f"A run is going, so {which} starts when it ends."
    )


@command()
@_JOB
def cancel(context: Context, job: str | None) -> None:
    """Give up the current run of JOB. What it has fetched stays."""
    answer = _post(context, "cancel", job=_named_job(context, job))
    name = answer["job"]
    context.tell(answer, f"Cancelled run {answer['run']} of {name}." if answer["run"] else f"{name} has no run going.")


@command()
@click.argument("urls", nargs=-1, metavar="[URL]...")
@click.option("--seeds", type=FILE, metavar="FILE", help="A list, table, JSON or .xlsx of URLs; - is standard input.")
def add(context: Context, urls: tuple[str, ...], seeds: Path | None) -> None:
    """Queue URLs, with or without a daemon up. It returns when they are on disk."""
    from crawld.control import adding
    from crawld.settings.schema import SEED_OPTIONS, JobSettings, names, seed_options

    if not urls and seeds is None:
        raise UsageError("give a URL or --seeds FILE")
    settings = context.overrides.keys() & set(names(JobSettings)) - set(SEED_OPTIONS)
    if settings and folder.holder(context.state):
        raise UsageError(f"--set cannot change {', '.join(sorted(settings))} in a running crawld; edit its config")
    gc.set_threshold(200_000)  # a batch is many objects and no cycle
    with context.client() as client:
        answer = adding.add(client, context.job, urls, seeds, seed_options(context.overrides), _report_bad_line)
        crawl = _crawl_of(answer["job"])
        hint = f" {crawl} or `crawld serve` fetches them." if client.is_alone and answer["added"] else ""
    context.tell(answer, adding.in_words(answer, answer["job"]) + hint)


def _crawl_of(job: str) -> str:
    """The command, for a hint."""
    return "`crawld crawl`" if job == "default" else f"`crawld crawl --job {shlex.quote(job)}`"


def _report_bad_line(where: str, problem: str, text: str) -> None:
    screen.note(f"{where}: {problem}" + f": {text[:200]!r}" * bool(text))


@command()
def retry(context: Context) -> None:
    """Queue the failed and suspect URLs again."""
    with context.client() as client:
        answer = client.post("retry", job=context.job)
        total = sum(answer["queued"].values())
        crawls = [_crawl_of(job) for job, count in answer["queued"].items() if count]
        hint = f" To fetch them, run {' and '.join(crawls[:3])}{', and so on' * (len(crawls) > 3)}."
        hint = hint if client.is_alone and total else ""
    if held_back := answer.get("held_back"):
        hint += f" {held_back:,} of them are held back as missing. `crawld accept` takes them for gone."
    context.tell(answer, f"Queued {counted(total, 'URL')} again.{hint}")


@command()
@_JOB
def accept(context: Context, job: str | None) -> None:
    """Apply what the runs of JOB have held back, without waiting for it to last."""
    with context.client() as client:
        answer = client.post("accept", job=_named_job(context, job))
        crawl = _crawl_of(answer["job"])
        hint = f" The next {crawl} or `crawld serve` brings the outputs up to date." if client.is_alone else ""
    pages = counted(answer["accepted"], "page")
    done = f"Accepted the loss that was held back for {pages}; `crawld changes` lists it.{hint}"
    context.tell(answer, done if answer["accepted"] else f"{answer['job']} holds nothing back.")


@command(job=False)
def reload(context: Context) -> None:
    """Have the daemon read its config again."""
    answer = _post(context, "reload")
    context.tell(answer, f"Reloaded {answer['config'] or 'the stored jobs'}: {counted(len(answer['jobs']), 'job')}.")


@command(job=False)
def stop(context: Context) -> None:
    """Stop the running crawld in order, and wait until it has."""
    state = context.state
    holder = folder.holder(state)
    grace = 0.0
    try:
        grace = _post(context, "stop")["stop_grace"]
    except NoDaemonError:
        if not (holder and holder.get("socket")):  # else it was gone before its answer was
            raise
    patience = time.monotonic() + grace + 30
    while holder and folder.holder(state) == holder:
        if time.monotonic() > patience:
            raise CrawldError(f"crawld (pid {holder.get('pid')}) has not stopped; killing it loses nothing")
        time.sleep(0.02)
    context.tell({"stopped": True}, "Stopped.")


@command()
@_JOB
@click.option("--match", metavar="REGEX", help="Delete the URLs that match.")
@click.option("--all", "everything", is_flag=True, help="Delete the whole job.")
@click.option("--dry-run", is_flag=True, help="Only show how many.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def purge(context: Context, job: str | None, match: str | None, everything: bool, dry_run: bool, yes: bool) -> None:
    """Delete JOB, or those of its URLs that match, with all their versions."""
    params = {"job": _named_job(context, job), "match": match, "all": everything}
    with context.client() as client:
        answer = client.post("purge", **params, dry_run=True)
        what = f"{counted(answer['urls'], 'URL')} with {counted(answer['pages'], 'page')}"
        what = f"the job {answer['job']} and its {what}" if everything else f"{what} of the job {answer['job']}"
        if dry_run:
            context.tell(answer, f"Would delete {what}.")
            return
        if not yes and not sys.stdin.isatty():
            raise UsageError(f"this would delete {what}; add --yes to do it")
        if not yes:
            click.confirm(f"Delete {what}?", abort=True, err=True)
        answer = client.post("purge", **params)
    context.tell(answer, f"Deleted {what}.")


@command()
def prune(context: Context) -> None:
    """Free old versions and records now. Each run's end does it too."""
    answer = _post(context, "prune", job=context.job)
    freed = ", ".join(f"{count:,} {name}" for name, count in answer.items() if count)
    context.tell(answer, f"Pruned {freed or 'nothing'}.")


@command(job=False)
@click.argument("old")
@click.argument("new")
def rename(context: Context, old: str, new: str) -> None:
    """Give the job OLD the name NEW, with all its pages and files. If it is in the config, edit that first."""
    answer = _post(context, "rename", job=old, name=new)
    context.tell(answer, f"Renamed the job {answer['was']} to {answer['job']}.")


@command(job=False)
@click.argument("job")
@click.argument("pairs", nargs=-1, required=True, metavar="KEY=VALUE...")
def set_(context: Context, job: str, pairs: tuple[str, ...]) -> None:
    """Change the settings of JOB, if no config has it. KEY= alone brings the default back."""
    settings, unset = configs.changes(pairs)
    with context.client() as client:
        answer = client.post("set", job=job, settings=settings, unset=unset)
        hint = " Only `crawld serve` follows a schedule." if client.is_alone and answer["next_run"] else ""
    due = f" Its next run is {screen.from_now(answer['next_run'])}." if answer["next_run"] else ""
    context.tell(answer, f"Set {', '.join(answer['changed'])} of the job {answer['job']}.{due}{hint}")
