"""What came of a form. Each ends in a redirect, so a reload posts nothing again, and no text is in an address."""

import secrets
import threading
from dataclasses import dataclass, field
from typing import Any

from flask import redirect, request
from lru import LRU
from werkzeug.wrappers import Response

from crawld.dashboard.templating import address

_KEPT = 20


@dataclass
class FormResult:
    remark: str | None = None
    error: str | None = None
    bad_lines: list[dict[str, Any]] = field(default_factory=list)
    bad_count: int = 0
    preview: dict[str, Any] | None = None
    typed: dict[str, str] | None = None  # goes back into the form


class FormResults:
    """Owns the latest."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: LRU[str, FormResult] = LRU(_KEPT)

    def lead_to(self, path: str, result: FormResult, **params: Any) -> Response:
        """What was typed is kept unless all of it was taken."""
        if result.error or result.bad_lines or result.preview:
            result.typed = request.form.to_dict()
        with self._lock:
            self._kept[number := secrets.token_hex(4)] = result
        return redirect(address(path, **params, said=number), 303)

    def of_this_request(self) -> FormResult:
        with self._lock:
            return self._kept.get(request.args.get("said", "")) or FormResult()
