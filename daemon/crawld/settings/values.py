"""Parsers for single settings. Each raises ValueError with what it expected."""

import ipaddress
import math
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from crawld.exceptions import did_you_mean
from crawld.settings.selectors import without_list_marks

T = TypeVar("T")
Parser = Callable[[Any], T]

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_QUANTITY = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*")
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
WITHHELD = {"withheld": True}  # stands in the store for a secret that was written in place
NOT_STORED = 'it was written in place, and so not stored; give its config, or give it again or as { env = "NAME" }'
_LONGEST_DURATION = 100 * 365 * 86400


def _quantity(value: Any, units: dict[str, float], expected: str) -> float:
    if type(value) in (int, float) and math.isfinite(value) and value >= 0:
        return float(value)
    if isinstance(value, str) and (match := _QUANTITY.fullmatch(value.lower())) and match[2] in units:
        return float(match[1]) * units[match[2]]
    raise ValueError(f"expected {expected}, not {value!r}")


def duration(value: Any) -> float:
    seconds = _quantity(value, _SECONDS, 'seconds or a duration such as "90s", "12h" or "7d"')
    if seconds > _LONGEST_DURATION:
        raise ValueError(f"{value!r} is more than a hundred years")
    return seconds


def positive_duration(value: Any) -> float:
    if not (seconds := duration(value)):
        raise ValueError("expected more than 0 seconds")
    return seconds


def size(value: Any) -> int:
    return int(_quantity(value, _BYTES, 'bytes or a size such as "10MB"'))


def rate(value: Any) -> int:
    if (count := size(value.removesuffix("/s") if isinstance(value, str) else value)) < 1:
        raise ValueError(f"expected at least one byte a second, not {value!r}")
    return count


def duration_range(value: Any) -> tuple[float, float]:
    if not isinstance(value, list):
        return duration(value), duration(value)
    if len(value) != 2 or duration(value[0]) > duration(value[1]):
        raise ValueError(f"expected one duration or [shortest, longest], not {value!r}")
    return duration(value[0]), duration(value[1])


def whole(least: int, most: int = 2**62) -> Parser[int]:
    def parse(value: Any) -> int:
        value = int(value) if isinstance(value, str) and re.fullmatch("[0-9]{1,19}", value) else value
        if type(value) is not int or not least <= value <= most:
            bounds = f"from {least} to {most}" if most < 2**62 else f"of {least} or more"
            raise ValueError(f"expected a whole number {bounds}, not {value!r}")
        return value

    return parse


class Retention(NamedTuple):
    """One of the two is set."""

    versions: int | None = None
    seconds: float | None = None


def retention(value: Any) -> Retention:
    """A bare number is a count."""
    if type(value) is int or (isinstance(value, str) and value.strip().isdecimal()):
        return Retention(versions=whole(1)(value.strip() if isinstance(value, str) else value))
    with suppress(ValueError):
        if isinstance(value, str) and value.strip()[-1:].isalpha():
            return Retention(seconds=duration(value))
    raise ValueError(f'expected a duration such as "400d", or a whole number of versions, not {value!r}')


def unless(word: str, parse: Parser[T]) -> Parser[T | None]:
    """Lets `word` stand for no value."""
    return lambda value: None if value == word else parse(value)


def or_none(parse: Parser[T]) -> Parser[T | None]:
    return unless("none", parse)


def flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, not {value!r}")
    return value


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError(f"expected text, not {value!r}")
    return value


def choice(*choices: str) -> Parser[str]:
    def parse(value: Any) -> str:
        if value not in choices:
            hint = did_you_mean(str(value), choices)
            raise ValueError(f"expected one of {', '.join(choices)}, not {value!r}{hint}")
        return str(value)

    return parse


def as_list(value: Any) -> list[Any]:
    """A single item may stand for a list. "none" is the empty one."""
    return value if isinstance(value, list) else [] if value == "none" else [value]


def several(parse: Parser[T]) -> Parser[tuple[T, ...]]:
    return lambda value: tuple(map(parse, as_list(value)))


