"""The `login` setting."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from crawld.exceptions import did_you_mean
from crawld.settings import values

_KEYS = ("url", "fields", "form", "signed_in", "origin")
SECRET_NAME = re.compile(r"^p$|pass|pw|secret|token|key|pin|otp|code|kennwort|senha|contrase|mima|密码", re.IGNORECASE)


@dataclass(frozen=True)
class Login:
    url: str
    fields: Mapping[str, values.Secret] = field(compare=False)  # the store may lack their values
    form: str | None = None
    signed_in: str | None = None
    origin: str | None = None  # that may have the fields too, beside that of `url`


def login(value: Any) -> Login:
    if not (isinstance(value, dict) and "url" in value and isinstance(value.get("fields"), dict) and value["fields"]):
        raise ValueError('expected { url = "...", fields = { user = "bot", password = { env = "NAME" } } }')
    for key in value.keys() - set(_KEYS):
        hint = did_you_mean(key, _KEYS) or "; if it is a setting of the job, move it above the login's table"
        raise ValueError(f"unknown key {key!r}{hint}")
    url, origin = (_url(value[key]) if key in value else None for key in ("url", "origin"))
    form, signed_in = (values.selector(value[key]) if key in value else None for key in ("form", "signed_in"))
    fields = {name: values.secret(item) for name, item in value["fields"].items()}
    return Login(url or "", fields, form, signed_in, origin)


def _url(value: Any) -> str:
    return values.checked_url(values.text(value), "http", "https")


def is_secret(name: str, value: values.Secret) -> bool:
    return value.kind != "text" or SECRET_NAME.search(name) is not None
