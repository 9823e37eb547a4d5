"""Takes in the URLs that a form has, typed or in a file."""

import itertools
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flask import request
from msgspec.structs import replace

from crawld.control import seed_upload
from crawld.control.controls import Controls
from crawld.dashboard.form_results import FieldError, FormResult, blaming
from crawld.engine.commands import Add, AddRows
from crawld.model.records import SEED_ADDED, InputRow, Source
from crawld.seeds.seed_file import SeedFile, fingerprint
from crawld.settings.schema import SEED_OPTIONS, seed_options

_BAD_LINES_SHOWN = 50
_ROWS_A_STEP = 2000


@contextmanager
def of_this_request() -> Iterator["Intake"]:
    with tempfile.TemporaryDirectory() as scratch:
        yield Intake(Path(scratch))


class Intake:
    """Owns one form's files, and the counts of what became of their rows. Nothing is added before `add_to`."""

    def __init__(self, scratch: Path) -> None:
        """Raises FieldError."""
        given = {key: value for key in SEED_OPTIONS if (value := request.form.get(key, "").strip())}
        self._counts: Counter[str] = Counter()
        self.result = FormResult()
        self._typed_path, self._path, self._file = scratch / "typed", scratch / "uploaded", None
        with blaming("file"):
            self._options = seed_options(given)
            if upload := request.files.get("file"):
                upload.save(self._path)
                self._file = SeedFile(self._path, self._options, upload.filename or "the file")
                self._file.require_urls()
        with blaming("urls"):
            self._typed_path.write_text(request.form.get("urls", ""), "utf-8-sig")
            self._typed = SeedFile(self._typed_path, replace(self._options, encoding=None), "The pasted text")
            self._rows = list(self._typed.rows())
        # Text can be corrected where it stands, so none of it is taken before it is right.
        if bad := [f"{row.place}: {row.problem}" for row in self._rows if row.problem]:
            raise FieldError("urls", f"nothing was added, because of {'; '.join(bad[:_BAD_LINES_SHOWN])}")

    def first_url(self) -> str:
        rows = itertools.chain(self._rows, self._file.rows() if self._file else ())
        if url := next((row.url for row in rows if row.url), None):
            return url
        raise FieldError("urls", "paste some URLs or choose a file")

    def add_to(self, daemon: Controls, job: str, *, as_a_list: bool) -> None:
        """The rows of a list are kept, so that they can be given back."""
        if self._rows and as_a_list:
            self._add_file(daemon, job, self._typed, self._typed_path)
        elif self._rows:
            self._count(daemon.execute(Add(job, self._rows)))
        if self._file:
            self._add_file(daemon, job, self._file, self._path)
        guesses = "".join(f" {file.name}: {file.remark}." for file in (self._typed, self._file) if file and file.remark)
        self.result.remark = seed_upload.in_words(self._counts, job) + guesses

    def _add_file(self, daemon: Controls, job: str, file: SeedFile, path: Path) -> None:
        # The name is a label. The engine never opens a remote source.
        label = f"{file.name} (uploaded {time.strftime('%Y-%m-%d %H:%M:%S')})"
        source = Source.of(label, SEED_ADDED, fingerprint(path), self._options)
        source.remote = True
        rows, is_last = file.rows(), False
        while not is_last:
            batch = list(itertools.islice(rows, _ROWS_A_STEP))
            is_last = len(batch) < _ROWS_A_STEP
            self._note_bad(file.name, batch)
            file.describe(source)
            self._count(daemon.execute(AddRows(job, source, batch, is_last)))

    def _note_bad(self, name: str, rows: list[InputRow]) -> None:
        for row in rows:
            self.result.bad_count += bool(row.problem)
            if row.problem and len(self.result.bad_lines) < _BAD_LINES_SHOWN:
                text = ",".join(row.cells or ())
                self.result.bad_lines.append({"where": f"{name}, {row.place}", "problem": row.problem, "text": text})

    def _count(self, reply: dict[str, Any]) -> None:
        self._counts.update({key: reply[key] for key in ("added", "known", "skipped")})
