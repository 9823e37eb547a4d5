"""Data without its form: what is left of JSON, XML, CSV and text when spacing, order and quoting do not count."""

import csv
import io
import re
from contextlib import suppress
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from typing import Any

import msgspec
from lxml import etree

_EXACT = Context(MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)
_LONGEST_INTEGER = 100  # digits
_XML_DECLARATION = re.compile(r"\A\s*<\?xml[^>]*>")


def _number(text: str) -> Decimal | int:
    number = Decimal(text).normalize(_EXACT)
    return int(number) if number == number.to_integral_value() and number.adjusted() < _LONGEST_INTEGER else number


_json_decoder = msgspec.json.Decoder(float_hook=_number)
_json_encoder = msgspec.json.Encoder(decimal_format="number", order="sorted")


def plain(source: str, content_type: str) -> str:
    """The same for two texts that say the same, and fit for a diff. What does not parse is taken as text."""
    with suppress(ValueError, ArithmeticError, RecursionError, msgspec.MsgspecError, csv.Error, etree.LxmlError):
        if content_type.endswith("ndjson"):
            return "\n".join(_json(line).decode() for line in source.split("\n") if line.strip())
        if content_type.endswith("json"):
            return msgspec.json.format(_json(source), indent=1).decode()
        if content_type.endswith("xml"):
            return _xml(source)
        if content_type == "text/csv":
            return _csv(source)
    return "\n".join(line.rstrip() for line in source.splitlines()).strip("\n")


def json_data(source: str) -> Any:
    return _json_decoder.decode(source)


def json_text(data: Any) -> str:
    return _json_encoder.encode(data).decode()


def _json(source: str) -> bytes:
    return _json_encoder.encode(json_data(source))


def xml_tree(source: str) -> etree._Element:
    parser = etree.XMLParser(remove_blank_text=True, remove_comments=True, resolve_entities=False, no_network=True)
    return etree.fromstring(_XML_DECLARATION.sub("", source, count=1), parser)


def _xml(source: str) -> str:
    canonical = etree.tostring(xml_tree(source), method="c14n", exclusive=True).decode()
    tags = (">".join(part.strip() for part in tag.split(">", 1)) for tag in canonical.split("<")[1:])
    return "".join(f"<{tag}" if tag.startswith("/") else f"\n<{tag}" for tag in tags).lstrip()


def _csv(source: str) -> str:
    written = io.StringIO()
    csv.writer(written, lineterminator="\n").writerows(filter(None, csv.reader(io.StringIO(source, newline=""))))
    return written.getvalue()