def table(keys: dict[str, Parser[Any]], *, required: tuple[str, ...]) -> Parser[dict[str, Any]]:
    """One with these keys, each of which has its parser."""

    def parse(value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise ValueError(f"expected a table with {', '.join(required)}")
        parsed = {}
        for key, item in value.items():
            if key not in keys:
                hint = did_you_mean(key, keys) or "; if it is a setting of the job, move it above this table"
                raise ValueError(f"unknown key {key!r}{hint}")
            try:
                parsed[key] = keys[key](item)
            except ValueError as error:
                raise ValueError(f"{key}: {error}") from None
        if missing := [key for key in required if key not in value]:
            raise ValueError(f"it lacks {' and '.join(missing)}")
        return parsed

    return parse


def at_most(count: int, parse: Parser[tuple[T, ...]]) -> Parser[tuple[T, ...]]:
    def bounded(value: Any) -> tuple[T, ...]:
        if isinstance(value, list) and len(value) > count:
            raise ValueError(f"expected at most {count:,} items, not {len(value):,}")
        return parse(value)

    return bounded


def path(value: Any) -> Path:
    return Path(text(value))


def pattern(value: Any) -> str:
    try:
        re.compile(text(value))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{value!r} is not a regular expression: {error}") from None
    return str(value)


def selector(value: Any) -> str:
    from cssselect import HTMLTranslator, SelectorError

    try:
        path = HTMLTranslator().css_to_xpath(without_list_marks(text(value)))
        if "|" in value and re.search(r"(?:::|[/@])[\w-]+:[\w*]", re.sub("'[^']*'|\"[^\"]*\"", "", path)):
            raise SelectorError("'|' stands for a namespace; put a comma between two selectors")
    except SelectorError as error:
        raise ValueError(f"{value!r} is not a CSS selector: {error}") from None
    return str(value)


def media_type(value: Any) -> str:
    if value != "*" and "/" not in text(value):
        raise ValueError(f'expected a type such as "application/pdf" or "image/*", not {value!r}')
    return str(value).strip().lower()


def column(value: Any) -> str:
    return str(whole(1)(value)) if isinstance(value, int) else text(value)


def encoding(value: Any) -> str:
    try:
        b" ".decode(text(value), "replace")
    except LookupError:
        raise ValueError(f'expected a charset such as "utf-8", "gbk" or "cp1252", not {value!r}') from None
    return str(value)


def command(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or not value:
        raise ValueError('expected a list of words, such as ["/usr/local/bin/reindex", "--quick"]')
    return tuple(map(text, value))


def function_name(value: Any) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", text(value)):
        raise ValueError(f'expected "module:function", not {value!r}')
    return str(value)


def address(value: Any) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):([0-9]{1,5})", value if isinstance(value, str) else "")
    if not match or int(match[3]) > 65535:
        raise ValueError(f'expected an address such as "127.0.0.1:8421", not {value!r}')
    return match[1] or match[2], int(match[3])


def header_value(value: Any) -> str:
    if not text(value).isprintable():
        raise ValueError("a header cannot hold line breaks or control characters")
    # HTTP libraries send Latin-1, so this puts the text's UTF-8 bytes on the wire.
    return str(value).strip().encode().decode("latin-1")


def private_addresses(value: Any) -> str | tuple[str, ...]:
    if not isinstance(value, list):
        return choice("seeds", "never", "always")(value)
    for item in value:
        if "/" in text(item):
            ipaddress.ip_network(item, strict=False)
    return tuple(item.lower() for item in value)


@dataclass(frozen=True)
class Secret:
    """Text that is given in place, or by an environment variable or a file. It never prints."""

    kind: str
    source: str = field(repr=False)

    def reveal(self) -> str:
        if self.kind == "withheld":
            raise ValueError(NOT_STORED)
        if self.kind == "env":
            if self.source not in os.environ:
                raise ValueError(f"the environment variable {self.source} is not set")
            return os.environ[self.source]
        if self.kind == "file":
            try:
                return Path(self.source).read_text("utf-8-sig").strip("\r\n")
            except (OSError, UnicodeError) as error:
                why = getattr(error, "strerror", "it is not UTF-8")
                raise ValueError(f"cannot read {self.source}: {why}") from None
        return self.source


def secret(value: Any) -> Secret:
    if isinstance(value, str):
        return Secret("text", value)
    if value == WITHHELD:
        return Secret("withheld", "")
    if isinstance(value, dict) and set(value) in ({"env"}, {"file"}):
        [(kind, source)] = value.items()
        return Secret(kind, text(source))
    raise ValueError('expected text in quotes, { env = "NAME" } or { file = "PATH" }')


def postgresql_url(url: str) -> str:
    if not url.startswith(("postgresql://", "postgres://")):
        raise ValueError("expected a URL that starts with postgresql://")
    return url


def store(value: Any) -> Secret:
    return secret(postgresql_url(value) if isinstance(value, str) else value)


def browser(value: Any) -> str:
    return checked_url(value, "http", "https", "ws", "wss") if "://" in text(value) else str(value)


def lease(value: Any) -> float:
    if not 1 <= (seconds := duration(value)) <= 86400:
        raise ValueError("expected between a second and a day")
    return seconds


def checked_url(url: str, *schemes: str) -> str:
    """Checks a URL that may hold a password, so the error does not repeat it."""
    try:
        parts = urlsplit(url)
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise ValueError(f"expected a URL that starts with {' or '.join(f'{s}://' for s in schemes)}")


def headers(value: Any) -> dict[str, Secret]:
    if not isinstance(value, dict):
        raise ValueError('expected a table such as { Accept-Language = "zh-CN" }')
    for name in value:
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError(f"{name!r} is not a header name")
        if name.lower() in ("content-length", "transfer-encoding", "range"):
            raise ValueError(f"the header {name} cannot be set")
    return {name.title(): secret(item) for name, item in value.items()}


def auth(value: Any) -> dict[str, Secret]:
    if not isinstance(value, dict) or set(value) not in ({"user", "password"}, {"token"}):
        raise ValueError("expected { user = ..., password = ... } or, for a bearer token, { token = ... }")
    return {name: secret(item) for name, item in value.items()}
