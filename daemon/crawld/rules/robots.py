"""robots.txt by RFC 9309. Groups are chosen here, where protego differs from the RFC; it does the matching."""

import codecs
import math
import re

from protego import Protego

from crawld.model import limits
from crawld.model.tasks import RobotsFile
from crawld.rules import urls

LONGEST_CRAWL_DELAY = 300.0

_LINE = re.compile(
    r"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<deny>d(?:iss?all?ow|iasllow|isallaw))"
    r"|(?P<delay>crawl[- ]?delay)|(?P<sitemap>site-?maps?))(?:\s*:|\s)(?P<value>.*)",
    re.IGNORECASE | re.ASCII,
)
_TOKEN = re.compile(r"[A-Za-z0-9_-]*")
_HIGH_BYTE = re.compile(r"%[89a-fA-F][0-9a-fA-F]|[\x80-\xff]")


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
            if value and (sitemap := urls.resolve_header(url, value)):
                sitemaps.append(sitemap)
        elif match["delay"]:
            for member in group:
                member.delay = max(member.delay, _crawl_delay(value))
        else:
            group_has_rules = True
            for member in group if value else ():
                member.rules.append((bool(match["allow"]), _comparable(value)))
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
    """Spells high bytes so that protego compares them as bytes. It would merge all that are not UTF-8."""
    return _HIGH_BYTE.sub(lambda m: f"%25{m[0][1:].upper()}" if len(m[0]) == 3 else f"%25{ord(m[0]):02X}", path)


class Robots:
    """Judges URLs by a parsed file."""

    def __init__(self, file: RobotsFile) -> None:
        self.delay = file.delay
        self._rules = file.rules
        self._matcher = _matcher(file.rules) if file.rules else None

    def allows(self, url: str) -> bool:
        return self._matcher is None or self._matcher.can_fetch(_comparable(url), "*")

    def forbidding_rule(self, url: str) -> str:
        """The longest Disallow pattern that matches a URL which is not allowed."""
        url = _comparable(url)
        path = urls.target(url)
        patterns = sorted((pattern for allows, pattern in self._rules if not allows), key=len, reverse=True)
        for pattern in patterns:
            if re.fullmatch(r"[\w/.-]+", pattern):
                if path.startswith(pattern):
                    return pattern
            elif not _matcher([(False, pattern)]).can_fetch(url, "*"):
                return re.sub(r"%25(?=[89A-F][0-9A-F])", "%", pattern)
        return ""


def _matcher(rules: list[tuple[bool, str]]) -> Protego:
    lines = ["User-agent: *"]
    for allows, pattern in rules:
        # Without the star, protego would take "Allow: /index.html" to allow "/" too.
        star = "*" if allows and pattern.endswith("/index.html") else ""
        lines.append(f"{'Allow' if allows else 'Disallow'}: {pattern}{star}")
    return Protego.parse("\n".join(lines))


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
