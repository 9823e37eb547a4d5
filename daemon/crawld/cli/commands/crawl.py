"""The crawl command."""

import contextlib
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from crawld.cli import describe, screen
from crawld.cli.common import FILE, Context, command
from crawld.cli.options import DASHBOARD, USUAL_ADDRESS
from crawld.errors import BusyError
from crawld.service import accounts
from crawld.service.signals import Signals
from crawld.settings import config as configs
from crawld.settings.schema import is_channel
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
@click.option("--strict", is_flag=True, help="Exit with status 3 after a run with warnings.")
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
    accounts.act_as_owner(config.daemon.state)
    # While a pipe is being read, Ctrl-C must work as usual.
    signals = None if seeds and not seeds.is_file() else Signals(hangup_stops=True)

    import structlog

    from crawld.dashboard import access
    from crawld.service import foreground, logs
    from crawld.service.tuning import tune_process

    is_shown = sys.stderr.isatty() and config.daemon.log_format != "json"
    if is_shown and "log_level" not in config.daemon_given:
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
    if is_shown or config.daemon.log_format == "text":
        screen.note(describe.summary(result, options))
        if passing:
            screen.note(f"\n{passing}")
    else:
        if passing:
            structlog.get_logger().info("settings_not_kept", job=result["job"], hint=passing)
        resume = (
            {"resume_with": f"{screen.program()} crawl{options}"}
            if result["ended"] in ("interrupted", "network")
            else {}
        )
        structlog.get_logger().info("summary", **result, **resume)
    if context.as_json:
        screen.json_lines([result])
    sys.exit(_exit_status(result, signals.stopped_by, strict=strict))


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


def _exit_status(result: dict[str, Any], stopped_by: int | None, *, strict: bool) -> int:
    if result["ended"] == "interrupted":
        return 128 + (stopped_by or signal.SIGTERM)
    if strict and result["warnings"]:
        return 3
    has_only_other_types = "content_type" in result["skips"] and not result["warnings"]
    was_read = result["ok"] or result["gone"] or has_only_other_types
    has_lost_output = not all(map(is_channel, result["output_errors"]))
    return 1 if result["ended"] == "network" or not was_read or has_lost_output else 0
