"""The rows of an Excel workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from pathlib import Path
from typing import Any

from crawld.exceptions import UsageError
from crawld.seeds import hyperlinks
from crawld.seeds.lines import Record, is_row, url_score

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # the second starts .xls files, and workbooks with a password

_LARGEST = 1 << 30  # unpacked. Its texts are all in memory

# openpyxl tells of each style and extension that it passes over.
warnings.filterwarnings("ignore", module="openpyxl")


@contextmanager
def opened(path: Path) -> Iterator[dict[str, Iterator[Record]]]:
    """The rows of each sheet that is not hidden, by its name."""
    with _sheets(path) as sheets:
        yield {name: _rows(sheet) for name, sheet in sheets.items()}


def links(path: Path, name: str) -> hyperlinks.Links:
    with _sheets(path) as sheets, _reading():
        return hyperlinks.of_sheet(sheets[name])


@contextmanager
def _sheets(path: Path) -> Iterator[dict[str, Any]]:
    import openpyxl

    with path.open("rb") as file:
        with _reading():
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > _LARGEST:
                raise UsageError(f"holds more than {_LARGEST >> 20:,} MiB when unpacked; save it as CSV")
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            yield {sheet.title: sheet for sheet in book.worksheets if sheet.sheet_state == "visible"}


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parts raise
        raise UsageError(
            f"is not an .xlsx workbook that can be read ({error}); save it as CSV, or as .xlsx without a password"
        ) from None


def _rows(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # which many programs write wrongly
    with _reading():
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells = [_text(cell) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if is_row("".join(cells)) or any(map(url_score, cells[1:])):
                yield number, cells


def _text(cell: Any) -> str:
    value = cell.value
    if type(value) is int and value >= 0 and set(cell.number_format) == {"0"}:  # an id or a postcode, such as 00123
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value)
