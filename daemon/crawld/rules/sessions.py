"""Which URLs log in, which log out, and which open a page for editing."""

import re
from urllib.parse import unquote

from crawld.rules import urls

_OUT = r"(?:log(?:in)?|sign)[-_]?(?:out|off)|end[-_]?session|abmelden|ausloggen|d[eé]connexion|tuichu"
# A whole part of the path, or a parameter's name or value. /blog/how-to-log-out is an article.
_LOGOUT_URL = re.compile(
    rf"[/?&;=:!.](?:(?:do|user|customer|member|account|auth|sso|wp|j_spring_security)[-_]?)?(?:{_OUT})"
    r"(?:[-_]?(?:all|action|servlet|user))?(?:$|[/?&;=.])",
    re.IGNORECASE,
)
_LOGOUT_WORDS = re.compile(
    r"\W*(?:(?:log|sign)[ -]?(?:me )?(?:out|off)|abmelden|ausloggen|(?:se )?déconne(?:xion|cter)|cerrar sesión"
    r"|выйти|выход|(?:安全)?退出(?:登[录錄陆]|系[统統])?|登出|注销(?:登录)?|ログアウト|로그아웃)\W*(?:[(\[].*[)\]])?",
    re.IGNORECASE,
)
_LOGIN_URL = re.compile(r"(?:log|sign)[-_]?(?:in|on)(?![a-z])|(?<![a-z])(?:sso|authorize|passport)(?![a-z])", re.I)
_ACCOUNT_URL = re.compile(r"(log|sign)[-_]?(in|on|up)|auth|sso|passport|session|regist|account", re.IGNORECASE)
_RETURN_PARAM = re.compile(r"[?&]\w*(next|return|redirect|continue|goto|service|back)\w*=", re.IGNORECASE)
_EDIT_URL = re.compile(r"[?&;](?:do|action)=edit(?:$|[&;])")


def logs_out(url: str) -> bool:
    return _LOGOUT_URL.search(unquote(urls.target(url))) is not None


def opens_an_editor(url: str) -> bool:
    """Some wikis then lock the page against their own users, also for a visitor who is not logged in."""
    return _EDIT_URL.search(url) is not None


def says_log_out(link_text: str) -> bool:
    return len(link_text) < 200 and _LOGOUT_WORDS.fullmatch(" ".join(link_text.split())) is not None


def logs_in(url: str) -> bool:
    """By its host's name or its path. A query tells only through a `title`, an `action` and the like."""
    return _LOGIN_URL.search(_RETURN_PARAM.split(url)[0]) is not None


def may_have_login_form(url: str) -> bool:
    """Whether a login form is what one would expect there."""
    return _ACCOUNT_URL.search(urls.target(url)) is not None


def is_at(url: str, form: str) -> bool:
    """Whether it is the form's address, perhaps with more parameters."""
    (place, _, query), (forms_place, _, forms_query) = url.partition("?"), form.partition("?")
    return place == forms_place and set(filter(None, forms_query.split("&"))) <= set(query.split("&"))


def has_return_address(url: str) -> bool:
    return _RETURN_PARAM.search(url) is not None


def destination(location: str, source: str) -> str:
    """Where a redirect leads, without the parameters that only say where it came from."""
    address, _, query = location.partition("?")
    came_from = unquote(urls.target(source))
    pairs = filter(None, query.split("&"))
    kept = [pair for pair in pairs if not has_return_address(f"?{pair}") and not unquote(pair).endswith(came_from)]
    return f"{address}?{'&'.join(kept)}" if kept else address
