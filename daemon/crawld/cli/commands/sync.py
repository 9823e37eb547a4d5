"""The sync command."""

import sys
from contextlib import suppress
from typing import Any

import click

from crawld.cli import screen
from crawld.cli.common import Context, command
from crawld.engine.commands import Command, NoteOutputErrors
from crawld.exceptions import CrawldError, UsageError
from crawld.model.times import counted
from crawld.settings.schema import JobSettings, parse
from crawld.settings.sync import output_name
from crawld.store import folder
from crawld.store.reader import Reader


@command(job=False)
@click.argument("job")
@click.option("--check", is_flag=True, help="Only compare, and exit 1 if an index differs from the store.")
@click.option("--rebuild", is_flag=True, help="Write every document anew, and delete those that should not be there.")
def sync(context: Context, job: str, check: bool, rebuild: bool) -> None:
    """Bring a job's search indexes up to date, or check them."""
    from crawld.engine.jobs.credentials import ca_file_of
    from crawld.engine.record import row_rules
    from crawld.outputs.sync import on_demand
    from crawld.outputs.sync.syncer import Syncer, engine_for

    if check and rebuild:
        raise UsageError("give --check or --rebuild, not both")
    raw, is_well = context.settings_of(job), True
    if not (settings := parse(JobSettings, raw)).sync:
        raise UsageError(f"{job} has no index; give it a [[jobs.{job}.sync]] with to, url and index")
    with Reader.open(context.location) as store:
        for place, target in enumerate(settings.sync):
            name, engine = output_name(place), engine_for(target, ca_file_of(settings))
            syncer = Syncer(job, engine, row_rules.of(job, raw))
            try:
                if check:
                    result = on_demand.check(store, syncer, engine)
                else:
                    result = on_demand.catch_up(
                        store, syncer, name, rebuild=rebuild, commit=lambda it: _save(context, it)
                    )
                    _save(context, NoteOutputErrors(job, {name: None}))
            except CrawldError as error:
                if isinstance(error, UsageError):
                    raise
                result = {"error": str(error)}
            is_well &= result.get("equal", True) and not (result.get("error") or result.get("refused"))
            if context.as_json:
                screen.json_lines([{"job": job, "output": name, "index": target.index} | result])
            else:
                screen.say(
                    screen.as_typed(f"{target.index} at {target.url}: {_in_words(job, result)}", context.options())
                )
    sys.exit(not is_well)


def _save(context: Context, progress: Command) -> None:
    """A daemon keeps its own cursor. One that is not saved only costs a comparison."""
    from crawld import wiring

    if folder.holder(context.state) is None:
        with suppress(CrawldError), wiring.opened(context.config()) as state:
            state.committer.carry_out(progress)


def _in_words(job: str, result: dict[str, Any]) -> str:
    if "error" in result:
        return str(result["error"])
    if "equal" not in result:
        refused = (
            f" {counted(result['refused'], 'page')} could not be indexed: {result['refusal']}"
            if result["refused"]
            else ""
        )
        return f"sent {counted(result['sent'], 'document')}, and deleted {result['deleted']:,}.{refused}"
    if result["equal"]:
        return f"equal to the store, with {counted(result['documents'], 'document')}."
    counts = ", ".join(f"{result[key]:,} {key}" for key in ("missing", "different", "surplus") if result[key])
    return "\n  ".join([f"{counts}. `crawld sync {job} --rebuild` repairs it.", *result["examples"]])
