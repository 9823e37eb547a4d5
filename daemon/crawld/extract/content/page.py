"""The fields of a page that come from its own content."""

from typing import Any

from crawld.extract import prose
from crawld.extract.content import cleanup, markdown, plain_text, region
from crawld.extract.content.metadata import Facts
from crawld.extract.content.template import Template
from crawld.model.lazy import lazy
from crawld.parse import html, text
from crawld.parse.document import Document
from crawld.parse.html import Element
from crawld.sandbox.pools import seconds_for
from crawld.sandbox.process import time_limit

_CONTENT_SECONDS = 60.0


class Content:
    """Finding the content changes the tree, so that works on a copy unless it is the tree's last reader."""

    def __init__(self, source: Document, selector: str | None, template: Template) -> None:
        """`selector` is the job's `content`."""
        self._source, self._selector, self._template = source, selector, template

    @lazy
    def _facts(self) -> Facts:
        return Facts(self._source.tree, self._source.url, self._source.title, self._template)

    def _region(self, *, may_extract: bool, is_last_reader: bool = False) -> Element:
        root = self._source.tree if is_last_reader else self._source.copy_of_tree()
        self._base = html.base_of(root, self._source.url)
        with time_limit(seconds_for(self._source.size), "content"):
            if self._selector and (chosen := region.selected(root, self._selector)) is not None:
                return chosen
        with time_limit(_CONTENT_SECONDS, "finding the content"):
            return region.found(root, self._source, self._template, may_extract=may_extract)

    @lazy
    def _content(self) -> Element:
        return self._region(may_extract=True)

    @lazy
    def _rough_content(self) -> Element:
        return self._region(may_extract=False)

    def field(self, name: str) -> Any:
        match name:
            case "main_text":
                return plain_text.of(self._content)
            case "markdown":
                return markdown.of(self._content, self._base)
            case "published" | "author" | "jsonld":
                return getattr(self._facts, name)
            case "language":
                return prose.language(" ".join(self._paragraphs()) or self._source.title or "", self._facts.language)
        return None

    def anchored_markdown(self) -> tuple[str, list[str | None]]:
        region = self._region(may_extract=True)  # of its own, since Markdown uses it up
        return markdown.with_anchors(region, self._base)

    def opening(self) -> str | None:
        return prose.opening(self._paragraphs())

    def searchable(self) -> str:
        """Uses the page's tree up."""
        return plain_text.searchable(self._region(may_extract=False, is_last_reader=True))

    def _paragraphs(self) -> list[str]:
        not_prose = ("pre", "figcaption", "caption", "th", *cleanup.HEADINGS)
        title, blocks = self._source.title or "", text.held_blocks(self._rough_content)
        after_headline = (
            index + 1 for index, (said, *_) in enumerate(blocks[:-1]) if len(said) > 3 and title.startswith(said)
        )
        return [said for said, holder, _ in blocks[next(after_headline, 0) :] if holder.tag not in not_prose]
