"""The addresses behind a sheet's cells, which openpyxl does not give while it streams."""

import re
from typing import Any
from zipfile import ZipFile

from lxml import etree

Links = dict[tuple[int, int], str]  # by the row's number and the column's index

_FORMULA = re.compile(r'\s*HYPERLINK\(\s*"([^"]+)"\s*[,;)]', re.IGNORECASE)
_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def _targets(archive: ZipFile, listing: str) -> dict[str | None, str | None]:
    """By the id under which the sheet refers to each."""
    if listing not in archive.namelist():
        return {}
    with archive.open(listing) as source:
        relations = etree.iterparse(source, tag="{*}Relationship", resolve_entities=False)
        return {each.get("Id"): each.get("Target") for _, each in relations}


def of_sheet(sheet: Any) -> Links:
    """Those that lead to the web."""
    from openpyxl.utils.cell import coordinate_to_tuple

    archive, path = sheet.parent._archive, sheet._worksheet_path
    folder, _, name = path.rpartition("/")
    targets, found = _targets(archive, f"{folder}/_rels/{name}.rels"), Links()

    def note(cell: str | None, target: str) -> None:
        if cell and target.lower().startswith(("http://", "https://")):
            row, column = coordinate_to_tuple(cell.partition(":")[0])
            found[row, column - 1] = target

    with archive.open(path) as source:
        for _, element in etree.iterparse(source, tag=("{*}row", "{*}hyperlink"), resolve_entities=False):
            if target := targets.get(element.get(_ID)):
                fragment = element.get("location")
                note(element.get("ref"), f"{target}#{fragment}" if fragment else target)
            for cell in element.iterfind("{*}c[{*}f]"):
                if literal := _FORMULA.match(cell.findtext("{*}f") or ""):
                    note(cell.get("r"), literal[1])
            element.clear()
    return found
