"""Keeps secrets that are written in place out of the store and its backups."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from crawld.settings.login import SECRET_NAME
from crawld.settings.values import WITHHELD

Raw = dict[str, Any]

# A job's settings that may hold a secret, beside the login in a seed's URL.
SETTINGS = frozenset({"auth", "headers", "login", "proxy", "webhook", "notify", "notify_proxy", "sync", "alerts"})
# Any other header of a job's may be a key, so it is treated as a credential.
HARMLESS_HEADERS = frozenset(
    {"Accept", "Accept-Charset", "Accept-Encoding", "Accept-Language"}
    | {"Cache-Control", "Dnt", "From", "Pragma", "Referer", "User-Agent"}
)
WITHHELD_LOGIN = "withheld"  # stands for the `user:password` of a seed
_NAME_OF_A_USER = re.compile(r"^(u|log|login)$|user|mail|name|account|remember", re.IGNORECASE)
_LOGIN_IN_A_URL = re.compile(r"(?<=://)[^/?#\s]*@")


def has_login(url: object) -> bool:
    return isinstance(url, str) and _LOGIN_IN_A_URL.search(url.partition("?")[0]) is not None


def has_password(url: object) -> bool:
    return isinstance(url, str) and re.search(r"://[^/@]*:[^/]*@|[?&]password=", url) is not None


def _hidden(value: Any) -> Any:
    """One that names a variable or a file is no secret itself."""
    return WITHHELD if isinstance(value, str) and value != "none" else value


def _names_the_user(field: str) -> bool:
    return _NAME_OF_A_USER.search(field) is not None and not SECRET_NAME.search(field)


def _without_fields(login: Raw, names: Collection[str]) -> Raw:
    return login | {
        "fields": {name: _hidden(each) if name in names else each for name, each in login["fields"].items()}
    }


def _withheld(key: str, value: Any) -> Any:
    match key, value:
        case "auth", dict():
            return {name: each if name == "user" else _hidden(each) for name, each in value.items()}
        case "headers", dict():
            return {name: each if name.title() in HARMLESS_HEADERS else _hidden(each) for name, each in value.items()}
        case "login", {"fields": dict(fields)}:
            return _without_fields(value, [name for name in fields if not _names_the_user(name)])
        case "sync" | "alerts", dict():
            return {name: _withheld(name, each) for name, each in value.items()}
        case "notify" | "seeds" | "sync" | "alerts", list():
            return [_withheld(key, each) for each in value]
        case "notify" | "webhook", _:
            return _hidden(value)
        case "proxy" | "notify_proxy", str() if has_login(value):
            return WITHHELD
        case "seeds", str() if has_login(value):
            return _LOGIN_IN_A_URL.sub(f"{WITHHELD_LOGIN}@", value, 1)
    return value


def without_secrets(raw: Mapping[str, Any]) -> Raw:
    return {key: _withheld(key, value) for key, value in raw.items()}


def without_passwords(raw: Mapping[str, Any]) -> Raw:
    """For what was given to a command, and so has no other place than the store. A login's password is left out."""
    match raw.get("login"):
        case {"fields": dict(fields)}:
            return {**raw, "login": _without_fields(raw["login"], list(filter(SECRET_NAME.search, fields)))}
    return dict(raw)


def restored(raw: Mapping[str, Any], config: Mapping[str, Any]) -> Raw:
    """Stored settings, with the secrets that were withheld from them, as far as the config's settings have those."""
    return {key: _restored(key, value, config[key]) if key in config else value for key, value in raw.items()}


def _restored(key: str, stored: Any, declared: Any) -> Any:
    if stored == _withheld(key, declared):
        return declared
    if isinstance(stored, dict) and isinstance(declared, dict):  # `crawld set` has changed another entry
        return {name: declared.get(name, each) if each == WITHHELD else each for name, each in stored.items()}
    return stored
