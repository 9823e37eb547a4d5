"""The title and text of files that are not pages. The readers of PDF and Office files are for a worker process."""

import importlib.util
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import cache
from typing import Any, NamedTuple

from crawld.extract import docx_text
from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import Fault
from crawld.parse import media
from crawld.sandbox.process import memory_limit, time_limit

_OFFICE = "application/vnd.openxmlformats-officedocument."
_TYPES = {
    "application/pdf": "pdf",
    "application/x-pdf": "pdf",
    f"{_OFFICE}wordprocessingml.document": "docx",
    f"{_OFFICE}spreadsheetml.sheet": "xlsx",
    f"{_OFFICE}presentationml.presentation": "pptx",
}
_PARTS = {b"word/document.xml": "docx", b"xl/workbook.xml": "xlsx", b"ppt/presentation.xml": "pptx"}
_LIBRARIES = {"pdf": "pypdfium2", "docx": "docx", "xlsx": "openpyxl", "pptx": "pptx"}
_ENCRYPTED_OFFICE = b"\xd0\xcf\x11\xe0"
_NO_TITLE = re.compile(
    r"untitled.*|word document|powerpoint presentation|microsoft word - .*|.*\.(docx?|pdf|tex|dvi)", re.I
)
FRONT_MATTER = re.compile(r"\A---\s*\n(.*?)\n---\s*\n", re.DOTALL)
_LONGEST_TITLE = 200
_PDFIUM_WANTS_A_PASSWORD = 4  # FPDF_ERR_PASSWORD
_LOCKED = Fault(Reason.LOCKED_DOCUMENT, "it needs a password")


class Document(NamedTuple):
    title: str | None = None
    text: str | None = None
    author: str | None = None
    problem: Fault | None = None
    headings: Mapping[str, int] = {}  # the lines that are, with their levels


def may_be_one(content_type: str | None) -> bool:
    """Servers give them all sorts of types."""
    kind = content_type or ""
    return kind.startswith(("application/", "binary/")) and not media.is_text(kind)


def is_known(content_type: str | None) -> bool:
    """Whether it is the type of a document, and the reader is installed."""
    return content_type in _TYPES and can_read(_TYPES[content_type])


def format_of(content_type: str | None, body: bytes) -> str | None:
    if not may_be_one(content_type):
        return None
    if b"%PDF-" in body[:1024]:
        return "pdf"
    in_zip = (name for part, name in _PARTS.items() if body.startswith(b"PK") and part in body[-(1 << 20) :])
    return next(in_zip, None) or _TYPES.get(content_type or "")


@cache
def can_read(kind: str) -> bool:
    return importlib.util.find_spec(_LIBRARIES[kind]) is not None


def lacks_reader(content_type: str | None, body: bytes) -> bool:
    return (kind := format_of(content_type, body)) is not None and not can_read(kind)


def read(kind: str, body: bytes) -> Document:
    """A file that cannot be read has a `problem`. One that is too slow ends the worker process."""
    if kind != "pdf" and body.startswith(_ENCRYPTED_OFFICE):
        return Document(
            problem=_LOCKED if "EncryptedPackage".encode("utf-16-le") in body else _damaged("it is of the old format")
        )
    importlib.import_module(_LIBRARIES[kind])
    try:
        with (
            time_limit(limits.DOCUMENT_SECONDS, "reading it"),
            memory_limit(limits.DOCUMENT_MEMORY),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            if (
                kind != "pdf"
                and sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(body)).infolist())
                > limits.DOCUMENT_MEMORY
            ):
                raise MemoryError
            title, author, lines, headings = _READERS[kind](body)
            said = "\n".join(filter(None, map(str.strip, lines))).encode(errors="replace").decode()
    except MemoryError:
        return Document(
            problem=Fault(Reason.TOO_LARGE, f"reading it takes more than {limits.DOCUMENT_MEMORY >> 20} MiB")
        )
    except Exception as error:  # each library has its own, and lets others through
        is_locked = getattr(error, "err_code", None) == _PDFIUM_WANTS_A_PASSWORD
        return Document(problem=_LOCKED if is_locked else _damaged(str(error) or type(error).__name__))
    title = " ".join((title or "").split())
    return Document(
        title[:_LONGEST_TITLE] if title and not _NO_TITLE.fullmatch(title) else title_of_text(said),
        said,
        author or None,
        headings=headings,
    )


