"""Prints `crawld/api/keywords.py`. A type checker cannot run the settings' declarations, so it needs them spelled."""

import dataclasses
import types
import typing
from collections.abc import Mapping
from pathlib import Path

from crawld.outputs.exports import columns
from crawld.settings import schema, values

_START = '''"""The settings as keyword arguments. `python -m tests.settings.keywords` makes this file."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from crawld.api.arguments import PathLike

Secret = str | Mapping[str, str]
Table = Mapping[str, Any]
'''
_SPELLINGS = {bool: "bool", int: "int | str", float: "float | str", Path: "PathLike", values.Secret: "Secret"}
_SPELLINGS |= {values.Retention: "int | str", tuple[str, int]: "str"}
_SPELLINGS |= {tuple[float, float]: "float | str | Sequence[float | str]"}
_TABLES = ("Login", "SyncTarget", "AlertRule")


def _spellings(kind):
    if kind in _SPELLINGS:
        return _SPELLINGS[kind].replace(" | str]", "|str]").split(" | ")
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return [each for part in parts if part is not type(None) for each in _spellings(part)]
    if origin is tuple:
        return [*_spellings(parts[0]), f"Sequence[{_spellings(parts[0])[0]}]"]
    return ["Table" if origin is Mapping or kind.__name__ in _TABLES else "str"]


def _line(field):
    spellings = ["int | str"] if field.name == "seed_column" else _spellings(field.type)
    try:
        field.metadata["parse"]("none")
        spellings.append("None")
    except ValueError:
        pass
    return f"    {field.name}: {' | '.join(dict.fromkeys(spellings)).replace('|str]', ' | str]')}"


def source():
    of_a_job = {field.name: _line(field) for field in dataclasses.fields(schema.JobSettings)}
    seed_file, processor = of_a_job.pop("seed_file"), of_a_job.pop("processor")
    of_the_daemon = [_line(field) for field in dataclasses.fields(schema.DaemonSettings) if field.name != "state"]
    blocks = [
        [_START + "PageField = Literal[", *(f'    "{name}",' for name in columns.ALL), "]"],
        ["class _Shared(TypedDict, total=False):", *of_a_job.values()],
        ["class JobSettings(_Shared, total=False):", seed_file, processor],
        [
            "class CrawlSettings(_Shared, total=False):",
            processor.replace("None", "Callable[[Any], object] | None"),
            *of_the_daemon,
        ],
    ]
    return "\n\n\n".join(map("\n".join, blocks)) + "\n"


if __name__ == "__main__":
    print(source(), end="")
