"""Sites that other people's software has made, and what a page's Markdown has lost of it."""

import subprocess
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import lxml.html
from markdown_it import MarkdownIt

from tests.support import programs

_UNPACKED = Path(__file__).parents[2] / ".cache"  # by .ci/run
_KINDS = {"td": "cells", "th": "cells", "pre": "code", "li": "items"} | {
    f"h{level}": "headings" for level in range(1, 7)
}
_DECORATIONS = " or ".join(f"@class='{name}'" for name in ("linenos", "lnt", "toc", "headerlink", "permalink"))
_NOT_TEXT = f".//*[{_DECORATIONS}] | .//nav | .//script | .//span[contains(@style, 'user-select')]"


class Manual(NamedTuple):
    folder: Path
    start: str
    own: str  # an XPath for a page's own content
    menus: tuple[str, ...]  # words that only its boilerplate has


MANUALS = {
    "Debian Reference": Manual(
        _UNPACKED / "debian-reference-zh-cn/usr/share/debian-reference",
        "index.zh-cn.html",
        "/html/body/div[@class='chapter' or @class='preface' or @class='appendix']",
        ("上一页", "下一页"),
    ),
    "Python manual": Manual(Path(programs.PYTHON_MANUAL), "", "//*[@role='main']", ("Previous topic", "Report a Bug")),
    "PostgreSQL manual": Manual(
        _UNPACKED / "postgresql-doc-15/usr/share/doc/postgresql-doc-15/html",
        "",
        "/html/body/div[not(starts-with(@class, 'nav'))]",
        ("[Prev]", "[Home]"),
    ),
    "Apache manual": Manual(
        _UNPACKED / "apache2-doc/usr/share/doc/apache2-doc/manual",
        "en/",
        "//div[@id='page-content']/div[@id='preamble' or @class='section' or @class='directive-section']",
        ("[Sitemap]", "[Report a bug]", "Copyright 20"),
    ),
    "VitePress": Manual(programs.VITEPRESS_MANUAL, "", "//main", ("Skip to content", "On this page")),
}
HUGO = Manual(Path(), "", "//div[@class='text']", ("All notes", "Made with Hugo", "Older note"))

_HUGO_FILES = {
    "config.toml": 'title = "Notes"\ndisableKinds = ["taxonomy", "term"]\nmarkup.highlight.lineNos = true',
    "layouts/_default/baseof.html": """<!doctype html><meta charset=utf-8><title>{{ .Title }} - Notes</title>
        {{ template "_internal/opengraph.html" . }}
        <div class=a><a href=/>All notes</a>
        {{ range first 5 site.RegularPages }}<a href={{ .RelPermalink }}>{{ .Title }}</a>{{ end }}</div>
        <div class=b>{{ block "main" . }}{{ end }}</div>
        <div class=c><p>Made with Hugo, by two people who like tools.</p></div>""",
    "layouts/_default/single.html": """{{ define "main" }}<h1>{{ .Title }}</h1>{{ .TableOfContents }}
        <div class=text>{{ .Content }}</div><div class=d>{{ .Date.Format "2 Jan 2006" }}</div>
        {{ with .PrevPage }}<a href={{ .RelPermalink }}>Older note</a>{{ end }}{{ end }}""",
    "layouts/_default/list.html": """{{ define "main" }}{{ range site.RegularPages }}
        <p><a href={{ .RelPermalink }}>{{ .Title }}</a>{{ end }}{{ end }}""",
}
_HUGO_NOTE = """+++
title = "The {name} and its care"
date = 2024-03-{day:02}
+++
The {name} is the first tool that we bought, and it has outlasted all of the others.

## Parts

| Part | Price | Supplier |
|---|--:|---|
| [Handle](/handle) | {day} | [Oak and Sons](/oak) |
| [Head](/head) | | [Iron Works](/iron) |

## Steps

1. Clean the {name}.
   - With a brush
   - With oil
2. Store it dry.

```python
def clean({name}):
    return {name}.oiled()
```

## See also

- [A long history of the {name} in Europe](/history)
- [Where to buy one](/buy)
"""


def build_hugo(folder, names):
    """A note for each name, and one of a single line."""
    notes = {f"content/{name}.md": _HUGO_NOTE.format(name=name, day=day) for day, name in enumerate(names, 1)}
    notes["content/short.md"] = '+++\ntitle = "Closed"\ndate = 2024-04-01\n+++\n- Back in May\n'
    for name, content in (_HUGO_FILES | notes).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    subprocess.run(["hugo", "--quiet"], cwd=folder, check=True)
    return HUGO._replace(folder=folder / "public")


def _words(said):
    return "".join(character for character in said if character.isalnum())


def _opening(element):
    """Its text up to the next part within it."""
    pieces = []
    for event, each in lxml.etree.iterwalk(element, events=("start", "end")):
        if (
            event == "start"
            and each is not element
            and each.tag in (*_KINDS, "sup", "div", "p")
            and _words("".join(pieces))
        ):
            break
        is_text = isinstance(each.tag, str) and event == "start"
        pieces.append((each.text if is_text else each.tail if event == "end" and each is not element else "") or "")
    return _words("".join(pieces))


def losses(source, markdown, own):
    """Counts the content's cells, code, items and headings, and lists those that the Markdown lacks in that order."""
    shown = lxml.html.fromstring(f"<div>{MarkdownIt('commonmark').enable('table').render(markdown)}</div>")
    exact = {"code": {pre.text_content().strip() for pre in shown.iter("pre")}}
    exact["headings"] = {_words(each.text_content()) for each in shown.iter(*_KINDS) if _KINDS[each.tag] == "headings"}
    whole, position = _words(shown.text_content()), 0
    counts, lost = Counter(), []
    for region in lxml.html.fromstring(source.encode(), parser=lxml.html.HTMLParser(encoding="utf-8")).xpath(own):
        for each in region.xpath(_NOT_TEXT):
            each.drop_tree()
        for line_break in region.xpath(".//pre//br"):
            line_break.tail = "\n" + (line_break.tail or "")
        for part in region.iter(*_KINDS):
            if not (said := _opening(part)):
                continue
            kind, found = _KINDS[part.tag], whole.find(said, position)
            counts[kind] += 1
            form = part.text_content().strip() if kind == "code" else _words(part.text_content())
            if found < 0 or form not in exact.get(kind, [form]):
                lost.append((kind, part.text_content()[:60]))
            elif next(part.iterdescendants(*_KINDS), None) is None:
                position = found + len(said)
    return counts, lost


def measure(crawld, manual):
    """The same of a whole site, with each page's URL. Its boilerplate in the Markdown counts as a loss too."""
    with programs.serving_folder(manual.folder) as url:
        crawld.crawl(url + manual.start, scope="prefix", content_types=["text/html"])
    counts, lost = Counter(), []
    for row in crawld.rows("url", "html", "markdown"):
        found, missing = losses(row["html"], row["markdown"], manual.own)
        counts += found
        missing += [("menus", words) for words in manual.menus if found and words in row["markdown"]]
        lost += [(row["url"], *each) for each in missing]
    return counts, lost
