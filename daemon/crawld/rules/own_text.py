"""The one measure of a changed page: how much of its own text is left.

A page's own text is what remains when the site's template is set aside. The template is what most of the pages
that are reviewed together have in common, so a new banner or theme costs no page anything. What only some of them
share, such as a section's banner, is shared out among those.

What is left is the own text that the page has kept. New text counts too, as far as other pages have not got it as
well: a list whose entries have all moved on has lost nothing, and pages that all show one error have lost all.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import NamedTuple

from crawld.model.records import Placeholder
from crawld.model.tasks import Overlap

LEAST_SHARE = 1 / 3  # a page with less than this left is lost
ENOUGH = 100  # words. A page that has its title and this much text is never lost, so a list may go over to excerpts
LIGHT = 0.2  # the weight of titles and links, which a page keeps when its article fails to load

# The values of `PendingChange.loss_group`. Any other stands for one placeholder page.
EDITED = 0
REWRITTEN = 3  # it has a title and a text of its own, but not those that it had
BARE = 4  # nothing has come in the place of its text

_FEWEST_SHARERS = 3
_MOST_QUOTES = 12  # pages that may show one article, as its lists do. What more have is template
_MOST_PLACEHOLDERS = 4  # on one site. More are articles with several URLs
_MOST_GAINS = 300
_MOST_SHARED = 5000
_WORDS_OF_AN_UNKNOWN_COPY = 8


class _Template(NamedTuple):
    keys: AbstractSet[int] = frozenset()
    shapes: AbstractSet[int] = frozenset()
    title: AbstractSet[int] = frozenset()


class _OwnText(NamedTuple):
    size: float  # a block that several pages had is shared out among them
    kept: float
    has_its_title: bool
    sharers: int = 1  # of the largest block that it has lost


def _on_most(pages: Sequence[Iterable[int]], or_more_than: float = math.inf) -> set[int]:
    counts = Counter(item for page in pages for item in set(page))
    return {item for item, count in counts.items() if count > min(max(len(pages) / 2, 1), or_more_than)}


def _template_of(pages: Collection[Overlap]) -> _Template:
    return _Template(
        _on_most([[block.key for block in page.blocks or ()] for page in pages], _MOST_QUOTES),
        _on_most([[block.shape for block in page.blocks or ()] for page in pages]),
        _on_most([page.old_title for page in pages]),
    )


def _sharers_of_blocks(pages: Iterable[Overlap]) -> Counter[int]:
    return Counter(block.key for page in pages for block in page.blocks or ())


def _own_text(page: Overlap, template: _Template, sharers: Mapping[int, int]) -> _OwnText:
    own_title = set(page.old_title) - template.title
    telling = own_title or set(page.old_title)
    has_its_title = 2 * len(telling & set(page.new_title)) >= len(telling) if telling else not page.new_title
    if page.blocks is None:  # only the title can show that the text is still there
        return _OwnText(_WORDS_OF_AN_UNKNOWN_COPY, _WORDS_OF_AN_UNKNOWN_COPY * bool(own_title and has_its_title), True)
    size = kept = 0.0
    blocks = [block for block in page.blocks if block.key not in template.keys]
    for block in blocks:
        # A line of the template with a date or a counter in it is hardly the page's own.
        words = block.size * (LIGHT if block.shape in template.shapes else 1)
        size += words / sharers.get(block.key, 1)
        kept += words if block.is_kept else 0
    largest_loss = max((block for block in blocks if not block.is_kept), key=lambda block: block.size, default=None)
    title = LIGHT * len(own_title)
    return _OwnText(
        size + title,
        kept + title * has_its_title,
        has_its_title or not size,
        sharers.get(largest_loss.key, 1) if largest_loss else 1,
    )


def _is_enough(own: _OwnText, new_text: float) -> bool:
    """A remnant, such as an article's lead or its comments, counts for less than a text that is newly written."""
    is_rewritten = new_text >= LEAST_SHARE * min(own.size, ENOUGH)
    return is_rewritten or own.kept + new_text >= min(LEAST_SHARE * own.size, ENOUGH)


def _is_kept(own: _OwnText, new_text: float = 0.0) -> bool:
    return _is_enough(own, new_text) if own.has_its_title else own.kept >= LEAST_SHARE * own.size


def _new_text(page: Overlap, shared: AbstractSet[int], ignored: AbstractSet[int] = frozenset()) -> float:
    """The words that it alone has gained, as far as they are more than a request's id within a shared message."""
    gained = [phrase for phrase in page.gained if phrase not in ignored]
    if not (own := sum(phrase not in shared for phrase in gained)):
        return 0.0
    words = page.gained_size * own / len(page.gained)
    return words if page.blocks is None else words * own / len(gained)


def _have_gained_alike(one: Overlap, other: Overlap) -> bool:
    mine, its = set(one.gained), set(other.gained)
    return one.similarity_hash == other.similarity_hash or len(mine & its) > (1 - LEAST_SHARE) * max(
        len(mine), len(its)
    )


