"""The fields of the settings form. A save takes only those whose controls differ from what the form was opened with."""

import dataclasses
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from crawld.dashboard.form_results import FieldError
from crawld.dashboard.forms import schedules
from crawld.exceptions import UsageError
from crawld.outputs.terminal import printable
from crawld.settings.config import Raw
from crawld.settings.schema import JobSettings
from crawld.settings.values import as_list

Form = Mapping[str, str]

_DECLARED = {each.name: each.metadata for each in dataclasses.fields(JobSettings)}


@dataclass(frozen=True)
class Text:
    """One line. It is also what the other kinds have in common."""

    name: str
    label: str
    example: str = ""
    nothing: Any = "none"  # that switches an inherited value off
    kind = "text"

    @property
    def keys(self) -> tuple[str, ...]:
        return (self.name,)

    def parts(self, raw: Raw) -> dict[str, str]:
        """What its controls show."""
        return {self.name: self._shown(raw.get(self.name))}

    def _shown(self, value: Any) -> str:
        return "" if value in (None, "none") else " to ".join(map(str, as_list(value))).replace("\n", " ")

    def values(self, form: Form) -> Raw:
        """None where it is empty. Raises ValueError."""
        return {self.name: self._value(form.get(self.name, ""))}

    def _value(self, typed: str) -> Any:
        is_a_range = self.name == "delay" and len(bounds := re.split(r"\s*(?:\bto\b|-|–)\s*", typed.strip())) > 1
        return bounds if is_a_range else typed.strip() or None


class Lines(Text):
    """A space may be part of a pattern, so none is trimmed."""

    kind = "lines"

    def _shown(self, value: Any) -> str:
        return "\n".join(as_list(value or []))

    def _value(self, typed: str) -> Any:
        return [line for line in typed.split("\n") if line.strip()] or None


class Rules(Text):
    kind = "lines"

    def _shown(self, value: Any) -> str:
        spelled = ((name, rule if isinstance(rule, str) else json.dumps(rule)) for name, rule in (value or {}).items())
        return "\n".join(f"{name} = {rule}" for name, rule in spelled)

    def _value(self, typed: str) -> Any:
        return dict(_rule(line) for line in typed.split("\n") if line.strip()) or None


def _rule(line: str) -> tuple[str, Any]:
    name, equals, rule = (part.strip() for part in line.partition("="))
    if not (equals and re.fullmatch(r"[\w-]+", name)):
        raise ValueError(f"expected a name, = and a selector, as in price = .price, not {line!r}")
    with suppress(ValueError):
        return name, json.loads(rule)  # in quotes, or in a list for every match
    return name, rule


@dataclass(frozen=True)
class Choice(Text):
    options: tuple[tuple[str, str], ...] = ()  # each value, as JSON, with its label
    kind = "choice"

    def _shown(self, value: Any) -> str:
        is_usual = value is None and self.options[0][0] != "null"
        return json.dumps(_DECLARED[self.name]["default"] if is_usual else value)

    def _value(self, typed: str) -> Any:
        return json.loads(typed)


class Zone(Text):
    kind = "zone"

    def _shown(self, value: Any) -> str:
        return "" if value in (None, "local") else str(value)


class Schedule(Text):
    kind = "schedule"

    def parts(self, raw: Raw) -> dict[str, str]:
        return schedules.parts(raw.get("schedule"))

    def values(self, form: Form) -> Raw:
        return {"schedule": schedules.value(form)}


REACHES: dict[str, Raw] = {
    "list": {"max_depth": 0},
    "site": {"max_depth": "none", "scope": "host"},
    "folder": {"max_depth": "none", "scope": "prefix"},
}


class Reach(Text):
    kind = "reach"

    @property
    def keys(self) -> tuple[str, ...]:
        return ("max_depth", "scope")

    def parts(self, raw: Raw) -> dict[str, str]:
        now = {"max_depth": "none", "scope": "host"} | raw
        chosen = (name for name, wanted in REACHES.items() if all(str(now[key]) == str(wanted[key]) for key in wanted))
        return {self.name: next(chosen, "")}

    def values(self, form: Form) -> Raw:
        return dict(REACHES.get(form.get(self.name, ""), {}))


