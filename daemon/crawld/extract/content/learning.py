"""Works out a site's template from a sample of its pages."""

from collections import Counter
from collections.abc import Iterator

from crawld.extract import dates
from crawld.extract.content import region
from crawld.extract.content.layout import mark, place_of
from crawld.extract.content.metadata import LONGEST_BYLINE
from crawld.extract.content.template import Template, usual
from crawld.parse import text
from crawld.parse.document import Document


def template_of(sample: list[Document]) -> Template:
    """Uses their trees up."""
    sample = [page for page in sample if region.of_a_manual(page.tree) is None]
    pages = [[(place_of(block.holder), block.text) for block in text.held_blocks(page.tree)] for page in sample]
    shared = frozenset(said for _, said in usual(((place, mark(said)) for place, said in page) for page in pages))
    dated = frozenset(place for place, is_date in usual(_dates(page, shared) for page in pages) if is_date)
    readings = [region.Reading(page.tree, page, Template(shared, dates=dated)) for page in sample]
    articles = frozenset(place for place, is_chosen in usual(map(_choices, readings)) if is_chosen)
    beside = frozenset(place for reading in readings for place in _beside(reading, articles))
    return Template(shared, articles=articles, beside_articles=beside, dates=dated)


def _dates(page: list[tuple[int, str]], shared: frozenset[int]) -> Iterator[tuple[int, bool]]:
    """Each place, and whether it has a date of the page's own. A list of pages or of comments has several."""
    counts = Counter(place for place, _ in page)
    for place, said in page:
        is_note = counts[place] == 1 and len(said) <= LONGEST_BYLINE and mark(said) not in shared
        yield place, is_note and dates.within(said) is not None


def _choices(reading: region.Reading) -> Iterator[tuple[int, bool]]:
    """Each place that the page has once, and whether an article was found there."""
    for place, element in reading.unique_places.items():
        yield place, reading.is_article and element is reading.body


def _beside(reading: region.Reading, articles: frozenset[int]) -> Iterator[int]:
    if reading.is_article and place_of(reading.body) in articles:
        within, blocks = reading.layout[reading.body], reading.layout.blocks
        yield from (place_of(block.holder) for block in blocks[: within.first] + blocks[within.last + 1 :])
