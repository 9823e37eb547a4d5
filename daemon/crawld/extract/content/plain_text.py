"""A region of a page as plain text."""

from collections.abc import Iterable
from functools import cache
from itertools import groupby

from lxml import etree

from crawld.extract.content.pruning import NOT_RUNNING_TEXT
from crawld.parse import text
from crawld.parse.html import Element

_CELLS = ("td", "th")


def of(region: Element) -> str:
    """A line for each paragraph, item or row. Code keeps its lines and its indentation."""
    left_out = {each for marked in region.iterfind(f".//*[@{NOT_RUNNING_TEXT}]") for each in marked.iter()}
    blocks = text.held_blocks(region)
    blocks = [block for block in blocks if block.holder not in left_out] or blocks
    lines: list[str] = []
    for row, group in groupby(blocks, _row_of):
        within = list(group)
        if row is not None and 1 < len(row) >= len(within) / 2 and next(row.iter(*text.OF_A_LAYOUT), None) is None:
            lines.append(_cells(row, within))
        else:
            lines += (block.text for block in within)
    return "\n".join(lines)


def _row_of(block: text.Block) -> Element | None:
    cell = block.holder if block.holder.tag in _CELLS else block.holder.getparent()
    return cell.getparent() if cell is not None and cell.tag in _CELLS else None


def _cells(row: Element, blocks: Iterable[text.Block]) -> str:
    """An empty cell keeps its place."""
    cells: dict[Element, list[str]] = {cell: [] for cell in row}
    for block in blocks:
        cells[block.holder if block.holder in cells else block.holder.getparent()].append(block.text)  # type: ignore[index]
    return "\t".join(map(" ".join, cells.values())).rstrip("\t")


def searchable(region: Element) -> str:
    """Its words, without the layout. That is several times quicker."""
    lines = map(str.strip, str(_words()(region)).split("\n"))
    return "\n".join(filter(None, lines))


@cache
def _words() -> etree.XSLT:
    sheet = f"""<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">
        <output method="text" encoding="utf-8"/>
        <template match="{"|".join(sorted(text.BLOCKS))}">
            <text>&#10;</text><apply-templates/><text>&#10;</text>
        </template>
    </stylesheet>"""
    return etree.XSLT(etree.XML(sheet))
