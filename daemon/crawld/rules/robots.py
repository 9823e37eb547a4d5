"""robots.txt by RFC 9309. No library both chooses groups as it says and names the rule that has matched."""

import codecs
import math
import re
from typing import NamedTuple

from crawld.model import limits
from crawld.model.tasks import RobotsFile
from crawld.rules import urls

LONGEST_CRAWL_DELAY = 300.0
_LONGEST_BASE = 500  # each of its lines may be relative to it

_LINE = re.compile(
    r"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<deny>d(?:iss?all?ow|iasllow|isallaw))"
    r"|(?P<delay>crawl[- ]?delay)|(?P<sitemap>site-?maps?))(?:\s*:|\s)(?P<value>.*)",
    re.IGNORECASE | re.ASCII,
)
_TOKEN = re.compile(r"[A-Za-z0-9_-]*")
_SPELLED_OUT = re.compile(r"%[0-9a-fA-F]{2}|[^!-~]|[\"<>^`{|}']")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")


def agent_token(user_agent: str) -> str:
    """The name to look for: `mybot` in `mybot/1.0` and in `Mozilla/5.0 (compatible; mybot/1.0)`."""
    compatible = re.search(r"compatible;\s*([A-Za-z][\w-]*)", user_agent)
    return compatible[1].lower() if compatible else _token(user_agent.strip())


def _token(text: str) -> str:
    match = _TOKEN.match(text)
    return match[0].lower() if match else ""


def parse(data: bytes, url: str, token: str) -> RobotsFile:
    """What the file at `url` says to the crawler named `token`."""
    ours, anyones, sitemaps = RobotsFile(), RobotsFile(), []
    is_named = False
    group: list[RobotsFile] = []
    group_has_rules = False
    for line in _lines(data):
        match = _LINE.match(line.partition("#")[0])
        if not match:
            continue
        value = match["value"].strip(" \t")
        if match["agent"]:
            if group_has_rules:
                group, group_has_rules = [], False
            named = anyones if value.split()[:1] == ["*"] else ours if token and _token(value) == token else None
            is_named = is_named or named is ours
            if named is not None and not any(named is member for member in group):
                group.append(named)
        elif match["sitemap"]:
            if value and (sitemap := urls.resolve_header(url[:_LONGEST_BASE], value)):
                sitemaps.append(sitemap)
        elif match["delay"]:
            for member in group:
                member.delay = max(member.delay, _crawl_delay(value))
        else:
            group_has_rules = True
            for member in group if value else ():
                member.rules.append((bool(match["allow"]), value))
    chosen = ours if is_named else anyones
    chosen.sitemaps = list(dict.fromkeys(sitemaps))
    return chosen


def _lines(data: bytes) -> list[str]:
    if len(data) > limits.ROBOTS_BYTES:
        # Half a rule would forbid or allow more than the whole one.
        data = data[: max(data.rfind(end, 0, limits.ROBOTS_BYTES) for end in b"\r\n") + 1]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    return re.split(r"[\r\n]+", re.sub(rb"^\xef(\xbb\xbf?)?", b"", data).decode("latin-1"))


def _crawl_delay(value: str) -> float:
    try:
        delay = float(value)
    except ValueError:
        return 0.0
    return min(delay, LONGEST_CRAWL_DELAY) if math.isfinite(delay) else 0.0


def _comparable(path: str) -> str:
    """One spelling for each byte. `path` has a character for each."""

    def spelled(match: re.Match[str]) -> str:
        byte = int(match[0][1:], 16) if len(match[0]) == 3 else ord(match[0])
        return chr(byte) if _UNRESERVED.match(chr(byte)) else f"%{byte:02X}"

    return _SPELLED_OUT.sub(spelled, path)


class _Rule(NamedTuple):
    """An Allow or a Disallow line. Rules sort by their precedence."""

    length: int
    allows: bool
    pattern: str
    pieces: list[str]  # between its stars
    is_anchored: bool

    @classmethod
    def of(cls, allows: bool, written: str) -> "_Rule":
        pattern = _comparable(written)
        return cls(
            len(pattern),
            allows,
            pattern,
            pattern.removesuffix("$").replace("$", "%24").split("*"),
            pattern.endswith("$"),
        )

    def matches(self, path: str) -> bool:
        """Of a path that starts with its first piece. Unlike a regular expression, it never backtracks."""
        first, *others = self.pieces
        position = len(first)
        for piece in others:
            if (found := path.find(piece, position)) < 0:
                return False
            position = found + len(piece)
        return not self.is_anchored or position == len(path) or (bool(others) and path.endswith(others[-1]))


class Robots:
    """Checks URLs against a parsed file."""

    def __init__(self, file: RobotsFile) -> None:
        self.delay = file.delay
        self.size = sum(300 + 2 * len(pattern) for _, pattern in file.rules)  # roughly, in bytes
        # The longest rule wins, and of two as long the one that allows.
        self._rules = sorted((_Rule.of(*rule) for rule in file.rules), reverse=True)

    def forbidding_rule(self, url: str) -> str:
        """The Disallow pattern that keeps the URL out, or "" if it is allowed."""
        if not self._rules:
            return ""
        path = _comparable(urls.request_target(url)).replace("*", "%2A").replace("$", "%24")
        for rule in self._rules if path != "/robots.txt" else ():
            if path.startswith(rule.pieces[0]) and rule.matches(path):
                return "" if rule.allows else rule.pattern
        return ""


def directives(values: list[str], token: str) -> set[str]:
    """The words of X-Robots-Tag headers that speak to this crawler."""
    words: set[str] = set()
    for value in values:
        applies = True
        for part in value.lower().split(","):
            name, colon, rest = (piece.strip() for piece in part.partition(":"))
            if colon and (name.startswith("max-") or name == "unavailable_after"):
                continue
            if colon:
                applies = name == token
            if applies:
                words.update((rest if colon else name).split())
    return words | {"noindex", "nofollow"} if "none" in words else words
