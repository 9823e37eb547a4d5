"""The `crawld` command. Heavy modules are imported by the commands that need them."""

import importlib
import itertools
import json
import os
import signal
import sys
from typing import Any, NoReturn

import click

from crawld.exceptions import CrawldError, UnreadablePageError, UsageError
from crawld.version import VERSION

_BY_PURPOSE = {
    "Crawl": "crawl serve check service",
    "See how it stands": "status why runs errors hosts dashboard",
    "See what has changed": "changes diff history report notify",
    "Get the pages": "show search export browse links",
    "Feed an index or an agent": "updates sync mcp",
    "Steer": "add refresh run pause resume cancel retry accept stop reload",
    "Look after jobs and the store": "set rename purge prune backup verify rescue migrate",
}


class _Commands(click.Group):
    """The group of all commands."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for purpose, names in _BY_PURPOSE.items():
            with formatter.section(purpose):
                formatter.write_dl([(name, self.commands[name].get_short_help_str(90)) for name in names.split()])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write("\nStart with `crawld crawl URL`. `crawld COMMAND --help` shows a command's options.\n")


def build() -> click.Group:
    group = _Commands(
        "crawld",
        help="A web crawler that resumes exactly where it stopped.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    click.version_option(VERSION, prog_name="crawld")(group)
    for name in " ".join(_BY_PURPOSE.values()).split():
        module = importlib.import_module(f"crawld.cli.commands.{name}")
        group.add_command(getattr(module, "set_" if name == "set" else name))
    return group


def _fail(message: str, code: str, status: int = 1, keep: str = "") -> NoReturn:
    from crawld.cli.screen import as_typed
    from crawld.outputs.terminal import printable

    message = as_typed(message)
    line = json.dumps({"error": message, "code": code}) if _wants_json() else f"crawld: {printable(message, keep)}"
    print(line, file=sys.stderr)
    sys.exit(status)


def _wants_json() -> bool:
    """The command line may be too wrong to be parsed."""
    return "--json" in itertools.takewhile(lambda word: word != "--", sys.argv)


def main() -> None:
    streams: tuple[Any, ...] = (sys.stdout, sys.stderr)
    for stream in filter(None, streams):
        stream.reconfigure(errors="backslashreplace")
    try:
        status = build().main(prog_name="crawld", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        if _wants_json():
            _fail(error.format_message(), UsageError.code, error.exit_code)
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except UnreadablePageError as error:
        _fail(str(error), error.code, error.exit_status, keep="\n")
    except CrawldError as error:
        _fail(str(error), error.code, error.exit_status)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), "system")
    except Exception as error:
        if os.environ.get("CRAWLD_DEBUG"):
            raise
        _fail(f"internal error: {type(error).__name__}: {error} (CRAWLD_DEBUG=1 shows where)", "internal")
    sys.exit(status or 0)
