"""Hears what a mail server says to Apprise, which tells only whether all has worked."""

import smtplib
from collections.abc import Callable
from functools import wraps
from typing import Any

from crawld.outputs.alerts.delivery import UndeliveredError

_STEPS = ("__init__", "starttls", "login")


class Listener:
    """For a process that sends one message and ends, since it changes smtplib for good."""

    def __init__(self, mailbox: str) -> None:
        """The message goes to that mailbox alone, whomever its headers name."""
        self._mailbox = mailbox
        self.is_taken = False
        self.refusal: UndeliveredError | None = None
        real = smtplib.SMTP.sendmail

        def sendmail(connection: smtplib.SMTP, sender: str, _: Any, *rest: Any, **options: Any) -> Any:
            refused = real(connection, sender, [mailbox], *rest, **options)
            self.is_taken = True
            return refused

        steps = {name: getattr(smtplib.SMTP, name) for name in _STEPS} | {"sendmail": sendmail}
        for name, step in steps.items():
            setattr(smtplib.SMTP, name, self._heard(step))

    def _heard(self, step: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(step)
        def listening(*args: Any, **options: Any) -> Any:
            try:
                return step(*args, **options)
            except smtplib.SMTPRecipientsRefused as error:
                self._note(*next(iter(error.recipients.values())))
                raise
            except smtplib.SMTPResponseException as error:
                self._note(error.smtp_code, error.smtp_error)
                raise

        return listening

    def _note(self, code: int, text: bytes | str) -> None:
        """By RFC 5321, a reply of 5yz is final."""
        said = text.decode(errors="replace") if isinstance(text, bytes) else text
        problem = f"the mail server answered {code} {said!a:.200} for {self._mailbox}"
        self.refusal = UndeliveredError(problem, is_final=code >= 500)