def _distinct(pages: Iterable[Overlap]) -> list[Overlap]:
    """One page under many URLs makes no template."""
    return list({page.former: page for page in pages}.values())


def _parted(pages: Iterable[Overlap]) -> set[int]:
    """The copies that several URLs shared, which now have different titles. Such a copy was a placeholder."""
    titles = Counter(former for former, _ in {(page.former, tuple(page.new_title)) for page in pages})
    parted = {former for former, count in titles.items() if count > 1}
    return parted if len(parted) <= _MOST_PLACEHOLDERS else set()


def is_lost_to(page: Overlap, placeholder: Placeholder) -> bool:
    """For a page that looks like a known placeholder, and may yet have its article."""
    shapes = set(placeholder["template"])
    keys = {block.key for block in page.blocks or () if block.shape in shapes}
    return not page.is_edit and (page.blocks is None or not _is_kept(_own_text(page, _Template(keys), {})))


class TextMeter:
    """Measures the changed pages of one site, some at a time. It owns what it has learnt of the site from them."""

    def __init__(self, *, is_one_site: bool) -> None:
        """Else each page is the only changed one of its site, as in a list."""
        self._is_one_site = is_one_site
        self._template = _Template()
        self._sharers: Counter[int] = Counter()  # of the blocks that most pages had
        self._gained_by_edits: set[int] = set()  # as a new banner is

    def _learn_template(self, pages: Collection[Overlap]) -> _Template:
        self._template = _Template(*(old | new for old, new in zip(self._template, _template_of(pages), strict=True)))
        return self._template

    def have_kept_most(self, pages: Sequence[Overlap]) -> list[bool]:
        """These are plainly edited. They go first, or they would hide the template of a section that is lost."""
        distinct = _distinct(pages)
        template = self._learn_template(distinct)
        own_texts = [_own_text(page, template, {}) for page in pages]
        self._sharers = Counter(dict((self._sharers | _sharers_of_blocks(distinct)).most_common(_MOST_SHARED)))
        found = [own.has_its_title and own.kept >= (1 - LEAST_SHARE) * own.size for own in own_texts]
        self._learn_gains(page for page, is_edited in zip(pages, found, strict=True) if is_edited)
        return found

    def _learn_gains(self, edited: Iterable[Overlap]) -> None:
        counts = Counter(phrase for page in _distinct(edited) for phrase in page.gained)
        self._gained_by_edits.update(phrase for phrase, count in counts.most_common(_MOST_GAINS) if count > 1)

    def loss_groups(self, pages: Sequence[Overlap]) -> list[int]:
        """For each: EDITED, REWRITTEN, BARE, or a number that is equal for pages which show one placeholder."""
        first = self._loss_groups(pages)
        self._learn_gains(page for page, loss_group in zip(pages, first, strict=True) if loss_group == EDITED)
        # A new banner may have outweighed a short text, until the pages with longer ones showed what it is.
        loss_groups = [old if old < BARE else new for old, new in zip(first, self._loss_groups(pages), strict=True)]
        parted = _parted(pages)
        return [
            EDITED if loss_group <= BARE and page.former in parted else loss_group
            for page, loss_group in zip(pages, loss_groups, strict=True)
        ]

    def _loss_groups(self, pages: Sequence[Overlap]) -> list[int]:
        distinct = _distinct(pages)
        template = self._learn_template(distinct)
        sharers = _sharers_of_blocks(distinct) | self._sharers
        own_texts = [_own_text(page, template, sharers) for page in pages]
        gained = Counter(phrase for page in distinct for phrase in page.gained if phrase not in self._gained_by_edits)
        loss_groups = [
            self._loss_group(page, own, gained, len(distinct)) for page, own in zip(pages, own_texts, strict=True)
        ]
        # A home page that answers for every URL may quote a short article whole.
        shown = {
            tuple(page.new_title): (page, loss_group)
            for page, loss_group in zip(pages, loss_groups, strict=True)
            if loss_group > BARE
        }
        for index, page in enumerate(pages):
            other, loss_group = shown.get(tuple(page.new_title), (None, EDITED))
            if other and not own_texts[index].has_its_title and _have_gained_alike(page, other):
                loss_groups[index] = loss_group
        return loss_groups

    def _loss_group(self, page: Overlap, own: _OwnText, gained: Counter[int], pages: int) -> int:
        # Several lists that have shown the same entries go on to show the same new ones.
        too_many = max(min(_FEWEST_SHARERS * own.sharers, pages), 2)
        shared = {phrase for phrase in page.gained if gained[phrase] >= too_many}
        new_text = _new_text(page, shared, self._gained_by_edits)
        if _is_kept(own, new_text):
            return EDITED
        if _is_enough(own, new_text):
            return REWRITTEN
        # With no other page to show the template, only a title and a long text that are both lost are plain.
        if not (shared or self._is_one_site) and (own.has_its_title or own.size < LEAST_SHARE * ENOUGH):
            return EDITED
        # The most widespread phrase names the loss group, so a line that differs from page to page does not split it.
        return BARE + 1 + max(shared, key=lambda phrase: (gained[phrase], phrase)) if shared else BARE
