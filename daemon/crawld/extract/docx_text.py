"""All the text of a Word document, from its XML.

python-docx's own paragraphs leave out tracked insertions, content controls, fields and text boxes, and its rows take
quadratic time over merged cells.
"""

import re
from collections.abc import Iterator
from typing import Any

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_TEXT = {f"{_W}t", "{http://schemas.openxmlformats.org/officeDocument/2006/math}t"}
_CHARACTERS = {f"{_W}tab": "\t", f"{_W}ptab": "\t", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"  # repeats a text box
_NOT_SHOWN = {f"{_W}pPr", f"{_W}del", f"{_W}moveFrom", _FALLBACK}
_OTHER_PARTS = ("footnotes", "endnotes", "header", "footer")
_MOST_COLUMNS = 63  # that Word allows


def lines_of(document: Any) -> list[str]:
    """Those of the body, and then of the notes, headers and footers."""
    from docx.oxml import parse_xml

    relations = [each for each in document.part.rels.values() if not each.is_external]
    others = (
        _text(parse_xml(each.target_part.blob))
        for kind in _OTHER_PARTS
        for each in relations
        if each.reltype.endswith(f"/{kind}")
    )
    return "\n".join([_text(document.element.body), *dict.fromkeys(others)]).split("\n")


def headings_of(document: Any) -> dict[str, int]:
    """Their levels, by their texts. A style's id is in Word's own language, and its name in English."""
    names = ((style.style_id, re.fullmatch(r"heading (\d)", style.name or "", re.I)) for style in document.styles)
    levels = {style: int(name[1]) for style, name in names if name}
    styled = ((each, levels.get(each.get(f"{_W}val"))) for each in document.element.body.iter(f"{_W}pStyle"))
    return {_text(each.getparent().getparent()).strip(): level for each, level in styled if level}


def _text(element: Any) -> str:
    if element.tag in _TEXT:
        return str(element.text or "")
    if element.tag in _NOT_SHOWN:
        return ""
    if element.tag == f"{_W}tbl":
        return "\n".join(["", *_rows(element), ""])
    inner = _CHARACTERS.get(element.tag) or "".join(map(_text, element))
    return f"\n{inner}\n" if element.tag == f"{_W}p" else inner


def _rows(table: Any) -> Iterator[str]:
    """A merged cell's text stands in each place that it covers, so that values keep their columns."""
    above: list[str] = []
    for row in _nearest(table, f"{_W}tr"):
        if row.find(f"{_W}trPr/{_W}del") is not None:
            continue
        cells: list[str] = []
        for cell in _nearest(row, f"{_W}tc"):
            merge, span = cell.find(f"{_W}tcPr/{_W}vMerge"), cell.find(f"{_W}tcPr/{_W}gridSpan")
            continues = merge is not None and merge.get(f"{_W}val") != "restart" and len(cells) < len(above)
            said = above[len(cells)] if continues else " ".join(filter(None, _text(cell).split("\n")))
            cells += [said] * (1 if span is None else min(int(span.get(f"{_W}val")), _MOST_COLUMNS))
        above = cells
        yield "\t".join(cells)


def _nearest(element: Any, tag: str) -> Iterator[Any]:
    """Rows and cells may be wrapped in content controls."""
    for child in element:
        yield from [child] if child.tag == tag else _nearest(child, tag)
