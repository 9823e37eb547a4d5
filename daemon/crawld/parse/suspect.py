"""Recognises responses that claim success but are a bot challenge, a login wall, a stub or a "not found"."""

import re
from itertools import islice

from crawld.model.reasons import Reason
from crawld.model.tasks import Fault, Fetch, Result
from crawld.parse.document import Document
from crawld.rules import sessions
from crawld.sandbox.pools import seconds_for
from crawld.sandbox.process import time_limit

LOGIN_WALL = Fault(Reason.LOGIN_WALL, "a login form stands in for the page")

# Pages that say more than this have content, whatever they quote or embed.
_MOST_TEXT = 800
_MOST_LINKS = 12
_LARGEST_CHALLENGE = 200_000

_CHALLENGE_MARKUP = {
    "Cloudflare": (
        "_cf_chl_opt",
        "cf-browser-verification",
        "/orchestrate/chl_page",
        "/orchestrate/managed",
        "/orchestrate/jsch",
    ),
    "Imperva": ("Incapsula incident ID", "/_Incapsula_Resource?CWUDNSAI", "/_Incapsula_Resource?SWUDNSAI"),
    "DataDome": ("captcha-delivery.com",),
    "PerimeterX": ("px-captcha",),
    "AWS WAF": ("gokuProps",),
    "Akamai": ("sec-if-cpt-container", "/_sec/cp_challenge/"),
    "Sucuri": ("sucuri_cloudproxy_js",),
    "DDoS-Guard": ("ddos-guard/js-challenge",),
    "Anubis": ("anubis_challenge",),
    "Jiasule": ("__jsl_clearance",),
    "Alibaba Cloud": ("acw_sc__v2", "aliyun_waf_aa"),
    "Yunsuo": ("security_verify_data",),
}
_CLOUDFLARES_ERROR_PAGE = 'id="cf-error-details"'
_CHALLENGE_HEADERS = {"cf-mitigated": "Cloudflare", "x-amzn-waf-action": "AWS WAF"}
_CHALLENGE_TITLE = re.compile(
    r"just a moment(\.\.\.|…)|attention required! \| cloudflare|checking your browser.*|pardon our interruption"
    r"|ddos-guard|robot check|are you a (robot|human)\??|human verification|verify(ing)? (that )?you are (a )?human.*"
    r"|请稍候(\.\.\.|…)|(百度)?安全验证|人机验证|访问验证|滑动验证页面|验证码拦截",
    re.IGNORECASE,
)
_LOGIN_TITLE = re.compile(
    r"\b(log|sign)[ -]?(in|on)\b|authenticat|anmeld|connexion|iniciar sesi|登录|登錄|登入|登陆|ログイン|로그인|вход",
    re.IGNORECASE,
)


def announced_challenge(result: Result) -> Fault | None:
    for name, maker in _CHALLENGE_HEADERS.items():
        if result.header(name) in ("challenge", "captcha"):
            return Fault(Reason.CHALLENGE, f"a bot challenge by {maker}")
    return None


def challenge(document: Document, status: int | None) -> Fault | None:
    source, title = document.source, document.title
    if len(source) > _LARGEST_CHALLENGE or next(islice(document.tree.iter("a"), _MOST_LINKS, None), None) is not None:
        return None
    maker = next((name for name, signs in _CHALLENGE_MARKUP.items() if any(s in source for s in signs)), None)
    if status in (200, 403, 429) and _CLOUDFLARES_ERROR_PAGE in source:  # under 52x it tells of the site's own failure
        maker = "Cloudflare"
    if not maker and not (title and _CHALLENGE_TITLE.fullmatch(title)):
        return None
    if not _says_little(document):
        return None
    return Fault(Reason.CHALLENGE, f"a bot challenge by {maker}" if maker else f"a bot challenge titled {title!r}")


def login_wall(document: Document, task: Fetch) -> Fault | None:
    return LOGIN_WALL if is_login_form(document) and _stands_in(task) else None


def too_small(document: Document, task: Fetch) -> Fault | None:
    if document.size < task.fetch_settings.min_bytes:
        return Fault(Reason.TOO_SMALL, f"{document.size} bytes, under min_bytes = {task.fetch_settings.min_bytes}")
    return None


def matching_pattern(document: Document, task: Fetch) -> Fault | None:
    for pattern in task.fetch_settings.suspect_patterns:
        with time_limit(seconds_for(document.size), "suspect_patterns"):
            if re.search(pattern, document.source):
                return Fault(Reason.PATTERN, f"matches the suspect pattern {pattern}")
    return None


def is_login_form(document: Document) -> bool:
    if not document.has_password_field:
        return False
    root = document.tree
    headings = [document.title or "", *("".join(heading.itertext()) for heading in root.iter("h1", "h2"))]
    return any(map(_LOGIN_TITLE.search, headings)) and _says_little(document)


def _stands_in(task: Fetch) -> bool:
    """A site's own login page is a page, also behind a link that says where to return to."""
    return not sessions.may_have_login_form(task.url) or (task.is_given and sessions.has_return_address(task.url))


def _says_little(document: Document) -> bool:
    return sum(map(len, document.blocks)) <= _MOST_TEXT
