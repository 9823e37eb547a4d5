"""The options that all commands share, and the state and config that they lead to."""

import functools
import itertools
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from crawld.cli import screen
from crawld.control.client import Client
from crawld.exceptions import CrawldError, no_such_job
from crawld.settings import config as configs
from crawld.settings.config import Config, Raw
from crawld.settings.schema import DaemonSettings
from crawld.store import connection

FILE = click.Path(path_type=Path, readable=False)


@dataclass
class Context:
    """The options of one command, and what they lead to."""

    config_path: Path | None
    overrides: Raw
    job: str | None
    as_json: bool
    naming: list[str]  # the words by which the command line named the config or the state

    @property
    def is_explicit(self) -> bool:
        return bool(self.naming) or "state" in self.overrides

    def config(self) -> Config:
        return replace(configs.load(self.config_path, self.overrides), is_a_command=True)

    @property
    def location(self) -> DaemonSettings:
        return configs.locate(self.config_path, self.overrides)

    @property
    def state(self) -> Path:
        return self.location.state

    def settings_of(self, job: str) -> Raw:
        """As the config has them, or else the store, with the secrets that those lack."""
        from crawld.outputs import lookup
        from crawld.store.reader import Reader

        config = self.config()
        if job in config.jobs:
            return config.settings_of(job, {})
        if not connection.exists(config.daemon):
            raise no_such_job(job, list(config.jobs))
        with Reader.open(config.daemon) as store:
            return config.settings_of(job, lookup.one_job(store, job).settings)

    def options(self, job: str | None = None) -> str:
        """What another command needs to find the same crawl, with a space before it."""
        words = self.naming + (["--job", job] if job else [])
        return f" {shlex.join(words)}" if words else ""

    def client(self) -> Client:
        def load_for_writing() -> Config:
            from crawld.service import logs

            logs.configure("warning", "text", advice_alone=True)
            return self.config()

        return Client(self.location, load_for_writing)

    def tell(self, response: dict[str, Any], sentence: str) -> None:
        """The response of a command that writes, and which state it went to."""
        store = connection.database_name(self.location)
        if self.as_json:
            screen.json_lines([response | {"state": str(self.state)} | ({"store": store} if store else {})])
        else:
            screen.say(screen.as_typed(sentence, self.options()))
            screen.note(f"Store: {store}" if store else f"State: {self.state}")


def show_list(context: Context, items: Iterable[dict[str, Any]], show: Callable[[Any], str], if_none: str) -> bool:
    """Streams a list, as JSON Lines or a text for each item. Returns whether it has any."""
    items = iter(items)
    first = list(itertools.islice(items, 1))
    if context.as_json:
        screen.json_lines(itertools.chain(first, items))
    else:
        for item in itertools.chain(first, items):
            screen.say(show(item))
        if not first:
            screen.note(if_none)
    return bool(first)


def _blame_damage(location: DaemonSettings) -> None:
    """After an error that has no cause of its own: a value in the store may not be what was written."""
    from crawld.store import verify
    from crawld.store.errors import DamageError
    from crawld.store.reader import Reader

    if connection.exists(location):
        with Reader.open(location) as store, store.snapshot():
            if problem := next(verify.problems(store), None):
                raise DamageError(store.db, problem) from None


def command(*, job: bool = True, system_wide: bool = True) -> Callable[[Callable[..., None]], click.Command]:
    """Makes a command of a function whose first argument is a Context."""

    def decorate(function: Callable[..., None]) -> click.Command:
        @functools.wraps(function)
        def run(config: Path | None, state: str | None, settings: tuple[str, ...], as_json: bool, **own: Any) -> None:
            overrides = configs.assignments(settings) | ({"state": state} if state else {})
            naming = ["--config", str(config)] if config else []
            naming += ["--state", str(overrides["state"])] if "state" in overrides else []
            path, overrides = configs.choose(config, overrides, system_wide=system_wide)
            context = Context(path, overrides, own.pop("job_option", None), as_json, naming)
            try:
                function(context, **own)
            except (CrawldError, OSError, click.ClickException, click.Abort):
                raise
            except Exception:
                _blame_damage(context.location)
                raise

        made = click.command(function.__name__.rstrip("_"))(run)
        made.params += [
            click.Option(["--config"], type=FILE, metavar="FILE", help="The config file."),
            click.Option(["--state"], metavar="DIR", help="The state folder."),
            *([click.Option(["--job", "job_option"], metavar="NAME", help="The job.")] if job else []),
            click.Option(["--set", "settings"], multiple=True, metavar="KEY=VALUE", help="Any setting."),
            click.Option(["--json", "as_json"], is_flag=True, help="Answer in JSON."),
        ]
        return made

    return decorate