def _options(*pairs: tuple[Any, str]) -> tuple[tuple[str, str], ...]:
    return tuple((json.dumps(value), label) for value, label in pairs)


_RENDER = _options(("never", "Never"), ("auto", "Where they are needed"), ("always", "Always"))
_REVISIT = _options(
    ("all", "Every page"), ("sitemap", "What the sitemap dates anew"), ("adaptive", "Each page at its own pace")
)
_OCCASIONS = _options(
    (None, "Warnings, and changes unless there are rules"),
    (["changes", "warnings"], "Changes and warnings"),
    (["changes"], "Changes"),
    (["warnings"], "Warnings"),
    (["always"], "Every run"),
    ("none", "Nothing but the alerts of rules"),
)
SCHEDULE, ZONE = Schedule("schedule", "Runs"), Zone("timezone", "Time zone", nothing="local")
GROUPS: dict[str, tuple[Text, ...]] = {
    "What to fetch": (
        Reach("follow", "From its start URLs"),
        Lines("include", "Follow only links that match one of these regular expressions", "/docs/"),
        Lines("exclude", "Never fetch URLs that match one of these", "/search"),
        Lines("follow_only", "Follow the links of these pages, and do not keep them", "/tag/"),
        Text("max_pages", "Pages in a run, at most", "no limit"),
        Choice("render", "Run pages' scripts", options=_RENDER),
        Text("render_wait", "Wait for this selector when they run", "until the page has settled"),
    ),
    "When": (
        SCHEDULE,
        ZONE,
        Text("window", "Hours for requests, such as 22:00-06:00", "any time"),
        Text("max_duration", "Length of a run at most, such as 4h", "no limit"),
        Text("delay", "Seconds between requests to a host", "0.3 to 0.8", None),
        Choice("revisit", "A recrawl asks for", options=_REVISIT),
        Text("poll_every", "Time between polls, such as 5m", "5m", None),
        Choice("notify_on", "Send a message for", options=_OCCASIONS, nothing=None),
    ),
    "What counts in a page": (
        Lines("watch", "Only changes in these CSS selectors count", "main"),
        Lines("ignore", "Changes in these do not", ".advert"),
        Lines("ignore_text", "Nor does text that matches these regular expressions", r"Viewed \d+ times"),
        Text("content", "The main content, for exports and search", "found by itself"),
        Rules("extract", "Fields, for exports, charts and rules", "price = .price", {}),
    ),
}
ALL = tuple(field for group in GROUPS.values() for field in group)


def shown(raw: Raw) -> dict[str, str]:
    """By the names of the controls."""
    return {name: printable(part.replace("\r", ""), "\n\t") for field in ALL for name, part in field.parts(raw).items()}


def _as_sent(form: Form) -> dict[str, str]:
    return {name: value.replace("\r\n", "\n") for name, value in form.items()}


def _before(form: Form) -> dict[str, str]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(form.get("was", "")))
    raise UsageError("the form is incomplete; open it again")


def edited(form: Form) -> list[Text]:
    before, typed = _before(form), _as_sent(form)
    return [
        each for each in ALL if any(typed.get(name, before.get(name)) != before.get(name) for name in each.parts({}))
    ]


def changed_meanwhile(form: Form, raw: Raw) -> list[Text]:
    """Of the edited fields, those that someone else has given another value since the form was opened."""
    before, typed, now = _before(form), _as_sent(form), shown(raw)
    return [
        each
        for each in edited(form)
        if any(now[name] not in (before.get(name), typed.get(name)) for name in each.parts({}))
    ]


def values_of(fields: list[Text], form: Form, defaults: Raw) -> Raw:
    """None unsets a setting. Raises FieldError."""
    values: Raw = {}
    for field in fields:
        try:
            for key, value in field.values(_as_sent(form)).items():
                if value is not None:
                    _DECLARED[key]["parse"](value)
                elif key == "notify_on" and key in defaults:
                    raise ValueError("the config's defaults set this, so choose one of the others")
                values[key] = field.nothing if value is None and key in defaults else value
        except ValueError as error:
            raise FieldError(field.name, str(error)) from None
    return values
