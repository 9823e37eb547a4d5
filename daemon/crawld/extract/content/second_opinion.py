"""Which of a page's blocks trafilatura takes for its article. Its own text is never used, since it rewrites tables."""

import re
from collections.abc import Sequence

from lxml import etree

from crawld.parse.html import Element
from crawld.parse.text import Block

_LARGEST_PAGE = 20_000  # elements
_NOT_A_WORD = re.compile(r"[\W_]+")
_PIECE = 12  # characters


def passed_over(root: Element, blocks: Sequence[Block]) -> set[int]:
    """The indexes of the blocks that it leaves out. None are, if it finds nothing."""
    import trafilatura

    if root.xpath(f"descendant::*[{_LARGEST_PAGE}]"):
        return set()
    source = etree.tostring(root, method="html", encoding="unicode")
    taken = _NOT_A_WORD.sub("", trafilatura.extract(source, include_comments=False) or "")
    pieces = {taken[start : start + _PIECE] for start in range(len(taken))}

    def is_taken(block: Block) -> bool:
        said = _NOT_A_WORD.sub("", block.text)
        return len(said) < _PIECE or (said[:_PIECE] in pieces and said[-_PIECE:] in pieces)

    return {index for index, block in enumerate(blocks) if not is_taken(block)} if taken else set()
