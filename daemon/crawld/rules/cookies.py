"""Cookies by RFC 6265, on plain lists: http.cookiejar's objects cannot travel or commit with results."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from crawld.model import limits
from crawld.model.records import Cookie
from crawld.model.tasks import Result
from crawld.rules import urls

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_LONGEST_LIFE = 400 * 86400
_MAX_AGE = re.compile(r'max-age\s*=\s*"?([0-9]+)', re.IGNORECASE)
_HSTS_STEP = 3600
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_TOKEN = re.compile(r"[0-9A-Za-z:\x7f-\xff]+")
_DATE_PARTS = {
    "time": re.compile(r"([0-9]{1,2}):([0-9]{1,2}):([0-9]{1,2})(?![0-9])"),
    "day": re.compile(r"[0-9]{1,2}(?![0-9])"),
    "month": re.compile("|".join(_MONTHS), re.IGNORECASE | re.ASCII),
    "year": re.compile(r"[0-9]{2,4}(?![0-9])"),
}


def parse(header: str, url: str, now: float) -> Cookie | None:
    """The cookie that a Set-Cookie in a response from `url` sets, if it may."""
    pair, *parts = header.split(";")
    name, equals, value = (piece.strip(" \t") for piece in pair.partition("="))
    if not equals:
        name, value = "", name
    if not (name or value) or len(pair) > limits.COOKIE_BYTES or _CONTROL.search(pair):
        return None
    attributes = {key.strip().lower(): text.strip() for key, _, text in (p.partition("=") for p in parts)}

    host = urls.hostname(url)
    domain = attributes.get("domain", "").removeprefix(".").lower()
    if domain and not (_within(host, domain) and _within(domain, urls.domain(host))):
        return None
    secure = "secure" in attributes
    if secure and not url.startswith("https:"):
        return None
    path = attributes.get("path", "")
    if name.lower().startswith(("__secure-", "__host-")) and not secure:
        return None
    if name.lower().startswith("__host-") and (domain or path != "/"):
        return None
    if not path.startswith("/") or len(path) > 1024:
        path = urls.request_target(url).partition("?")[0].rpartition("/")[0] or "/"
    return Cookie(
        name, value, domain or host, path, not domain, secure, _expiry(attributes, now), "httponly" in attributes
    )


def set_by(result: Result, url: str, now: float) -> list[Cookie]:
    """A response's cookies, and its Strict-Transport-Security (RFC 6797)."""
    found = [cookie for header in result.set_cookies if (cookie := parse(header, url, now))]
    policy = result.header("strict-transport-security") if url.startswith("https:") else None
    if not (policy and (age := _MAX_AGE.search(policy))):
        return found
    seconds, host = min(float(age[1]), _LONGEST_LIFE), urls.hostname(url)
    for cookie in found:  # which also covers an IP address, for which HSTS itself does not hold
        cookie.secure = cookie.secure or seconds > 0
    if urls.is_address(host):
        return found
    # Rounded up, or each response would renew it and cost a write.
    expires_at = seconds and (now + seconds) // _HSTS_STEP * _HSTS_STEP + _HSTS_STEP
    is_host_only = "includesubdomains" not in policy.lower()
    return [*found, Cookie("", "", host, "", is_host_only, True, expires_at, True, True, is_hsts=True)]


def upgraded(jar: Iterable[Cookie], url: str, now: float) -> str | None:
    """The https URL that must be asked in the place of an http one. Port 80 becomes 443, and any other stays."""
    host = urls.hostname(url)
    if any(note.is_hsts and _is_for(note, host) and _is_alive(note, now) for note in jar):
        return urls.canonical(url.replace("http:", "https:", 1))
    return None


def _is_for(cookie: Cookie, host: str) -> bool:
    return host == cookie.domain if cookie.host_only else _within(host, cookie.domain)


def _expiry(attributes: dict[str, str], now: float) -> float | None:
    if re.fullmatch(r"-?[0-9]+", age := attributes.get("max-age", "")):
        return now + min(float(age), _LONGEST_LIFE)
    moment = _date(attributes.get("expires", ""))
    return None if moment is None else min(max(moment, 0.0), now + _LONGEST_LIFE)


