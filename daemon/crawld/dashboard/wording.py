"""The engine's codes and advice, in words for someone who has no shell at hand."""

import re

from crawld.model.reasons import Reason

_REASONS: dict[str, str] = {
    Reason.DNS: "unknown host name",
    Reason.DNS_UNAVAILABLE: "no name server",
    Reason.REFUSED: "connection refused",
    Reason.RESET: "connection reset",
    Reason.BAD_ANSWER: "invalid response",
    Reason.TLS: "TLS failure",
    Reason.CERTIFICATE: "invalid certificate",
    Reason.SOFT_404: '"not found" page',
    Reason.CHALLENGE: "bot challenge",
    Reason.ROBOTS: "forbidden by robots.txt",
    Reason.ROBOTS_UNAVAILABLE: "robots.txt unavailable",
    Reason.RESTING: "backing off",
    "no_assets": "embedded file",
    Reason.MAX_PAGES: "page limit reached",
    Reason.MAX_DURATION: "time limit reached",
    Reason.FOLLOW_ONLY: "only followed",
}
_WITH_A_COMMAND = re.compile(
    r"(?:(?<=[.;] )|^)(?:[^.;`]|\.(?! ))*`crawld [^`]*`(?:[^.;`]|`[^`]*`|\.(?! |$))*(?:[.;] ?|$)"
)
# After a number, as in "3 http_503".
_CODES = ("no_assets", "dns", "tls", *(each for each in Reason if "_" in each))
_CODE = re.compile(rf"(?<=\d )(?:http_\d{{3}}|{'|'.join(_CODES)})\b")


def of_reason(code: str) -> str:
    return _REASONS.get(code) or code.replace("http_", "HTTP ").replace("_", " ")


def plain(text: str) -> str:
    """Without the clauses that name a command, for each of which a screen has a button."""
    said = _WITH_A_COMMAND.sub("", text).rstrip("; ").replace("`", "")
    return _CODE.sub(lambda found: f"× {of_reason(found[0])}", said)


def sentence(text: str) -> str:
    said = plain(text)
    is_a_word = said.partition(" ")[0].isalpha()
    return (said[:1].upper() + said[1:] if is_a_word else said) + "." * (said[-1:] not in ".?!")
