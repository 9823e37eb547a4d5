"""The crawl command."""

import contextlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from crawld.cli import describe, ending, screen
from crawld.cli.common import FILE, Context, command
from crawld.cli.options import DASHBOARD, USUAL_ADDRESS
from crawld.exceptions import BusyError
from crawld.service import accounts
from crawld.service.signals import Signals
from crawld.settings import config as configs
from crawld.store import folder


@command(system_wide=False)
@click.argument("urls", nargs=-1, metavar="[URL]...")
@click.option("--seeds", type=FILE, metavar="FILE", help="A list, table, JSON or .xlsx of URLs; - is standard input.")
@click.option("--recrawl", is_flag=True, help="Start the next run, which looks for changes.")
@click.option("--threads", metavar="N", help="Fetches at once.  [default: 32]")
@click.option("--delay", metavar="S", help="Seconds between requests to a host.  [default: 0.3 to 0.8]")
@click.option("--depth", "max_depth", metavar="N", help="Links to follow from a seed; 0 fetches the seeds alone.")
@click.option("--max-pages", metavar="N", help="End the run after this many pages.")
@click.option("-o", "--output", metavar="DIR", help="Mirror the pages into this folder.")
@click.option("--offline", is_flag=True, help="With images, styles and scripts, and links that work from the disk.")
@click.option("--render", is_flag=True, help="Run the scripts of the pages that need them, in Chromium.")
@ending.STRICT
@ending.QUIET
@DASHBOARD
def crawl(
    context: Context,
    urls: tuple[str, ...],
    seeds: Path | None,
    recrawl: bool,
    output: str | None,
    offline: bool,
    render: bool,
    strict: bool,
    quiet: bool,
    dashboard: str | None,
    **flags: str | None,
) -> None:
    """Crawl in the foreground until the run ends. Run it again to resume."""
    context.overrides |= configs.assignments(f"{key}={value}" for key, value in flags.items() if value is not None)
    if dashboard and not re.fullmatch(r"[^/]*:\d+", dashboard):  # the flag stood right before a URL
        urls, dashboard = (dashboard, *urls), USUAL_ADDRESS
    given = {"output": output, "dashboard": dashboard, "offline": offline, "render": render and "auto"}
    context.overrides |= {key: value for key, value in given.items() if value}
    config = context.config()
    if context.as_json:
        screen.reserve_stdout()  # a processor may print
    accounts.act_as_owner(config.daemon.state)
    # While a pipe is being read, Ctrl-C must work as usual.
    signals = None if seeds and not seeds.is_file() else Signals(hangup_stops=True)

    import structlog

    from crawld.dashboard import access
    from crawld.service import foreground, logs
    from crawld.service.tuning import tune_process

    is_shown = sys.stderr.isatty() and config.daemon.log_format != "json"
    is_text, is_shown = is_shown or config.daemon.log_format == "text", is_shown and not quiet
    if quiet and "log_level" not in context.overrides:
        logs.configure("info", config.daemon.log_format, only=["paused", "summary"])
    elif is_shown and "log_level" not in config.daemon_given:
        logs.configure("warning", config.daemon.log_format, without=["run_warning"])
    else:
        logs.configure(config.daemon.log_level, config.daemon.log_format)
    request = foreground.Request(config, context.job, urls, seeds, recrawl)
    with (
        _naming_the_way_to_a_daemon(config.daemon.state),
        foreground.prepared(request) as daemon,
        contextlib.ExitStack() as display,
    ):
        signals = signals or Signals(hangup_stops=True)
        if is_shown:
            from crawld.cli import progress

            screen.note(f"Crawling the job {daemon.job}. State: {daemon.state}")
            if daemon.dashboard:
                screen.note(f"Dashboard: {access.link(daemon.dashboard, daemon.state)}")
            display.enter_context(
                progress.shown(lambda: daemon.status()["jobs"][daemon.job], lambda: daemon.latest.is_stopping)
            )
        structlog.get_logger().info("crawling", job=daemon.job, state=str(daemon.state))
        tune_process()
        result = daemon.crawl(signals)

    options = context.options(result["job"] if daemon.is_one_of_many else None)
    passing = _for_this_run_only(config, result["job"])
    words = "\n\n".join(filter(None, [describe.summary(result, options), passing]))
    is_told = not (quiet and ending.has_gone_well(result))
    if is_text and is_told:
        screen.note(words)
    elif is_told:
        # Standard error is for programs here. Standard output is free unless the user's own code writes to it.
        settings = daemon.latest.jobs[daemon.job].settings
        is_free = config.daemon.log_format == "auto" and not (context.as_json or settings.processor)
        if not (quiet and is_free):
            _log_summary(result, options, passing)
        if is_free:
            screen.say(words)
    if context.as_json:
        screen.json_lines([result])
    sys.exit(ending.exit_status(result, strict=strict, stopped_by=signals.stopped_by))


def _log_summary(result: dict[str, Any], options: str, passing: str | None) -> None:
    import structlog

    if passing:
        structlog.get_logger().info("settings_not_kept", job=result["job"], hint=passing)
    is_unfinished = result["ended"] in ("interrupted", "network")
    resume = {"resume_with": f"{screen.program()} crawl{options}"} if is_unfinished else {}
    structlog.get_logger().info("summary", **result, **resume)


@contextlib.contextmanager
def _naming_the_way_to_a_daemon(state: Path) -> Iterator[None]:
    try:
        yield
    except BusyError as error:
        if not folder.holder(state):  # it is a node's name that is taken
            raise
        raise BusyError(f"{error}. `crawld run JOB` asks it for a run, and `crawld add` gives it URLs") from None


def _for_this_run_only(config: configs.Config, job: str) -> str | None:
    declared = config.declared(job)
    keys = [key for key, value in config.job_overrides.items() if value != declared.get(key)]
    if job not in config.jobs or not keys:
        return None
    return (
        f"The command line set {', '.join(keys)} for this run only. "
        f"To keep that, put it under [jobs.{job}] in {config.path}."
    )