def _date(text: str) -> float | None:
    """By RFC 6265, 5.1.1: the time, day, month and year are each the first token that can be one."""
    found: dict[str, re.Match[str]] = {}
    for token in _DATE_TOKEN.findall(text):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match
                break
    if len(found) < len(_DATE_PARTS):
        return None
    year = int(found["year"][0])
    year += 2000 if year < 70 else 1900 if year < 100 else 0
    month = _MONTHS.index(found["month"][0].lower()) + 1
    hour, minute, second = map(int, found["time"].groups())
    try:
        return datetime(year, month, int(found["day"][0]), hour, minute, second, tzinfo=UTC).timestamp()
    except ValueError:
        return None


def any_is_new(set_cookies: Iterable[str], sent: str) -> bool:
    """Whether a response sets a cookie of a name that the request's Cookie header did not have."""
    known = {pair.partition("=")[0].strip() for pair in sent.split(";")}
    return any(header.partition("=")[0].strip() not in known for header in set_cookies)


def _within(host: str, domain: str) -> bool:
    return host == domain or (host.endswith(f".{domain}") and not urls.is_address(host))


def _key(cookie: Cookie) -> tuple[str, str, str]:
    return cookie.name, cookie.domain, cookie.path


def _is_alive(cookie: Cookie, now: float) -> bool:
    return cookie.expires_at is None or cookie.expires_at > now


def merged(jar: Iterable[Cookie], new: Iterable[Cookie], now: float, url: str | None = None) -> list[Cookie]:
    """The jar after a response from `url` has set `new`. When it is full, those that were used longest ago go."""
    by_key = {_key(cookie): cookie for cookies in (jar, new) for cookie in cookies}
    alive = [cookie for cookie in by_key.values() if _is_alive(cookie, now)]
    if url and len(alive) > limits.COOKIES_PER_SITE:
        # Those that the request had are the latest in use, and of those a session's is likeliest to be HttpOnly.
        used = set(map(_key, _matching(alive, url, now)))
        alive.sort(key=lambda cookie: (cookie.is_hsts or _key(cookie) in used, cookie.http_only))
    return alive[-limits.COOKIES_PER_SITE :]


def _matching(jar: Iterable[Cookie], url: str, now: float) -> list[Cookie]:
    host, path = urls.hostname(url), urls.request_target(url).partition("?")[0]
    return [
        cookie
        for cookie in jar
        if _is_for(cookie, host)
        and f"{path}/".startswith(cookie.path if cookie.path.endswith("/") else f"{cookie.path}/")
        and (url.startswith("https:") or not cookie.secure)
        and _is_alive(cookie, now)
        and not cookie.is_hsts
    ]


def header(jar: Iterable[Cookie], url: str, now: float) -> str:
    matching = _matching(jar, url, now)
    matching.sort(key=lambda cookie: -len(cookie.path))
    return "; ".join(f"{c.name}={c.value}" if c.name else c.value for c in matching)


def joined(*headers: str | None) -> str:
    """Cookie headers as one. Of two that have the same name, the earlier header's counts."""
    pairs: list[str] = []
    for each in filter(None, headers):
        known = {pair.partition("=")[0] for pair in pairs}
        pairs += [pair for pair in each.split("; ") if pair.partition("=")[0] not in known]
    return "; ".join(pairs)


def from_netscape(data: bytes) -> list[Cookie]:
    """Reads a cookies.txt. Raises ValueError, which names the line but never its content."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = data.decode("utf-16", "replace").encode()
    cookies = []
    for number, raw in enumerate(data.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        line = raw.decode("latin-1").strip(" ").removeprefix("#HttpOnly_")
        if not line.strip() or line.startswith("#"):
            continue
        fields = line.split("\t") if "\t" in line else line.split(maxsplit=6)
        if len(fields) not in (6, 7) or not re.fullmatch(r"-?[0-9]*(\.[0-9]+)?", fields[4]) or _CONTROL.search(line):
            raise ValueError(f"line {number} is not in the cookies.txt format of seven tab-separated fields")
        domain, subdomains, path, secure, expires, name, value = [*fields, ""][:7]
        expires_at = float(expires) if expires.strip("-") and float(expires) > 0 else None
        host_only, is_secure = subdomains.upper() != "TRUE", secure.upper() == "TRUE"
        cookies.append(
            Cookie(
                name,
                value,
                domain.lstrip(".").lower(),
                path,
                host_only,
                is_secure,
                expires_at,
                raw.startswith(b"#HttpOnly_"),
            )
        )
    return cookies
