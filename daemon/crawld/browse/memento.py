"""The links of Memento (RFC 7089), by which other programs find a page's versions."""

from collections.abc import Sequence
from email.utils import formatdate, parsedate_to_datetime

from crawld.browse.addresses import Addresses
from crawld.exceptions import UsageError
from crawld.model.records import Response

LINK_FORMAT = "application/link-format"


def http_date(at: float) -> str:
    return formatdate(at, usegmt=True)


def asked_time(accept_datetime: str) -> float:
    """The end of that second."""
    try:
        return parsedate_to_datetime(accept_datetime).timestamp() + 0.999
    except (ValueError, OverflowError):
        raise UsageError("Accept-Datetime must be a date such as Thu, 05 Mar 2026 06:00:00 GMT") from None


def links(addresses: Addresses, url: str, *, timemap: str = "timemap") -> list[str]:
    return [
        f'<{url}>; rel="original"',
        f'<{addresses.timegate(url)}>; rel="timegate"',
        f'<{addresses.timemap(url)}>; rel="{timemap}"; type="{LINK_FORMAT}"',
    ]


def timemap(addresses: Addresses, url: str, versions: Sequence[tuple[Response, float]]) -> str:
    """Each version comes with the time under which it is served."""
    lines = links(addresses, url, timemap="self")
    for index, (version, at) in enumerate(versions):
        relations = ["first"] * (index == 0) + ["last"] * (index == len(versions) - 1) + ["memento"]
        when = http_date(version.fetched_at)
        lines.append(f'<{addresses.copy(at, url)}>; rel="{" ".join(relations)}"; datetime="{when}"')
    return ",\n".join(lines) + "\n"
