"""Numbers as sites write them: €1.250,00, $1,250.00, 1 250 kr, full-width digits, 1.2万元."""

import math
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

_UNITS = {"百": 100, "千": 1000, **dict.fromkeys("万萬만", 10**4), **dict.fromkeys("亿億억", 10**8)}
_UNIT = r"(?:[百千]?[万萬亿億]+|[만억]|千(?![克米瓦]))"
_WITH_UNITS = re.compile(rf"(?:\d[\d,]*+(?:\.\d+)?\s*{_UNIT})+\d*")
_PART = re.compile(rf"(\d[\d,]*(?:\.\d+)?)\s*({_UNIT})?")
_AMBIGUOUS = re.compile(r"(\d{1,3})([.,])\d{3}")
_MINUS = re.compile(r"(?<!\w)[-−][^\w\s]?$")
_PERCENTAGE = re.compile(r"-?[\d.,]+ ?%")
_LONGEST = 200


@lru_cache(maxsize=64)
def _decimal_mark(language: str | None) -> str | None:
    from babel import Locale, UnknownLocaleError, numbers

    tag = (language or "").replace("_", "-")
    for each in (tag, tag.partition("-")[0]):
        with suppress(ValueError, UnknownLocaleError):
            return numbers.get_decimal_symbol(Locale.parse(each, sep="-"))
    return None


def number_of(value: Any, language: str | None = None) -> Decimal | None:
    """The first in a text. The page's language decides whether 1.250 is more than a thousand."""
    from price_parser import Price

    if isinstance(value, int | float) and not isinstance(value, bool):
        return Decimal(str(value))
    if not isinstance(value, str):
        return None
    said = unicodedata.normalize("NFKC", value[:_LONGEST])
    said = re.sub(r"(?<=\d)['’](?=\d{3})", "", said)  # as in Switzerland
    beside = _PERCENTAGE.sub("", said)  # a price goes before a percentage
    said = beside if re.search(r"\d", beside) else said.replace("%", "")
    if (found := Price.fromstring(said).amount_text) is None:
        return None
    start = max(said.find(found), 0)
    sign = -1 if _MINUS.search(said[:start]) else 1
    if with_units := _WITH_UNITS.match(said, start):
        parts = _PART.findall(with_units[0])
        scaled = (Decimal(each.replace(",", "")) * math.prod(map(_UNITS.__getitem__, unit)) for each, unit in parts)
        return sign * sum(scaled, Decimal())
    mark = None
    if ambiguous := _AMBIGUOUS.fullmatch(found.strip()):
        mark = ambiguous[2] if ambiguous[1] == "0" or ambiguous[2] == _decimal_mark(language) else None
    amount = Price.fromstring(found, decimal_separator=mark).amount
    return None if amount is None else sign * amount
