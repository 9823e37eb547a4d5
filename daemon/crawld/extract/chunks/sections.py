"""Finds a text's sections, and the places where each may be cut."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from crawld.extract.content.markdown import ANCHOR_MARK

_KEPT_WHOLE = ("fence", "code_block", "tr_open")
_LEAVES = (*_KEPT_WHOLE, "paragraph_open", "heading_open", "html_block", "hr")
_ENDS_A_SENTENCE = re.compile(r"""[.!?:。！？：…]["'”’」』）)]*$""")


class Block(NamedTuple):
    """A paragraph, a row or a piece of code. It reaches to the next one's start."""

    start: int
    depth: int = 0  # cuts are made at the least
    is_whole: bool = False
    header: str = ""  # of its table, for a chunk that begins with this row


@dataclass
class Section:
    """Its text starts with its heading, and with those of the sections that it opens."""

    headings: list[str]
    anchor: str | None
    text: str = ""
    blocks: list[Block] = field(default_factory=list)


class Heading(NamedTuple):
    line: int
    level: int
    words: str
    anchor: str | None = None
    lines: int = 1


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")
    parser.core.ruler.disable("inline")  # which takes most of the time, and only headings need
    return parser


@cache
def _inline_parser() -> MarkdownIt:
    return MarkdownIt("commonmark")


def _words(markdown: str) -> str:
    tokens = (child for token in _inline_parser().parseInline(markdown) for child in token.children or ())
    said = (token.content or " " * token.type.endswith("break") for token in tokens if token.type != "html_inline")
    return " ".join("".join(said).split())


def of_markdown(source: str, anchors: Sequence[str | None] | None = None) -> Iterator[Section]:
    """With `anchors`, it was made of a page, and its headings have marks that are places in them."""
    marked = re.split(r"\r\n?|\n", source)
    lines = [ANCHOR_MARK.sub("", line) for line in marked]
    tokens, headings, blocks = _parser().parse("\n".join(lines)), [], {}
    for token, depth, header in _leaves(tokens, lines):
        first, end = token.map or (0, 0)
        if token.type != "inline":
            blocks[first] = Block(0, depth, token.type in _KEPT_WHOLE, header)
        elif words := _words(token.content):
            mark = ANCHOR_MARK.search(marked[first])
            anchor = None if anchors is None else (mark and anchors[int(mark[1])]) or _text_fragment(words)
            headings.append(Heading(first, depth, words, anchor, end - first))
    return _sections(lines, headings, blocks, is_markdown=True)


def _leaves(tokens: list[Token], lines: list[str]) -> Iterator[tuple[Token, int, str]]:
    """Each with the depth of the cut before it, and its table's header. A heading comes as its text, with its level."""
    opened: dict[int, int] = {}  # by line, the least depth of what begins there
    header, rows = "", 0
    for token, following in itertools.pairwise([*tokens, *tokens[-1:]]):
        if token.map is None:
            continue
        line = token.map[0]
        depth = opened.setdefault(line, token.level)
        if token.type == "table_open":
            header, rows = "".join(f"{each}\n" for each in lines[line : line + 2]), 0
        elif token.type == "heading_open" and not token.level and following.content:
            following.map = token.map
            yield following, int(token.tag[1]), ""
        elif token.type == "tr_open":
            rows += 1
            if rows != 2:  # the first row stays with the header
                yield token, depth, header if rows > 2 else ""
        elif token.type in _LEAVES:
            yield token, depth, ""


def _text_fragment(words: str) -> str:
    """A browser scrolls to these words, where the heading has no id."""
    return ":~:text=" + quote(words, safe="").replace("-", "%2D")


def of_text(source: str, headings: Sequence[Heading] = ()) -> Iterator[Section]:
    """Lines may be paragraphs, or be broken in mid-sentence as a PDF's are. One with a tab is a row."""
    lines, blocks = source.split("\n"), dict[int, Block]()
    titled, header = {heading.line for heading in headings}, ""
    for number, (before, line) in enumerate(itertools.pairwise(["", *lines])):
        is_row, follows_a_row = "\t" in line.lstrip(), "\t" in before.lstrip()
        header = f"{line}\n" if is_row and not follows_a_row else header
        if not line.strip() or number in titled:
            continue
        if is_row and follows_a_row:
            blocks |= {} if f"{before}\n" == header else {number: Block(0, 2, True, header)}
        elif is_row or follows_a_row or not before.strip() or number - 1 in titled:
            blocks[number] = Block(0, 0, is_row)
        elif _ENDS_A_SENTENCE.search(before.rstrip()[-8:]):
            blocks[number] = Block(0, 1)
    return _sections(lines, list(headings), blocks, is_markdown=False)


def _sections(
    lines: list[str], headings: list[Heading], blocks: dict[int, Block], *, is_markdown: bool
) -> Iterator[Section]:
    headings = _those_that_head_something(lines, headings, blocks, is_markdown=is_markdown)
    by_line, path = {heading.line: heading for heading in headings}, list[Heading]()
    section, first, offset = Section([], None), 0, 0
    for number, line in enumerate(lines):
        if heading := by_line.get(number):
            if section.blocks:
                section.text = "\n".join(lines[first:number])
                yield section
                first, offset = number, 0
            path = [*(each for each in path if each.level < heading.level), heading]
            section = Section([each.words for each in path], heading.anchor)
        elif block := blocks.get(number):
            section.blocks.append(block._replace(start=offset))
        offset += len(line) + 1
    section.text = "\n".join(lines[first:])
    if section.blocks:
        yield section


def _those_that_head_something(
    lines: list[str], headings: list[Heading], blocks: dict[int, Block], *, is_markdown: bool
) -> list[Heading]:
    """Any other becomes a paragraph, as the titles on a list of posts do."""
    kept: list[Heading] = []
    end, has_text = len(lines), False
    for heading in reversed(headings):
        has_text = any(line in blocks for line in range(heading.line, end))
        if has_text or (kept and kept[-1].line == end and kept[-1].level > heading.level):
            kept.append(heading)
        else:
            blocks[heading.line] = Block(0)
            if is_markdown:
                lines[heading.line] = lines[heading.line].lstrip().removeprefix("#" * heading.level).lstrip()
                lines[heading.line + heading.lines - 1] *= heading.lines == 1  # its underline
        end = heading.line
    return kept[::-1]
