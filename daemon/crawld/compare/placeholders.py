"""Knows an accepted placeholder page again, such as a shop's "no longer sold"."""

import heapq
from collections import Counter
from collections.abc import Sequence

from crawld.compare.outline import Outline
from crawld.model.records import Placeholder, Url
from crawld.rules import own_text

_MOST_PHRASES = 64
_MOST_SHAPES = 300
_FEWEST_SHARERS = 3
_FEWEST_PHRASES = 3  # a shorter message could stand in any page


def _phrases(page: Outline) -> set[int]:
    return {phrase for line in page.lines() for phrase in line.phrases}


def _shapes(page: Outline) -> set[int]:
    return {line.shape for line in page.lines()}


def described(site: int, samples: Sequence[Outline], good_pages: Sequence[Outline]) -> Placeholder:
    """Its message is what all its samples say, and none of the site's good pages."""
    message = set.intersection(*map(_phrases, samples)).difference(*map(_phrases, good_pages))
    shared = set.intersection(*map(_shapes, samples))
    lines = heapq.nlargest(
        _MOST_SHAPES, (line for line in samples[0].lines() if line.shape in shared), key=lambda line: line.size
    )
    return Placeholder(
        site=site, message=heapq.nsmallest(_MOST_PHRASES, message), template=[line.shape for line in lines]
    )


def in_template_of(placeholder: Placeholder, good_pages: Sequence[Outline]) -> Placeholder:
    """As it looks among these pages, whose design or banner may be new."""
    counts = Counter(shape for page in good_pages for shape in _shapes(page))
    shared = [shape for shape, count in counts.most_common() if count >= _FEWEST_SHARERS]
    return placeholder | {"template": list(dict.fromkeys(shared + placeholder["template"]))[:_MOST_SHAPES]}


def has_message(placeholder: Placeholder) -> bool:
    return len(placeholder["message"]) >= _FEWEST_PHRASES


def of_site(known: Sequence[Placeholder], site: int) -> list[Placeholder]:
    """Those that a site's pages may be. A bare template is its own site's alone."""
    return [each for each in known if each["site"] == site or has_message(each)]


def for_url(known: Sequence[Placeholder], row: Url) -> list[Placeholder]:
    """A URL that never had a page may have one with no text, such as a gallery."""
    return [each for each in of_site(known, row.site) if row.fetched_at or has_message(each)]


def is_like(page: Outline, samples: Sequence[Outline]) -> bool:
    """Whether it has all that the samples share. A few pages may have turned into it before many did."""
    return bool(samples) and set.intersection(*map(_phrases, samples)) <= _phrases(page)


def shown_by(page: Outline, known: Sequence[Placeholder]) -> Placeholder | None:
    """The first whose message the page has, with next to no other text."""
    lines, phrases = page.lines(), _phrases(page)
    for placeholder in known:
        message, template = set(placeholder["message"]), set(placeholder["template"])
        if len(message & phrases) < 0.8 * len(message):
            continue
        other_text = sum(
            line.size
            for line in lines
            if line.weight == 1 and line.shape not in template and message.isdisjoint(line.phrases)
        )
        # Beside a message there is room for a new banner. Without one, a short page could not be told from it.
        if other_text <= (own_text.ENOUGH * own_text.LEAST_SHARE if has_message(placeholder) else 0):
            return placeholder
    return None
