"""What a page says of itself: when it was published, by whom, and its JSON-LD."""

import json
import re
from collections.abc import Iterator
from typing import Any

from crawld.extract import boilerplate, dates
from crawld.model.lazy import lazy
from crawld.parse import text
from crawld.parse.html import Element
from crawld.rules import urls

_DATE_METAS = (
    *("article:published_time", "datepublished", "og:published_time", "og:release_date", "pubdate", "publishdate"),
    *("publish_date", "publication_date", "citation_publication_date", "citation_date", "dc.date.issued"),
    *("dcterms.issued", "dc.date", "date", "apub:time", "bytedance:published_time", "weibo:article:create_at"),
)
_AUTHOR_METAS = ("author", "article:author", "citation_author", "dc.creator", "og:article:author")
_WRAPPING = re.compile(r"^\s*(?://\s*)?(?:<!\[CDATA\[|<!--)|(?://\s*)?(?:\]\]>|-->|;)\s*$")
_PUBLISHED = re.compile(
    r"发[布表稿]|發[布佈表]|(?<!更新)(?<!修改)(?:时间|時間|日期)\s*[:：]|\bpublished\b|\bposted\b", re.IGNORECASE
)
_NOT_PUBLISHED = re.compile(
    r"(?:今天是|今日是?|当前时间|现在是|更新|修改|updated|modified|today)\D{0,12}$", re.IGNORECASE
)
_BYLINE = re.compile(
    r"(?:作者|撰稿人?|文\s*/|记者|記者)\s*[:：/]?\s*(?!来源|时间|发布|编辑)([\u3400-\u9fff·]{2,12}?)(?=\s|$|[|｜)）,，]|来源|时间|发布|责任编辑|编辑|报道|\d)"
    r"|^(?:By|by|Written by|Author:)\s+((?:[A-Z][\w.'’-]+ ?){1,4})"
)
_LONGEST_BYLINE = 150  # characters
_BLOCKS_BY_THE_TITLE = 6


