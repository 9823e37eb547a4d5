"""The kinds of step that installing takes. Each says what it does, so that a dry run can show it."""

import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crawld.exceptions import CrawldError
from crawld.outputs.exports import formats


class Step(NamedTuple):
    says: str
    take: Callable[[], object]


def run(*words: str, otherwise: str | None = None, hint: str = "") -> Step:
    """With `otherwise`, a failure is no reason to stop, and the step's value is that remark."""

    def take() -> str | None:
        try:
            done = subprocess.run(
                words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
            )
        except OSError as error:
            done = subprocess.CompletedProcess(words, 1, "", error.strerror or "")
        if done.returncode and otherwise is None:
            raise CrawldError(f"`{shlex.join(words)}` failed: {' '.join(done.stderr.split())}{hint}")
        return otherwise if done.returncode else done.stderr.strip() or None

    return Step(f"run {shlex.join(words)}", take)


def write(path: Path, text: str, mode: int = 0o644, group: str | None = None) -> Step:
    def take() -> None:
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True)
            path.parent.chmod(0o755)
        with formats.replacing(path) as draft:
            draft.chmod(mode)
            draft.write_text(text, "utf-8")
            if group:
                shutil.chown(draft, group=group)

    return Step(f"write {path}", take)


def link(path: Path, target: Path) -> Step:
    return Step(f"link {path} to {target}", lambda: path.symlink_to(target))


def set_aside(path: Path) -> Step:
    def take() -> None:
        path.replace(f"{path}.old")

    return Step(f"move {path} to {path}.old", take)


def remove(path: Path) -> Step:
    def take() -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()

    return Step(f"delete {path}", take)


def clear(folder: Path, names: Iterable[str]) -> Step:
    """Deletes crawld's own files, and the folder if it has no others."""

    def take() -> str | None:
        for name in names:
            remove(folder / name).take()
        if folder.is_dir() and (others := sorted(path.name for path in folder.iterdir())):
            return f"{folder} stays, with {', '.join(others[:10])}."
        remove(folder).take()
        return None

    return Step(f"delete crawld's own files in {folder}", take)


def tell(remark: str) -> Step:
    return Step(remark, lambda: None)
