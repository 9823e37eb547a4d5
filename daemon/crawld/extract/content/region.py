"""Finds the part of a page that is its own content."""

import copy
from collections import Counter

from lxml import etree

from crawld.extract.content import boilerplate, cleanup, second_opinion
from crawld.extract.content.cleanup import HEADINGS, length
from crawld.extract.content.layout import SHORTEST_PROSE, Layout, kind_of, place_of
from crawld.extract.content.metadata import Facts
from crawld.extract.content.pruning import Pruner
from crawld.extract.content.template import Template
from crawld.model.lazy import lazy
from crawld.parse import text
from crawld.parse.document import Document
from crawld.parse.html import Element

# Where generators of manuals and wikis put the content. All of that is wanted.
_MANUALS_CLASSES = frozenset(
    """md-content__inner mw-parser-output mw-body theme-doc-markdown markdown-body rst-content vp-doc td-content
    sl-markdown-content markdown-section""".split()  # noqa: SIM905
)
_MANUALS_IDS = frozenset({"dokuwiki__content", "docContent", "furo-main-content"})
_FEWEST_SECTIONS = 2
_SHORTEST_ARTICLE = 400  # bytes of prose, for a page that has no date and does not say that it is one
_MOST_OF_IT = 0.85  # of a box's score, with which a part of it stands for the whole
_FLOW = frozenset({"p", "ul", "ol", "dl", "table", "pre", "blockquote", "figure", *HEADINGS[1:]})


def selected(root: Element, selector: str) -> Element | None:
    """What a job's `content` finds, in one element."""
    found = text.select(root, [selector])
    chosen = set(found)
    outermost = [element for element in found if chosen.isdisjoint(element.iterancestors())]
    if not outermost:
        return None
    region = etree.Element("div")
    for element in outermost:
        element.tail = None
        etree.SubElement(region, "div").append(element if element is not root else copy.deepcopy(element))
    cleanup.drop_decorations(region)
    return region


def found(root: Element, source: Document, template: Template, *, may_extract: bool) -> Element:
    """`root` is the source's tree or a copy, and is used up. Without `may_extract` it is quicker, and less sure."""
    if (manual := of_a_manual(root)) is not None:
        cleanup.drop_decorations(manual)
        return manual
    reading = Reading(root, source, template, may_extract=may_extract)
    pruner = Pruner(reading.layout, reading.named, reading.headline)
    if reading.is_article:
        return pruner.article(reading.body, is_news=reading.is_news, is_structured=reading.is_structured)
    return pruner.page(reading.landmark, reading.body, drops_menus=reading.landmark is root and not template.blocks)


def of_a_manual(root: Element) -> Element | None:
    for element in root.iter("div", "article", "main", "section"):
        classes = element.get("class", "").split()
        is_sphinx = element.get("role") == "main" and ("body" in classes or "document" in classes)
        if is_sphinx or not _MANUALS_CLASSES.isdisjoint(classes) or element.get("id") in _MANUALS_IDS:
            is_one_of_many = "markdown-body" in classes and 2 * length(element) < sum(map(length, root.iter("body")))
            return None if is_one_of_many else element
    return None


