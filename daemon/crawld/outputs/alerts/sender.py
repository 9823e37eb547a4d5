"""Sends an alert through Apprise, in a worker process."""

import itertools
import logging
import os
from typing import Any
from urllib.parse import urljoin

import requests

from crawld.engine.jobs.recipients import MAIL, AlertRecipient, Recipients, alert_service, list_of_targets, mailboxes
from crawld.model.tasks import FetchError
from crawld.outputs.alerts import smtp
from crawld.outputs.alerts.delivery import (
    LONGEST_RESPONSE,
    Adapter,
    UndeliveredError,
    post,
    require_stored,
    require_taken,
)
from crawld.outputs.alerts.message import Message
from crawld.outputs.exports.formats import json_line
from crawld.rules import urls
from crawld.sandbox.process import WorkerProcess

_PATIENCE = 120.0
_TIMEOUT = 30.0  # Apprise's own is four seconds, after which a message that was taken would be sent again
_MOST_BYTES = 20_000
_BYTES_BY_SERVICE = {"ntfy": 4000}  # past which it turns a message into an attachment
_FOR_THE_FRAME = 40
_SHOW_PLAIN_TEXT = ("JSON", "XML", "Form")
_OF_A_PRIVATE_AUTHORITY = ". If the server's certificate is your own, name its authority's file in SSL_CERT_FILE"


def send(recipients: Recipients, alert: AlertRecipient, message: Message, key: str | None = None) -> None:
    """Raises UndeliveredError. Each has a worker process of its own, so one that hangs holds up no other."""
    require_stored(alert.channel, alert.url)
    if alert.url.strip().startswith(("http://", "https://")) and alert_service(alert.url) is None:
        said = {"title": message.title, "message": message.body(_MOST_BYTES, is_for_chat=False)}
        body = {"id": key, **said, "is_warning": message.is_warning, "matches": message.matches}
        post(alert.channel, alert.url.strip(), json_line(body), recipients, key)
        return
    worker = WorkerProcess()
    try:
        worker.call(_send, recipients, alert, message, timeout=_PATIENCE)
    except FetchError:
        raise UndeliveredError(f"{alert.channel} did not answer within {_PATIENCE:.0f} s") from None
    finally:
        worker.close()


class _Listening(Adapter):
    """Apprise tells only whether it has worked, and misses some refusals."""

    last: requests.Response | None = None

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        self.last = super().send(request, *args, **options)
        return self.last


def _use_for_all_requests(adapter: Adapter) -> None:
    """Apprise makes its own sessions. This process sends one message, so their class is changed for good."""
    follow = requests.Session.get_redirect_target

    def get_redirect_target(session: requests.Session, response: requests.Response) -> str | None:
        """Any other redirect would turn the POST into a GET, or take the message to a stranger."""
        target = follow(session, response)
        is_sent_again = response.status_code in (307, 308) or response.request.method == "GET"
        if target and is_sent_again and urls.is_safe_hop(response.url, urljoin(response.url, target)):
            return target
        return None

    changes = {"get_adapter": lambda *_, **__: adapter, "get_redirect_target": get_redirect_target}
    for name, method in changes.items():
        setattr(requests.Session, name, method)
    os.environ["NETRC"] = os.devnull


def _narrow(service: Any, alert: AlertRecipient) -> smtp.Listener | None:
    """Leaves the service this one recipient."""
    if str(service.service_name) == MAIL and service.targets:
        mailbox = mailboxes(service)[alert.part or 0]
        service.targets = [each for each in service.targets if each[1] == mailbox][:1] or service.targets[:1]
        return smtp.Listener(mailbox)
    if alert.part is not None and (name := list_of_targets(service)):
        setattr(service, name, [getattr(service, name)[alert.part]])
    return None


def _send(recipients: Recipients, alert: AlertRecipient, message: Message) -> None:
    import apprise

    service, adapter = alert_service(alert.url), _Listening(recipients)
    name, mail_server = str(service.service_name), _narrow(service, alert)
    service.socket_read_timeout = max(service.socket_read_timeout, _TIMEOUT)
    service.overflow_mode = apprise.OverflowMode.UPSTREAM
    room = min(service.body_maxlen or _MOST_BYTES, _BYTES_BY_SERVICE.get(name, _MOST_BYTES))
    is_mail = hasattr(service, "bcc")  # by SMTP, or through a provider's API
    is_for_chat = not is_mail and name not in _SHOW_PLAIN_TEXT
    body = message.body(room - len(message.title.encode()) - _FOR_THE_FRAME, is_for_chat=is_for_chat)
    kind = apprise.NotifyType.WARNING if message.is_warning else apprise.NotifyType.INFO
    detail = logging.DEBUG if name == MAIL else logging.WARNING  # other services' details quote their tokens
    logging.getLogger("apprise").setLevel(detail)
    _use_for_all_requests(adapter)
    result = apprise.Apprise(service, log_level=detail).notify(body, message.title, kind, apprise.NotifyFormat.TEXT)
    if mail_server and mail_server.is_taken:
        return
    if mail_server and mail_server.refusal:
        raise mail_server.refusal
    if (response := adapter.last) is not None:
        require_taken(name, response, response.content[:LONGEST_RESPONSE])
        if name in _SHOW_PLAIN_TEXT:  # these stand for any server, and Apprise knows fewer of its good responses
            return
    if not result:
        said = _complaint(list(result.logs())).replace(service.password or chr(0), "…")
        advice = _OF_A_PRIVATE_AUTHORITY if mail_server and "CERTIFICATE_VERIFY_FAILED" in said else ""
        raise UndeliveredError(f"{name} did not take it: {said[:200]}{advice}")


def _complaint(entries: list[Any]) -> str:
    """Apprise warns of any trouble with a mail server in the same words, and gives the cause only for debugging."""
    from_the_warning = list(itertools.dropwhile(lambda entry: entry.level in ("DEBUG", "INFO"), entries))
    causes = [entry for entry in from_the_warning[1:2] if entry.level == "DEBUG"]
    return ": ".join(entry.message for entry in from_the_warning[:1] + causes) or "no reason was given"