class Facts:
    """It only reads the tree."""

    def __init__(self, root: Element, url: str, title: str | None) -> None:
        self._root, self._url, self._title = root, url, title or ""

    @lazy
    def _metas(self) -> dict[str, str]:
        metas: dict[str, str] = {}
        for meta in self._root.iter("meta"):
            name = meta.get("property") or meta.get("name") or meta.get("itemprop") or meta.get("http-equiv") or ""
            if content := meta.get("content", "").strip():
                metas.setdefault(name.lower(), content)
        return metas

    @lazy
    def jsonld(self) -> list[Any]:
        """The objects of its scripts. One that is not JSON is passed over."""
        found: list[Any] = []
        for script in self._root.iter("script"):
            if script.get("type", "").lower().startswith("application/ld+json"):
                try:
                    value = json.loads(
                        _WRAPPING.sub("", script.text or ""), strict=False, parse_constant=lambda _: None
                    )
                    json.dumps(value, ensure_ascii=False).encode()  # half of a surrogate pair could not be written
                except (ValueError, RecursionError):
                    continue
                found += value if isinstance(value, list) else [value]
        return found

    @property
    def declarations(self) -> list[Any]:
        """The sources of its facts that a reader does not see."""
        return [self.jsonld, self.language, *(self._metas.get(name) for name in (*_DATE_METAS, *_AUTHOR_METAS))]

    def _things(self) -> Iterator[dict[str, Any]]:
        for thing in filter(lambda each: isinstance(each, dict), self.jsonld):
            graph = thing.get("@graph")
            yield from (each for each in (thing, *(graph if isinstance(graph, list) else ())) if isinstance(each, dict))

    @property
    def is_article(self) -> bool:
        if self._metas.get("og:type", "").lower().endswith("article") or "article:published_time" in self._metas:
            return True
        return any(re.search(r"(?<!Tech)Article|Posting", str(thing.get("@type"))) for thing in self._things())

    @property
    def language(self) -> str | None:
        """As it is declared."""
        declared = self._root.get("lang") or self._metas.get("content-language") or self._metas.get("og:locale") or ""
        match = re.match(r"\s*([a-z]{2,3})(?![a-z])", declared.lower())
        return match[1] if match else None

    @lazy
    def _blocks(self) -> list[text.Block]:
        return text.held_blocks(self._root)

    @lazy
    def _title_index(self) -> int | None:
        """Of the block that is the page's headline. A logo or a breadcrumb may come close."""

        def likelihood(index: int) -> tuple[bool, bool, int]:
            said, holder = self._blocks[index]
            is_in_title = len(said) > 3 and said in self._title
            return is_in_title and self._title.startswith(said), holder.tag in boilerplate.HEADINGS, len(said)

        blocks = enumerate(self._blocks)
        candidates = [
            index for index, (said, holder) in blocks if holder.tag == "h1" or (len(said) > 3 and said in self._title)
        ]
        return max(candidates, key=likelihood, default=None)

    def _bylines(self) -> Iterator[text.Block]:
        """The short blocks after the headline, and then the one before it."""
        if (index := self._title_index) is not None:
            near = [
                *self._blocks[index + 1 : index + 1 + _BLOCKS_BY_THE_TITLE],
                *self._blocks[max(index - 1, 0) : index],
            ]
            yield from (block for block in near if _is_a_note(block))

    @lazy
    def published(self) -> str | None:
        stated = [thing.get("datePublished") for thing in self._things()] + [
            self._metas.get(name) for name in _DATE_METAS
        ]
        marked = (
            each for each in self._root.iter("time", "span", "div", "abbr") if each.get("itemprop") == "datePublished"
        )
        stated += [each.get("datetime") or each.get("content") or each.text for each in marked]
        if moment := next(filter(None, (dates.stated(value) for value in stated if isinstance(value, str))), None):
            return moment
        labelled = (block for block in self._blocks if _PUBLISHED.search(block.text) and _is_a_note(block))
        for blocks in (self._bylines(), labelled):
            if moment := next(filter(None, map(_date_of, blocks)), None):
                return moment
        return dates.in_url(urls.target(self._url))

    @lazy
    def author(self) -> str | None:
        things = {str(thing.get("@id")): thing for thing in self._things()}
        stated = [", ".join(_names(thing.get("author"), things)) for thing in self._things()]
        stated += [self._metas.get(name, "") for name in _AUTHOR_METAS]
        marked = (each for each in self._root.iter("a", "span") if "author" in (each.get("rel"), each.get("itemprop")))
        stated += [" ".join("".join(each.itertext()).split()) for each in marked]
        in_byline = (match[1] or match[2] for block in self._bylines() if (match := _BYLINE.search(block.text)))
        # Sites put their own name into the meta tag of every page, so a name by the headline goes first.
        names = [*in_byline, *stated] if not any(stated[: len(things)]) else stated
        return next(
            (name.strip() for name in names if name and "://" not in name and len(name) < _LONGEST_BYLINE), None
        )


def _is_a_note(block: text.Block) -> bool:
    """As a byline is, and neither a sentence nor an entry in a list of other pages."""
    is_entry = block.holder.tag == "li" and 0.4 < boilerplate.link_share(block.holder) < 1
    return len(block.text) <= _LONGEST_BYLINE and "。" not in block.text and not is_entry


def _date_of(block: text.Block) -> str | None:
    label = _PUBLISHED.search(block.text)
    said = block.text[label.start() :] if label and dates.within(block.text[label.start() :]) else block.text
    if _NOT_PUBLISHED.search(re.split(r"\d", said, maxsplit=1)[0]):
        return None
    time = next(
        block.holder.iterchildren("time") if block.holder.find(".//p") is not None else block.holder.iter("time"), None
    )
    return (time is not None and dates.stated(time.get("datetime", ""))) or dates.within(said)


def _names(author: Any, things: dict[str, dict[str, Any]]) -> list[str]:
    people = author if isinstance(author, list) else [author]
    names = (
        things.get(str(each["@id"]), each).get("name") if isinstance(each, dict) and "@id" in each else each
        for each in people
    )
    names = (name.get("name") if isinstance(name, dict) else name for name in names)
    return [name for name in names if isinstance(name, str)]
