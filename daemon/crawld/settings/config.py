"""Finds and reads the config file, and lays the command line's settings over it."""

import codecs
import os
import re
import stat
import tomllib
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from crawld.exceptions import UsageError, did_you_mean
from crawld.settings import secrets
from crawld.settings.schema import CHUNK_SIZE, FOLDER_OUTPUTS, DaemonSettings, HostSettings, JobSettings, names, parse

Raw = dict[str, Any]

SYSTEM_CONFIG = Path("/etc/crawld/crawld.toml")
_PATH_KEYS = {"state", "socket", "seed_file", "cookies", "ca_file", "atom", "file", *FOLDER_OUTPUTS}
ROW_RULES: Raw = {"extract": {}, "items": {}, "content": "none", "chunk_size": CHUNK_SIZE}  # with their defaults
GIVEN_FUNCTION = "__program__:function"  # stands for `Config.function` among the settings
_JOB_NAME = re.compile(r"\w[\w.-]{0,63}")


@dataclass(frozen=True)
class Config:
    """Job settings stay as they were spelled, because they are layered and stored that way."""

    daemon: DaemonSettings
    path: Path | None = None
    defaults: Raw = field(default_factory=dict)
    jobs: dict[str, Raw] = field(default_factory=dict)
    hosts: dict[str, HostSettings] = field(default_factory=dict)
    daemon_given: Raw = field(default_factory=dict)  # by the file or the command line
    overrides: Raw = field(default_factory=dict)  # all that the command line set
    is_a_command: bool = False  # and not a call from a program, whose `processor` may share its memory
    function: Callable[[Any], object] | None = None  # that a program has given as its `processor`

    def read_again(self) -> "Config":
        return replace(load(self.path, self.overrides), is_a_command=self.is_a_command, function=self.function)

    @property
    def job_overrides(self) -> Raw:
        return {key: value for key, value in self.overrides.items() if key in names(JobSettings)}

    def declared(self, job: str) -> Raw:
        return self.defaults | self.jobs.get(job, {})

    def settings_of(self, job: str, stored: Raw) -> Raw:
        """As the config has them now, or else as they are `stored`, with the secrets that those lack."""
        return (
            self.declared(job) if job in self.jobs else secrets.restored(stored, self.defaults)
        ) | self.job_overrides

    @property
    def extractions(self) -> dict[str, Raw]:
        """What an export goes by for each job, and under "*" for all, since these may be newer than the store's."""
        declared = {
            name: {key: self.declared(name).get(key, none) for key, none in ROW_RULES.items()} for name in self.jobs
        }
        return declared | {"*": {key: self.overrides[key] for key in ROW_RULES if key in self.overrides}}

    def secrets_that_all_can_read(self) -> list[str]:
        """The keys that have one written in place, if the file is open to every user."""
        if self.path is None or not self.path.stat().st_mode & stat.S_IROTH:
            return []
        tables = (self.defaults, *self.jobs.values())
        keys = {key for raw in tables for key, value in secrets.without_secrets(raw).items() if value != raw[key]}
        proxies = (host.proxy.source for host in self.hosts.values() if host.proxy)
        keys |= {"proxy"} if any(map(secrets.has_login, proxies)) else set()
        return sorted(keys | ({"store"} if secrets.has_password(self.daemon_given.get("store")) else set()))

    def where(self, job: str) -> str:
        """What an error puts before the key of one of the job's settings."""
        return f"{self.path}: jobs.{job}." if job in self.jobs else ""


def job_name(name: str) -> str:
    if not _JOB_NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot name a job: use up to 64 letters, digits, '.', '-' and '_'")
    return name


def assignments(pairs: Iterable[str]) -> Raw:
    """Reads each KEY=VALUE as a TOML value, or else as a string."""
    raw: Raw = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, not {pair!r}")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        table, dot, name = key.strip().partition(".")
        inner = raw.get(table)
        raw[table] = (inner if isinstance(inner, dict) else {}) | {name: value} if dot else value
    return raw


def changes(pairs: Iterable[str]) -> tuple[Raw, list[str]]:
    """For `crawld set`: the values by their dotted keys, and the keys that have none."""
    settings: Raw = {}
    unset = []
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise UsageError(f"expected KEY=VALUE, not {pair!r}")
        if text:
            [value] = _anchored(assignments([pair]), Path.cwd()).values()
            settings[key] = value[key.partition(".")[2]] if "." in key else value
        else:
            unset.append(key)
    return settings, unset


def user_config() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "crawld/crawld.toml")


def of_a_service() -> Path | None:
    """The config of the user's own service or else of the system's, if there is one."""
    return next(filter(os.path.exists, (user_config(), SYSTEM_CONFIG)), None)


def secrets_beside(path: Path) -> dict[str, str] | None:
    """What a service gets from the secrets.env beside its config. None if this user may not read that."""
    if path.absolute() not in (SYSTEM_CONFIG, user_config()) or not os.path.exists(
        file := path.with_name("secrets.env")
    ):
        return {}
    from dotenv import dotenv_values

    try:
        return {name: value for name, value in dotenv_values(file, interpolate=False).items() if value is not None}
    except (OSError, UnicodeError):
        return None


def load_secrets(path: Path) -> None:
    """So that a command on a service's config finds what the service does."""
    for name, value in (secrets_beside(path) or {}).items():
        os.environ.setdefault(name, value)


