"""Who hears of a job's runs."""

from dataclasses import dataclass
from typing import Any

from crawld.model.tasks import CaFile
from crawld.settings.schema import alert_channel

MAIL = "E-Mail"  # Apprise's name for SMTP
_LISTS_OF_TARGETS = ("targets", "topics", "channels")


@dataclass(frozen=True, repr=False)
class AlertRecipient:
    """One of those that an Apprise URL names, such as a mailbox."""

    url: str
    index: int  # of the URL, in `notify`
    part: int | None = None  # among its recipients, if it has several

    @property
    def channel(self) -> str:
        return alert_channel(self.index) + ("" if self.part is None else f" #{self.part + 1}")


@dataclass(frozen=True, repr=False)
class Recipients:
    """Their URLs may be secrets."""

    webhook: str | None = None
    alerts: tuple[AlertRecipient, ...] = ()
    proxy: str | None = None
    ca_file: CaFile | None = None


def alert_service(url: str) -> Any:
    """Apprise's plugin for it. Raises ValueError, which does not repeat the URL."""
    import logging

    import apprise

    logging.getLogger("apprise").propagate = False  # its messages may quote a token
    if (service := apprise.Apprise.instantiate(url.strip())) is None:
        scheme = url.partition("://")[0][:20] if "://" in url else None
        problem = f"Apprise cannot use this {scheme}:// URL" if scheme else "expected an Apprise URL"
        raise ValueError(
            f"{problem}; it takes such as mailtos://user:password@example.com or ntfys://example.com/topic"
        )
    return service


def alert_recipients(url: str, index: int) -> list[AlertRecipient]:
    """Raises ValueError."""
    if not url:
        return [AlertRecipient(url, index)]
    service = alert_service(url)
    name = list_of_targets(service)
    count = len(mailboxes(service) if str(service.service_name) == MAIL else getattr(service, name) if name else ())
    return [AlertRecipient(url, index, part) for part in range(count)] if count > 1 else [AlertRecipient(url, index)]


def mailboxes(service: Any) -> list[str]:
    return list(dict.fromkeys([*(address for _, address in service.targets), *sorted(service.cc | service.bcc)]))


def list_of_targets(service: Any) -> str | None:
    """The attribute that has an item for each message that the service sends."""
    lists = ((name, getattr(service, name, None)) for name in _LISTS_OF_TARGETS)
    return next((name for name, value in lists if isinstance(value, list) and len(value) == len(service)), None)