def _damaged(cause: str) -> Fault:
    return Fault(Reason.DAMAGED_DOCUMENT, f"it cannot be read: {cause[:200]!a}")


def title_of_text(said: str, *, is_markdown: bool = False) -> str | None:
    """The first line or, of Markdown, the front matter's title or the first heading."""
    start = said[:10_000].replace("\r\n", "\n")
    if is_markdown:
        front = FRONT_MATTER.match(start)
        start = start[front.end() :] if front else start
        named = front and re.search(r"""(?m)^title:\s*["']?(.+?)["']?\s*$""", front[1])
        if named := named or re.search(r"(?m)^#{1,2} +(.+?)[ #]*$", start.partition("```")[0]):
            start = named[1]
    return next(
        (" ".join(line.split())[:_LONGEST_TITLE] for line in start.splitlines() if re.search(r"\w", line)), None
    )


def is_markdown(content_type: str | None, url: str) -> bool:
    by_name = content_type == "text/plain" and url.partition("?")[0].endswith((".md", ".markdown"))
    return by_name or content_type in ("text/markdown", "text/x-markdown")


def is_prose(content_type: str | None) -> bool:
    return content_type in ("text/plain", "text/markdown", "text/x-markdown")


_Read = tuple[str | None, str | None, list[str], dict[str, int]]  # the title, the author, the lines and the headings


def _pdf(body: bytes) -> _Read:
    import pypdfium2

    lines = []
    with closing(pypdfium2.PdfDocument(body)) as document:
        for page in document:
            with closing(page), closing(page.get_textpage()) as words:
                lines += words.get_text_range().replace("\ufffe", "").splitlines()  # that is a hyphen at a line's end
        facts = document.get_metadata_dict()
        outline = {entry.get_title().strip(): entry.level + 1 for entry in document.get_toc()}
    return facts.get("Title"), facts.get("Author"), lines, outline


def _docx(body: bytes) -> _Read:
    import docx

    document = docx.Document(io.BytesIO(body))
    facts = document.core_properties
    return facts.title, facts.author, docx_text.lines_of(document), docx_text.headings_of(document)


def _xlsx(body: bytes) -> _Read:
    import openpyxl

    lines = []
    with closing(openpyxl.load_workbook(io.BytesIO(body), read_only=True, data_only=True, keep_links=False)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            rows = sheet.iter_rows(values_only=True)
            lines += [sheet.title, *("\t".join("" if cell is None else str(cell) for cell in row) for row in rows)]
        return book.properties.title, book.properties.creator, lines, dict.fromkeys(book.sheetnames, 1)


def _pptx(body: bytes) -> _Read:
    import pptx

    slides, lines = pptx.Presentation(io.BytesIO(body)), list[str]()
    for slide in slides.slides:
        lines += _of_shapes(slide.shapes)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
            lines += notes.text.splitlines()
    titles = (slide.shapes.title.text.strip() for slide in slides.slides if slide.shapes.title is not None)
    return slides.core_properties.title, slides.core_properties.author, lines, dict.fromkeys(titles, 1)


def _of_shapes(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if shape.has_text_frame:
            yield from shape.text_frame.text.splitlines()
        elif getattr(shape, "has_table", False):
            yield from ("\t".join(cell.text for cell in row.cells) for row in shape.table.rows)
        elif hasattr(shape, "shapes"):
            yield from _of_shapes(shape.shapes)


_READERS: dict[str, Callable[[bytes], _Read]] = {"pdf": _pdf, "docx": _docx, "xlsx": _xlsx, "pptx": _pptx}
