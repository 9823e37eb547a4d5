"""Posting to other people's servers, and what their responses mean."""

import contextlib
import json
import re
import time
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter

from crawld.engine.jobs.recipients import Recipients
from crawld.exceptions import CrawldError
from crawld.http import tls
from crawld.rules import politeness
from crawld.settings.values import NOT_STORED
from crawld.version import VERSION

LONGEST_RESPONSE = 1 << 14
_TIMEOUT = 30.0

# Google Apps Script runs the script, and then redirects to its output. Any other redirect may lead to a login form.
_AFTER_A_SCRIPT = "https://script.googleusercontent.com/"
_SUCCESS_CODES = (0, 1000, *range(200, 300))  # 1000 is WxPusher's
_SAYS_SUCCESS = re.compile(r"\W*(ok|succe\w+|(处理|发送|请求|操作)?成功)\W*", re.IGNORECASE)
_MAY_PASS = (408, 425, 429)
_TOO_MANY = (-1, 11232, 45009, 130101, 410100)  # by Feishu, WeCom and DingTalk, under HTTP 200


class UndeliveredError(CrawldError):
    """Its message holds no secret."""

    def __init__(self, problem: str, is_final: bool = False, wait: float | None = None) -> None:
        super().__init__(problem)
        self.is_final = is_final  # sending it again would not help
        self.wait = wait  # seconds that the server has asked for

    def __reduce__(self) -> tuple[Any, ...]:
        return UndeliveredError, (str(self), self.is_final, self.wait)


class Adapter(HTTPAdapter):
    """Trusts the job's `ca_file` too, and goes through its `notify_proxy`."""

    def __init__(self, recipients: Recipients) -> None:
        super().__init__()
        self._proxy = recipients.proxy
        self._trust = {"ssl_context": tls.context_for(recipients.ca_file, with_dhe=True)}

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, options = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {**options, **(self._trust if verify else {})}

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        options["proxies"] = {"all": self._proxy} if self._proxy else {}  # and none of the environment's
        return super().send(request, *args, **options)


def post(who: str, url: str, body: bytes, recipients: Recipients, key: str | None = None) -> None:
    """Of JSON. Raises UndeliveredError."""
    headers = {"Content-Type": "application/json", "User-Agent": f"crawld/{VERSION}"}
    request = requests.Request("POST", url, headers | ({"Idempotency-Key": key} if key else {}), data=body)
    with contextlib.closing(Adapter(recipients)) as adapter:
        try:
            response = adapter.send(request.prepare(), stream=True, timeout=_TIMEOUT)
        except (requests.RequestException, ValueError) as error:  # whose message would repeat a secret URL
            raise UndeliveredError(f"{who} was not reached: {type(error).__name__}") from None
        said = b""
        with response, contextlib.suppress(urllib3.exceptions.HTTPError):  # the status stands all the same
            said = response.raw.read1(LONGEST_RESPONSE, decode_content=True)
    require_taken(who, response, said)


def require_stored(who: str, url: str | None) -> None:
    if not url:
        raise UndeliveredError(f"the URL of {who} is not known: {NOT_STORED}", is_final=True)


def require_taken(who: str, response: requests.Response, body: bytes) -> None:
    """Raises UndeliveredError."""
    status = response.status_code
    if status == 302 and response.headers.get("location", "").startswith(_AFTER_A_SCRIPT):
        return
    if not 200 <= status < 300:
        wait = politeness.retry_after(response.headers.get("retry-after"), response.headers.get("date"), time.time())
        remedy = "; set the URL that it redirects to" if status < 400 else ""
        raise UndeliveredError(f"{who} answered HTTP {status}{remedy}", status < 500 and status not in _MAY_PASS, wait)
    if error := _error_in(body):
        code, message = error
        raise UndeliveredError(
            f"{who} answered HTTP {status} with the error {code}: {message!a:.200}", code not in _TOO_MANY
        )


def _error_in(body: bytes) -> tuple[object, str] | None:
    """Chat services refuse a message with a good status, and a code in JSON."""
    said: Any = None
    with contextlib.suppress(ValueError, RecursionError):
        said = json.loads(body)
    if not isinstance(said, dict):
        return None
    message = next((str(said[key]) for key in ("errmsg", "msg", "message", "error") if said.get(key)), "")
    code = said.get("errcode", said.get("code") if "msg" in said else 0)
    says_success = said.get("ok") is True or said.get("success") is True or _SAYS_SUCCESS.fullmatch(message)
    if isinstance(code, int) and code not in _SUCCESS_CODES and not says_success:
        return code, message
    return ("false", message) if said.get("ok") is False or said.get("success") is False else None
