"""What a result means for its URL and its host."""

from http import HTTPStatus

from crawld.model.reasons import Is, Reason, has
from crawld.model.tasks import Fault, Result

REDIRECTS = frozenset({301, 302, 303, 307, 308})
PERMANENT_REDIRECTS = frozenset({301, 308})
MISSING = frozenset({404, 410})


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


def is_missing(result: Result) -> bool:
    if result.fault or result.suspicion:
        return fault_of(result).reason == Reason.SOFT_404
    return result.status in MISSING


def is_challenge(result: Result) -> bool:
    return result.suspicion is not None and result.suspicion.reason == Reason.CHALLENGE


def throttles(result: Result) -> bool:
    return result.status in (429, 503) or is_challenge(result)


def is_transient(result: Result) -> bool:
    """Whether the same request could succeed later."""
    if throttles(result):
        return True
    if result.fault:
        return has(result.fault.reason, Is.RETRIED)
    return result.status is not None and (result.status in (408, 425) or result.status >= 500)


def speaks_of_origin(result: Result) -> bool:
    """Whether a string of such results suggests that the whole origin is down."""
    if result.fault and has(result.fault.reason, Is.OF_THE_ORIGIN):
        return True
    return is_transient(result) and not throttles(result)
