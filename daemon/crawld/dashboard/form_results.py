"""What came of a form. Each ends in a redirect, so a reload posts nothing again, and no text is in an address."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from flask import redirect, request
from lru import LRU
from werkzeug.wrappers import Response

from crawld.dashboard.templating import address
from crawld.exceptions import CrawldError

_KEPT = 50


class FieldError(CrawldError):
    """It is shown beside its field."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(problem)
        self.name = name


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """What is wrong within the block is the field's fault."""
    try:
        yield
    except (ValueError, CrawldError) as error:
        raise FieldError(name, str(error)) from None


@dataclass
class FormResult:
    remark: str | None = None
    error: str | None = None
    field_name: str | None = None  # that the error is of
    bad_lines: list[dict[str, Any]] = field(default_factory=list)
    bad_count: int = 0
    trial: dict[str, Any] | None = None  # what a preview, a rehearsal or a test has shown
    typed: dict[str, str] = field(default_factory=dict)  # goes back into the form
    leads_to: str | None = None  # another screen than the form's

    @property
    def is_taken(self) -> bool:
        return not self.error and self.trial is None


class FormResults:
    """Owns the latest."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: LRU[str, FormResult] = LRU(_KEPT)

    def after(self, action: Callable[[], FormResult | str], back: str) -> Response:
        """Takes the form. What was typed is kept unless it was taken."""
        try:
            result = action()
        except CrawldError as error:
            result = FormResult(error=str(error), field_name=error.name if isinstance(error, FieldError) else None)
        result = FormResult(result) if isinstance(result, str) else result
        if not result.is_taken:
            result.typed = request.form.to_dict() | result.typed
        with self._lock:
            self._kept[number := secrets.token_hex(4)] = result
        place = result.leads_to or back
        return redirect(place + address("", said=number).replace("?", "&" if "?" in place else "?"), 303)

    def of_this_request(self) -> FormResult:
        with self._lock:
            return self._kept.get(request.args.get("said", "")) or FormResult()
