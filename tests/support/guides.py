"""Follows a page of the manual as a reader would: it saves the files that the page shows, and runs its commands."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.scripted import ON_LOOPBACK

DOCS = Path(__file__).parents[2] / "docs"
MAIL = "mailtos://me:PASSWORD@mail.example.com?from=me@example.com&to=me@example.com"

_QUICK_AND_CLOSED = f"""
[defaults]
delay = 0
exclude = ['{ON_LOOPBACK}']
"""


class Guide:
    """`mocks` has what replaces each of the page's made-up addresses. Blocks of plain text are only shown."""

    def __init__(self, name, folder, mocks):
        text = (DOCS / name).read_text()
        for made_up, real in mocks.items():
            text = text.replace(made_up, real)
        sections = (part.partition("\n") for part in text.split("\n## "))
        blocks = {title: re.findall(r"(?s)```(sh|toml|python)\n(.*?)```", body) for title, _, body in sections}
        self.left = {title: found for title, found in blocks.items() if found}
        self._all = dict(self.left)
        self._folder = folder
        (folder / "crawld.toml").write_text(_QUICK_AND_CLOSED)

    def follow(self, title):
        """Returns what the section's commands print."""
        self.left.pop(title, None)
        printed = ""
        for language, code in self._all[title]:
            assert "example.com" not in code
            if language == "sh":
                printed += self._run(code)
            else:
                self._save(code)
        return printed

    def _save(self, code):
        name, is_addition = re.match(r"# ([^,\n]+)(, further down)?", code).groups()
        path = self._folder / name.removeprefix("~/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            path.read_text() + code * (code not in path.read_text())
            if is_addition
            else code + _QUICK_AND_CLOSED * name.endswith(".toml")
        )

    def _run(self, code):
        environment = {key: value for key, value in os.environ.items() if not key.startswith(("XDG_", "CRAWLD_"))}
        environment["PATH"] = os.pathsep.join(
            [str(self._folder / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
        )
        environment["HOME"] = str(self._folder)
        done = subprocess.run(["sh", "-ec", code], cwd=self._folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout
