"""What a result means for its URL and its host."""

from http import HTTPStatus

from crawld.model.tasks import Fault, Result

REDIRECTS = frozenset({301, 302, 303, 307, 308})
PERMANENT_REDIRECTS = frozenset({301, 308})
MISSING = frozenset({404, 410})

# No connection was made, so the fault may lie in our own network.
UNCONNECTED = frozenset({"dns", "dns_unavailable", "no_route", "refused", "connect_timeout", "proxy"})
# Those that point at our network even when no other origin can bear witness.
LOCAL = frozenset({"dns_unavailable", "no_route", "proxy"})
_PASSING = UNCONNECTED | {"timeout", "deadline", "reset", "truncated", "bad_answer", "tls", "proxy_refused", "crashed"}
# The job's own settings turned the URL away.
SKIPPING = frozenset({"content_type", "private_address"})


def fault_of(result: Result) -> Fault:
    """Why a result that holds no page holds none."""
    if fault := result.fault or result.suspicion:
        return fault
    return fault_of_status(result.status)


def fault_of_status(status: int | None) -> Fault:
    try:
        phrase = HTTPStatus(status or 0).phrase
    except ValueError:
        phrase = ""
    return Fault(f"http_{status}", f"HTTP {status} {phrase}".rstrip())


def is_challenge(result: Result) -> bool:
    return result.suspicion is not None and result.suspicion.reason == "challenge"


def pushes_back(result: Result) -> bool:
    return result.status in (429, 503) or is_challenge(result)


def may_pass(result: Result) -> bool:
    """Whether the same request could succeed later."""
    if pushes_back(result):
        return True
    if result.fault:
        return result.fault.reason in _PASSING
    return result.status is not None and (result.status in (408, 425) or result.status >= 500)


def is_unconnected(result: Result) -> bool:
    return result.fault is not None and result.fault.reason in UNCONNECTED


def speaks_of_origin(result: Result) -> bool:
    """Whether a string of such results suggests that the whole origin is down."""
    if result.fault and result.fault.reason == "certificate":
        return True
    return may_pass(result) and not pushes_back(result)
