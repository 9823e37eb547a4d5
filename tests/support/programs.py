"""Other people's software, serving on loopback."""

import contextlib
import socket
import subprocess
import sys
from pathlib import Path

from tests.support.running import wait_for

PYTHON_MANUAL = "/usr/share/doc/python3.11/html"

VITEPRESS_MANUAL = Path(__file__).parents[2] / ".cache/vitepress_manual/.vitepress/dist"

_GUIDE = """# {name}

All about {name}.

## Installing

=== "With pip"

    ```sh
    pip install {name}
    ```

=== "From source"

    ```python linenums="1"
    def build({name}):
        if {name}:

            return "<done>"
    ```

## Options

| Option | Meaning |
|---|---|
| `--{name}` | Turns it on |

![A picture](picture.svg)

!!! note
    See the [start](index.md#installing).
"""
_MKDOCS = """site_name: Tools
theme: {name: material, font: false}
markdown_extensions: [admonition, pymdownx.superfences, {pymdownx.highlight: {pygments_lang_class: true}},
  {pymdownx.tabbed: {alternate_style: true}}, {toc: {permalink: true}}]
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(*command, python=sys.executable):
    """Runs Python with these arguments and a free port, and gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [str(word).format(port=port) for word in command]
    process = subprocess.Popen([python, *arguments], stderr=subprocess.DEVNULL, cwd=Path(__file__).parents[2])
    try:
        wait_for(lambda: is_listening(port) or process.poll() is not None)
        yield f"http://127.0.0.1:{port}/"
    finally:
        process.kill()
        process.wait()


def serving_folder(folder):
    """By http.server. With Nagle's algorithm, each of its responses would wait 40 ms for an acknowledgement."""
    start = "import runpy, socketserver; socketserver.StreamRequestHandler.disable_nagle_algorithm = True; "
    start += "runpy.run_module('http.server', run_name='__main__')"
    return serving("-c", start, "--bind=127.0.0.1", "--protocol=HTTP/1.1", f"--directory={folder}", "{port}")


def build_mkdocs(folder):
    """A MkDocs Material site of five pages. Returns its folder."""
    (folder / "docs").mkdir(parents=True)
    for name in ("index", "hammer", "saw", "drill", "锤子"):
        (folder / f"docs/{name}.md").write_text(_GUIDE.format(name=name))
    (folder / "docs/picture.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20"/>')
    (folder / "mkdocs.yml").write_text(_MKDOCS)
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q"], cwd=folder, check=True, capture_output=True)
    return folder / "site"
