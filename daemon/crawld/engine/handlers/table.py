"""The handler of each command."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from crawld.engine import commands
from crawld.engine.commands import Command, Reply
from crawld.engine.handlers import adding, deleting, following, renaming, setting, starting, steering
from crawld.engine.handlers.steps import Steps
from crawld.engine.jobs.registry import Jobs
from crawld.engine.recording.work import Work
from crawld.engine.runs.runs import Runs

FeatureHandler = Callable[[Runs, Work, Any], Reply | Steps[Reply]]


def jobs_alongside(jobs: Jobs, command: Command) -> list[int] | None:
    """Those that a command may change while other nodes commit pages. None if it needs the store to itself."""
    match command:
        case commands.Commit():
            return []
        case commands.Add(job=name) | commands.AddRows(job=name) | commands.MoveCursor(job=name):
            return [job.id for job in jobs.living if name in (None, job.name)]
    return None


def handle(
    runs: Runs, of_features: Mapping[type[Command], FeatureHandler], work: Work, command: Command
) -> Steps[Reply]:
    handlers: dict[type[Command], Callable[[Work, Any], Reply | Steps[Reply]]] = {
        commands.SetPaused: steering.set_paused,
        commands.StartRun: steering.start_run,
        commands.Cancel: partial(steering.cancel, runs),
        commands.Retry: steering.retry,
        commands.Purge: deleting.purge,
        commands.Prune: deleting.prune,
        commands.Rename: renaming.rename,
        commands.MarkDamaged: following.mark_damaged,
        commands.Add: adding.add,
        commands.AddRows: adding.add_rows,
        commands.BeginCrawl: starting.begin_crawl,
        commands.BeginServing: starting.begin_serving,
        commands.Reload: starting.reload,
        commands.ChangeSettings: setting.change_settings,
        commands.SetThreads: starting.set_threads,
        commands.FireSchedules: starting.fire_schedules,
        commands.SettleKeepers: starting.settle_keepers,
        commands.Commit: starting.commit,
        commands.MoveCursor: following.move_cursor,
        commands.SettleNotice: following.settle_notice,
        commands.SplitNotice: following.split_notice,
        commands.NoteOutputErrors: following.note_output_errors,
        commands.AmendVerdict: following.amend_verdict,
    }
    handlers |= {kind: partial(handler, runs) for kind, handler in of_features.items()}
    outcome = handlers[type(command)](work, command)
    return outcome if isinstance(outcome, dict) else (yield from outcome)
