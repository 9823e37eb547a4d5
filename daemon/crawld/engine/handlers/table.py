"""The handler of each command."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from crawld.engine import commands
from crawld.engine.commands import Command, Reply
from crawld.engine.handlers import (
    add_urls,
    deletion,
    job_settings,
    output_progress,
    refresh,
    rename_job,
    run_control,
    startup,
)
from crawld.engine.handlers.steps import Steps
from crawld.engine.jobs.registry import Jobs
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.engine.runs.runs import Runs

FeatureHandler = Callable[[Runs, UnitOfWork, Any], Reply | Steps[Reply]]


def jobs_for_shared_lock(jobs: Jobs, command: Command) -> list[int] | None:
    """Those that a command may change while other nodes commit pages. None if it needs the store to itself."""
    match command:
        case commands.Commit():
            return []
        case (
            commands.Add(job=name)
            | commands.AddRows(job=name)
            | commands.MoveCursor(job=name)
            | commands.NotePoll(job=name)
            | commands.TakePoll(job=name)
        ):
            return [job.id for job in jobs.living if name in (None, job.name)]
    return None


def handle(
    runs: Runs, of_features: Mapping[type[Command], FeatureHandler], work: UnitOfWork, command: Command
) -> Steps[Reply]:
    handlers: dict[type[Command], Callable[[UnitOfWork, Any], Reply | Steps[Reply]]] = {
        commands.SetPaused: run_control.set_paused,
        commands.StartRun: run_control.start_run,
        commands.Cancel: partial(run_control.cancel, runs),
        commands.Retry: run_control.retry,
        commands.Refresh: refresh.refresh,
        commands.Purge: deletion.purge,
        commands.Prune: deletion.prune,
        commands.Rename: rename_job.rename,
        commands.MarkDamaged: output_progress.mark_damaged,
        commands.Add: add_urls.add,
        commands.AddRows: add_urls.add_rows,
        commands.BeginCrawl: startup.begin_crawl,
        commands.BeginServing: startup.begin_serving,
        commands.Reload: startup.reload,
        commands.ChangeSettings: job_settings.change_settings,
        commands.SetThreads: startup.set_threads,
        commands.FireSchedules: startup.fire_schedules,
        commands.SettleLeaders: startup.settle_leaders,
        commands.Commit: startup.commit,
        commands.MoveCursor: output_progress.move_cursor,
        commands.SettleNotice: output_progress.settle_notice,
        commands.SplitNotice: output_progress.split_notice,
        commands.NoteOutputErrors: output_progress.note_output_errors,
        commands.AmendVerdict: output_progress.amend_verdict,
    }
    handlers |= {kind: partial(handler, runs) for kind, handler in of_features.items()}
    outcome = handlers[type(command)](work, command)
    return outcome if isinstance(outcome, dict) else (yield from outcome)
