"""Tells crawler traps from large honest sites.

A trap feeds itself: its pages link to more pages of their own kind. Such links fall into families
of one shape. A family may go on for as long as its pages bring something new, and is set aside
once it has spent its budget on pages that do not.
"""

import re
from collections import Counter
from datetime import UTC, datetime
from hashlib import blake2b
from urllib.parse import unquote

from crawld.model.reasons import Reason
from crawld.model.records import Url
from crawld.model.tasks import Fault
from crawld.rules import urls

# A numbered series is watched only in a chain of links this long, which spares ordinary sites the cost.
_CHAIN_DEPTH = 30
_ENDLESS_CHAIN = 100_000
_MOST_SEGMENTS = 32
_MOST_REPEATS = 3
_SESSION_BUDGET = 3
_CREDIT_PER_NOVEL_PAGE = 3
FREE_SUBHOSTS = 8  # of a domain. Links that lead to more of them may be a wildcard's
_BUDGETS_OF_SUBHOSTS = 50  # however novel their pages are

TOKEN = re.compile(r"(?<![\w%-])(?:[0-9a-fA-F-]{16,}|(?=[A-Za-z]{0,40}\d)[A-Za-z0-9_]{16,})(?![\w-])")
_DATE = re.compile(r"(?<!\d)([12]\d{3})(?:[-/_.]\d\d?(?!\d)|(?:0[1-9]|1[0-2])(?:[0-3]\d)(?!\d))")
_YEAR = re.compile(r"[?&;](?:y|yr|year)=(\d{4})(?!\d)", re.IGNORECASE)
_CALENDAR_WORD = re.compile(
    r"(?<![a-z])(?:[ck]alend[ae]r|cal|agenda|month|week|year|date|day|ym)(?![a-z]).{0,40}?\d", re.IGNORECASE
)
NAMES_OF_DAYS = re.compile(
    r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\b"
    r"|(?:星期|周)[一二三四五六日天]|[一二三四五六七八九十]{1,2}月",
    re.IGNORECASE,
)
_VALUE_SEPARATOR = re.compile(r"[,|+]|%2[cC]|%7[cC]")
_NUMBER = re.compile(r"-?\d+")
_WITH_DIGITS = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]*+[0-9][A-Za-z0-9]*+")
_WORD = re.compile(r"[^\W_]+")

_DESCRIPTIONS = {
    "session": "the same page under ever new session ids",
    "calendar": "an endless calendar",
    "filters": "endless combinations of parameters",
    "nesting": "ever deeper paths",
    "series": "an endless series",
    "subhosts": "ever new sub-hosts of one server",
}


def kind(url: str, depth: int) -> str | None:
    """The kind of trap that a URL could be part of."""
    target = urls.target(url)
    path, _, query = target.partition("?")
    if len(target) > 16 and TOKEN.search(target):
        return "session"
    if _DATE.search(target) or _YEAR.search(target) or _CALENDAR_WORD.search(target):
        return "calendar"
    if query and len(_choices(query)) >= 3:
        return "filters"
    if path.count("/") > 2:
        segments = path.strip("/").split("/")
        if len(segments) >= 5 or len(set(segments)) < len(segments):
            return "nesting"
    return "series" if depth >= _CHAIN_DEPTH else None


def kind_of(row: Url) -> str | None:
    return "subhosts" if (row.family or 0) < 0 else kind(row.url, row.depth)


def subhost_family(domain: str) -> int:
    """That of the links between its sub-hosts. It is told from the others by its sign."""
    return -text_hash(f"subhosts {domain}")


def subhost_counter(domain: str) -> int:
    """A family whose repetitive pages stand for the domain's sub-hosts."""
    return text_hash(f"counted subhosts {domain}")


def feeds(page: str, page_depth: int, url: str, trap_kind: str) -> bool:
    """Whether a link to a URL of that kind comes from within the same trap."""
    refines = trap_kind == "filters" and page.startswith(url[: url.index("?") + 1])
    return refines or kind(page, page_depth) == trap_kind


def _choices(query: str) -> list[str]:
    pairs = (pair.partition("=") for pair in re.split("[&;]", query))
    return [f"{name}={value}" for name, _, values in pairs for value in _VALUE_SEPARATOR.split(values)]


def family(url: str, trap_kind: str) -> int:
    address = url.partition("?")[0]
    if trap_kind == "session":
        shape = TOKEN.sub("*", url)
    elif trap_kind == "nesting":
        shape = "/".join(address.split("/")[:4])
    elif trap_kind == "filters":
        shape = address
    else:
        shape = _NUMBER.sub("0", NAMES_OF_DAYS.sub("0", address))
    return text_hash(f"{trap_kind} {shape}")


def text_hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=6).digest())


def text_hashes(url: str, trap_kind: str, blocks: list[str]) -> list[int]:
    """Hashes of what a page says, less what merely echoes its URL. A new one makes it novel."""
    target = urls.target(url)
    if trap_kind in ("session", "series"):
        said = [TOKEN.sub("", " ".join(blocks))]
    else:
        echoes = set(_WORD.findall(unquote(url if trap_kind == "subhosts" else target).lower()))
        said = []
        for block in sorted(blocks, key=len, reverse=True)[:16]:
            text = _NUMBER.sub(" ", NAMES_OF_DAYS.sub(" ", block)) if trap_kind == "calendar" else block
            text = _WITH_DIGITS.sub("", text) if trap_kind == "subhosts" else text
            words = (word for word in _WORD.findall(text.lower()) if word not in echoes and not word.isdigit())
            said.append(" ".join(words))
        if trap_kind == "filters":
            said += _choices(target.partition("?")[2])
        elif trap_kind == "nesting":
            said.append(target.partition("?")[0].rstrip("/").rpartition("/")[2])
    site = urls.domain(urls.hostname(url)) if trap_kind == "subhosts" else urls.origin(url)
    return list({text_hash(f"{site} {text}") for text in said})


def plain_refusal(url: str, trap_kind: str, depth: int, now: float) -> Fault | None:
    """Traps that show in the URL alone."""
    target = urls.target(url)
    segments = [segment for segment in target.partition("?")[0].split("/") if segment]
    repeats = Counter(segment for segment in segments if not segment.isdigit())
    if len(segments) > _MOST_SEGMENTS or max(repeats.values(), default=0) > _MOST_REPEATS:
        return refusal("nesting")
    if trap_kind == "calendar" and (date := _YEAR.search(target) or _DATE.search(target)):
        years_ahead = int(date[1]) - datetime.fromtimestamp(now, UTC).year
        if 10 < years_ahead < 20:  # a calendar must pass through these; ids that look like dates need not
            return refusal("calendar")
    return refusal("series") if depth > _ENDLESS_CHAIN else None


def is_spent(trap_kind: str, repetitive: int, novel: int, budget: int) -> bool:
    if trap_kind == "session" and novel <= 1:  # one page so far, under several ids
        return repetitive >= min(budget, _SESSION_BUDGET)
    if trap_kind == "subhosts" and repetitive + novel >= _BUDGETS_OF_SUBHOSTS * budget:
        return True
    return repetitive >= budget + _CREDIT_PER_NOVEL_PAGE * novel


def refusal(trap_kind: str) -> Fault:
    return Fault(Reason.TRAP, f'looks like {_DESCRIPTIONS[trap_kind]}; trap_budget = "none" lets it in')
