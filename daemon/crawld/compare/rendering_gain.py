"""What a page's scripts add to its plain response."""

import re
from collections import Counter

from crawld.extract import dates
from crawld.extract.content import boilerplate, cleanup
from crawld.parse import text
from crawld.parse.document import Document
from crawld.parse.words import UNSPACED
from crawld.rules import urls

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_LONGEST_CLOCK = 40  # characters
_WORTH_OF_A_LINK = 100


def gain(plain: Document, rendered: Document) -> int:
    """The bytes of its new words, without clocks and banners. A new link to its own host counts as a sentence."""
    root = rendered.copy_of_tree()
    for box in boilerplate.banners(root):
        cleanup.drop(box)
    blocks = [said for said in text.blocks(root) if len(said) > _LONGEST_CLOCK or not dates.within(said)]
    words = Counter(_WORD.findall(" ".join(blocks))) - Counter(_WORD.findall(" ".join(plain.blocks)))
    host = urls.hostname(plain.url)
    links = [
        url for url in set(rendered.links.targets) - {*plain.links.targets, plain.url} if urls.hostname(url) == host
    ]
    return sum(len(word.encode()) * count for word, count in words.items()) + _WORTH_OF_A_LINK * len(links)