def choose(path: Path | None, overrides: Raw, *, system_wide: bool) -> tuple[Path | None, Raw]:
    """The config and the overrides, with what the environment and the usual places add to those that were given."""
    if "state" not in overrides:
        path = path or (Path(named) if (named := os.environ.get("CRAWLD_CONFIG")) else None)
        if (state := os.environ.get("CRAWLD_STATE")) and not (path and _names_a_state(path)):
            overrides = overrides | {"state": state}
        path = path or _find(system_wide=system_wide and not state)
    if path:
        load_secrets(path)
    return path, overrides


def _names_a_state(path: Path) -> bool:
    try:
        return "state" in _read(path)
    except UsageError:  # `locate` may still find one in it
        return True


def _find(*, system_wide: bool) -> Path | None:
    if os.path.exists("crawld.toml"):
        return Path("crawld.toml")
    return of_a_service() if system_wide and not os.path.isdir("crawld-state") else None


def load(path: Path | None, overrides: Raw | None = None) -> Config:
    overrides = _anchored(overrides or {}, Path.cwd())
    known = names(DaemonSettings) + names(JobSettings)
    for key in overrides:
        if key not in known:
            raise UsageError(f"{key}: unknown setting{did_you_mean(key, known)}")
    daemon_overrides = {key: value for key, value in overrides.items() if key in names(DaemonSettings)}
    parse(JobSettings, {key: value for key, value in overrides.items() if key not in daemon_overrides})

    path = path.absolute() if path else None
    folder = path.parent if path else Path.cwd()
    top = _anchored({"state": "crawld-state"} | (_read(path) if path else {}), folder)
    defaults, jobs, hosts = (_table(top.pop(key, {}), f"{path}: {key}") for key in ("defaults", "jobs", "hosts"))
    parse(DaemonSettings, top, f"{path}: ")
    parse(JobSettings, defaults, f"{path}: defaults.")
    for name, job in jobs.items():
        if not _JOB_NAME.fullmatch(name):
            raise UsageError(f"{path}: jobs.{name}: a job's name has letters, digits, '.', '-' and '_' only")
        parse(JobSettings, _table(job, f"{path}: jobs.{name}"), f"{path}: jobs.{name}.")
    paces = {
        name: parse(HostSettings, _table(host, f"{path}: hosts.{name}"), f'{path}: hosts."{name}".')
        for name, host in hosts.items()
    }
    given = top | daemon_overrides
    return Config(parse(DaemonSettings, given), path, defaults, jobs, paces, given, overrides)


def locate(path: Path | None, overrides: Raw) -> DaemonSettings:
    """Where the state, the store and the socket are, even by a config that is wrong: its daemon may still run."""
    try:
        return load(path, overrides).daemon
    except UsageError as error:
        load(None, overrides)
        if path is None or not os.access(path, os.R_OK) or path.is_dir():
            raise
        top = path.read_bytes().decode("utf-8-sig", "replace").split("\n[")[0]
        found = {match[1]: match[3] for match in re.finditer(r"""(?m)^\s*(state|socket)\s*=\s*(["'])(.+?)\2""", top)}
        if store := re.search(r"(?m)^\s*store\s*=.*", top):  # else an old SQLite file would be read
            try:
                found |= tomllib.loads(store[0].strip())
            except tomllib.TOMLDecodeError:
                raise error from None
        raw = _anchored({"state": "crawld-state"} | found, path.absolute().parent)
        settings = load(None, raw | overrides).daemon
        if not os.path.isdir(settings.state):
            raise
        return settings


def _read(path: Path) -> Raw:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read the config {path}: {error.strerror}") from None
    try:
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
        return tomllib.loads(re.sub(r"\r\n?", "\n", text))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}{_odd_character(text, str(error))}") from None


def _odd_character(text: str, error: str) -> str:
    """A no-break space or a full-width quote looks like the right one, so it is named."""
    if place := re.search(r"line (\d+), column (\d+)", error):
        found = re.split(r"\r\n?|\n", text)[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not found.isascii() and not found.isalpha():
            return f", where it has a {unicodedata.name(found, repr(found)).lower()}"
    return ""


def _table(value: Any, where: str) -> Raw:
    if not isinstance(value, dict):
        raise UsageError(f"{where}: expected a [section] of settings")
    return value


def _is_a_path(key: str, value: str) -> bool:
    if key == "browser":
        return "/" in value and "://" not in value
    return key in _PATH_KEYS and value not in ("", "none")


def _anchored(raw: Raw, folder: Path) -> Raw:
    """Makes paths absolute, so that stored settings mean the same from any folder."""
    anchored = {}
    for key, value in raw.items():
        if isinstance(value, dict) and key in ("jobs", "headers", "fields"):  # their keys are names, and no settings
            value = {name: _anchored(each, folder) if isinstance(each, dict) else each for name, each in value.items()}
        elif isinstance(value, dict) and key not in ("extract", "items"):
            value = _anchored(value, folder)
        elif key in ("notify", "sync", "alerts") and isinstance(value, list):
            value = [_anchored(each, folder) if isinstance(each, dict) else each for each in value]
        elif isinstance(value, str) and _is_a_path(key, value):
            value = os.path.normpath(folder / os.path.expanduser(value))
        elif key == "on_finish" and isinstance(value, list) and value and "/" in str(value[0]):
            value = [str(folder / str(value[0])), *value[1:]]
        anchored[key] = value
    return anchored