class Reading:
    """Of one page: what kind it is, and where its text stands. It takes decorations and comments out of the tree."""

    def __init__(self, root: Element, source: Document, template: Template, *, may_extract: bool = False) -> None:
        self._root, self._template = root, template
        facts = Facts(root, source.url, source.title, template)
        self._is_declared, self._is_dated = facts.is_article, facts.published is not None
        self.headline = facts.headline
        cleanup.drop_decorations(root)
        comments = boilerplate.comments(root)
        if sum(map(length, comments)) < length(root) - (0 if self.headline is None else length(self.headline)):
            for box in comments:
                cleanup.drop(box)
        others = boilerplate.named(root, self.headline)
        self.layout = layout = Layout(root, template.blocks)
        # What holds most of the text stays, whatever it is called.
        self.named = {box for box in others if layout[box].prose <= 0.6 * layout[root].prose}
        layout.discount(self.named, ())
        if may_extract and self._sites_body is None and (self._is_declared or not self.is_structured):
            layout.discount(self.named, second_opinion.passed_over(root, layout.blocks))

    @lazy
    def landmark(self) -> Element:
        """The page's `main`, or else all of it."""
        boxes = self._root.iter("main", "div", "section", "article")
        mains = (each for each in boxes if "main" in (each.tag, each.get("role")) and self.layout[each].size)
        return next(mains, self._root)

    @lazy
    def is_structured(self) -> bool:
        """Whether it has code, a table of data or several sections, as a manual or a product's page has."""
        layout, region = self.layout, self.landmark
        wholes = (each for each in region.iter("pre", "table") if layout.is_whole(each) and layout[each].score > 0)
        return len(self._sections) >= _FEWEST_SECTIONS or next(wholes, None) is not None

    @lazy
    def _sections(self) -> list[Element]:
        """Their headings."""
        headings = (each for each in self.landmark.iter(*HEADINGS) if each is not self.headline)
        return list(filter(self._leads_into_text, headings))

    def _leads_into_text(self, heading: Element) -> bool:
        weight = self.layout[heading]
        following = self.layout.weights[weight.last + 1 : weight.last + 2]
        return weight.size > 0 and not weight.is_mostly_links and any(each.prose for each in following)

    @lazy
    def is_article(self) -> bool:
        """Whether one body of text is all that the page is for."""
        if self._sites_body is not None:
            return True
        prose, whole = self.layout[self._own_body].prose, self.layout[self.landmark]
        if self._is_declared or self._is_dated:
            return prose > 0 and not self._is_one_of_many(self._own_body)
        if self._template.blocks or self.is_structured:  # with a template, the whole page is safer than a guess
            return False
        return prose >= max(_SHORTEST_ARTICLE, 0.6 * whole.prose)

    @property
    def is_news(self) -> bool:
        return self._is_declared and self.body.find(".//pre") is None

    def _is_one_of_many(self, body: Element) -> bool:
        """As on a blog's front page."""
        return not self._is_declared and len(body.findall(".//article")) > 1

    @property
    def body(self) -> Element:
        """The box that holds the page's running text."""
        return self._own_body if self._sites_body is None else self._sites_body

    @lazy
    def unique_places(self) -> dict[int, Element]:
        boxes = [(place_of(each), each) for each in self._root.iter("div", "article", "section", "main", "td")]
        counts = Counter(place for place, _ in boxes)
        return {place: box for place, box in boxes if counts[place] == 1}

    @lazy
    def _sites_body(self) -> Element | None:
        """Where the site's other articles stand, unless this page has its text in a place that is new."""
        template, layout = self._template, self.layout
        boxes = [self.unique_places[place] for place in template.articles if place in self.unique_places]
        if (box := max(boxes, key=lambda each: layout[each].score, default=None)) is None:
            return None
        within = layout[box]
        outside = (weight for weight in layout.weights if not within.first <= weight.first <= within.last)
        unforeseen = sum(
            weight.prose
            for weight in outside
            if weight.prose and place_of(layout.blocks[weight.first].holder) not in template.beside_articles
        )
        has_content = within.size > 0 or box.find(".//img") is not None
        return box if has_content and unforeseen <= max(SHORTEST_PROSE, within.prose / 4) else None

    @lazy
    def _own_body(self) -> Element:
        layout = self.layout
        best = max(self._boxes(), key=self._promise)
        least = _MOST_OF_IT * layout[best].score
        while (part := next((child for child in best if layout[child].score >= least > 0), None)) is not None:
            best = part
        while (parent := best.getparent()) is not None and self._goes_on_in(parent, best):
            best = parent
        return best if layout[best].score > 0 else self.landmark

    def _boxes(self) -> list[Element]:
        boxes = []
        walk = etree.iterwalk(self._root, events=("start",))
        for _, element in walk:
            if element in self.named or not self.layout[element].size:
                walk.skip_subtree()
            else:
                boxes.append(element)
        return boxes or [self._root]

    def _promise(self, box: Element) -> float:
        """An article follows its headline closely, and other text may be longer."""
        weight = self.layout[box]
        if self.headline is None or (at := self.layout[self.headline].last) < 0:
            return weight.score
        if weight.last < at:
            return weight.score / 4
        return weight.score / (1 + max(self._prose_before[weight.first] - self._prose_before[at], 0) / 1000)

    @lazy
    def _prose_before(self) -> list[int]:
        sums = [0]
        for weight in self.layout.weights:
            sums.append(sums[-1] + weight.prose)
        return sums

    def _goes_on_in(self, parent: Element, part: Element) -> bool:
        """Whether the part is only a piece of the text: a paragraph, a row, or one section among others."""
        layout = self.layout
        if part.tag in _FLOW:
            return not layout.is_a_frame(part)
        if part.tag in ("li", "dd", "td", "tr", "tbody"):
            whole = next(part.iterancestors("ul", "ol", "dl", "table"), None)
            if whole is not None and layout.is_whole(whole):
                return True
        others = [each for each in parent if each is not part and layout[each].size and each not in self.named]
        own_prose = layout[parent].prose - sum(layout[each].prose for each in parent)
        if not others and not own_prose:
            return self._has_a_sequel(parent)
        return own_prose >= SHORTEST_PROSE or any(self._is_a_sequel(each, part) for each in others)

    def _has_a_sequel(self, wrapper: Element) -> bool:
        """Of a box that holds nothing but the part."""
        for _ in range(4):
            if (parent := wrapper.getparent()) is None:
                break
            if self.layout[parent].size > self.layout[wrapper].size:
                return self._goes_on_in(parent, wrapper)
            wrapper = parent
        return False

    def _is_a_sequel(self, other: Element, part: Element) -> bool:
        weight = self.layout[other]
        if other.tag in _FLOW:
            is_text = weight.score >= SHORTEST_PROSE or 2 * weight.score > weight.prose >= SHORTEST_PROSE
            return is_text and not self.layout.is_a_frame(other)
        if not self._is_declared and weight.score > -SHORTEST_PROSE and self._heads(other, part):
            return True
        if kind_of(other) != kind_of(part) or other.tag in ("td", "li", "article"):
            return False
        if part.get("class") or part.tag == "section":
            return weight.prose > 0 and not weight.is_mostly_links
        return weight.score > self.layout[part].score / 5

    def _heads(self, other: Element, part: Element) -> bool:
        """Whether it stands between the headline and the part, and begins a section."""
        if self.headline is None:
            return False
        start = self.layout[self.headline].last
        first = self.layout[other].first
        return start < first < self.layout[part].first and self.layout.blocks[first].holder.tag in HEADINGS
