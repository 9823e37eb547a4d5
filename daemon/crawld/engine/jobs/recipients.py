"""Who hears of a job's runs."""

import re
from dataclasses import dataclass
from typing import Any

from crawld.model.tasks import CaFile
from crawld.settings import values

MAIL = "E-Mail"  # Apprise's name for SMTP
_LISTS_OF_TARGETS = ("targets", "topics", "channels")
# Their login is a user and a password. Other services keep tokens and addresses in that place.
_WITH_A_LOGIN = re.compile(r"(?i)((?:mailto|ntfy|json|xml|form)s?://)([^:/?#]*)(?::([^/?#]*))?@(?=[^@/?#]*(?:[/?#]|$))")
_MAIL_ON_THE_TLS_PORT = re.compile(r"(?i)mailtos://[^/?#]*:465(?:[/?]|$)(?!.*\bmode=)")
_MAIL_SHAPE = (
    "expected mailtos://USER:PASSWORD@HOST?from=ADDRESS&to=ADDRESS. "
    "In a password, write / ? # and % as %2F, %3F, %23 and %25"
)


@dataclass(frozen=True, repr=False)
class AlertRecipient:
    """One of those that an Apprise URL names, such as a mailbox."""

    url: str
    url_channel: str
    rule: str | None = None  # that has it as its own
    part: int | None = None  # among its recipients, if it has several

    @property
    def channel(self) -> str:
        return self.url_channel + ("" if self.part is None else f" #{self.part + 1}")


@dataclass(frozen=True, repr=False)
class Recipients:
    """Their URLs may be secrets."""

    webhook: str | None = None
    alerts: tuple[AlertRecipient, ...] = ()
    proxy: str | None = None
    ca_file: CaFile | None = None


def alert_service(url: str) -> Any:
    """Apprise's plugin for it, or None for a plain web address. Raises ValueError, which does not repeat the URL."""
    import logging

    import apprise

    logging.getLogger("apprise").propagate = False  # its messages may quote a token
    service = apprise.Apprise.instantiate(_as_it_is_meant(url.strip()))
    if url.strip().lower().startswith("mailto") and not getattr(service, "smtp_host", None):
        raise ValueError(_MAIL_SHAPE)
    if service is None:
        if url.strip().startswith(("http://", "https://")):
            values.checked_url(url.strip(), "http", "https")
            return None
        scheme = url.partition("://")[0][:20] if "://" in url else None
        problem = f"Apprise cannot use this {scheme}:// URL" if scheme else "expected an Apprise URL"
        raise ValueError(
            f"{problem}; it takes such as mailtos://user:password@example.com, ntfys://example.com/topic or "
            "https://example.com/hook"
        )
    return service


def _as_it_is_meant(url: str) -> str:
    """Apprise cuts a login at its first `@` and its second `:`, and takes the next piece of it for the host."""
    if login := _WITH_A_LOGIN.match(url):
        parts = (part.replace("@", "%40").replace(":", "%3A") for part in login.groups()[1:] if part is not None)
        url = f"{login[1]}{':'.join(parts)}@{url[login.end() :]}"
    if _MAIL_ON_THE_TLS_PORT.match(url):
        url += "&mode=ssl" if "?" in url else "?mode=ssl"
    return url


def alert_recipients(url: str, channel: str, rule: str | None) -> list[AlertRecipient]:
    """Raises ValueError."""
    count = 1
    if url and (service := alert_service(url)) is not None:
        name = list_of_targets(service)
        count = len(mailboxes(service) if str(service.service_name) == MAIL else getattr(service, name) if name else ())
    return [AlertRecipient(url, channel, rule, part) for part in (range(count) if count > 1 else [None])]


def mailboxes(service: Any) -> list[str]:
    return list(dict.fromkeys([*(address for _, address in service.targets), *sorted(service.cc | service.bcc)]))


def list_of_targets(service: Any) -> str | None:
    """The attribute that has an item for each message that the service sends."""
    lists = ((name, getattr(service, name, None)) for name in _LISTS_OF_TARGETS)
    return next((name for name, value in lists if isinstance(value, list) and len(value) == len(service)), None)
