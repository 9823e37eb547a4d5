"""Where a page's scripts lead, as far as that can be read without running them."""

import re

_LONGEST_SCRIPT = 4000  # longer ones are programs, whose addresses mean nothing by themselves
_WINDOW = r"(?:(?:window|document|top|self|parent)\s*\.\s*)"
_LITERAL = r"""(?P<quote>["'`])(?P<url>(?:(?!(?P=quote))[^\\\n]|\\.){1,2000})(?P=quote)(?!\s*[+.\[])"""
_LEADS_TO = re.compile(
    rf"(?<![\w$.])(?<!var )(?<!let )(?<!const )"
    rf"(?:{_WINDOW}*location\s*(?:(?:\.\s*href\s*)?=|\.\s*(?:replace|assign)\s*\()|(?P<opens>{_WINDOW}+open\s*\())"
    rf"\s*{_LITERAL}"
)
_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`[^`]*+`"""
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_CONDITION = re.compile(
    rf"{_STRING}|(?P<condition>\b(?:if|switch|catch|function\s+[\w$]+|on(?!load)[a-z]+\s*=|click|then)\b|\?|&&|\|\|)"
)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|(.))")


def _code(script: str) -> str:
    """Without its comments. Nothing, if it cannot lead anywhere or asks first, as before it deletes something."""
    if len(script) > _LONGEST_SCRIPT or ("location" not in script and "open" not in script) or "confirm(" in script:
        return ""
    return _COMMENT.sub(lambda match: match[1] or "", script)


def _unescaped(literal: str) -> str:
    return _ESCAPE.sub(lambda match: match[3] or chr(int(match[1] or match[2], 16)), literal)


def references(script: str) -> list[str]:
    """The addresses that it goes to or opens, where they are spelled out whole."""
    return [_unescaped(match["url"]) for match in _LEADS_TO.finditer(_code(script)) if "${" not in match["url"]]


def plain_redirect(script: str) -> str | None:
    """The address that it goes to in any case."""
    code = _code(script)
    matches = list(_LEADS_TO.finditer(code))
    if len(matches) != 1 or matches[0]["opens"] or any(match["condition"] for match in _CONDITION.finditer(code)):
        return None
    return next(iter(references(script)), None)
