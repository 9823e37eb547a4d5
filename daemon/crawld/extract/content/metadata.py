"""What a page says of itself: when it was published, by whom, and its JSON-LD."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from crawld.extract import dates
from crawld.extract.content import boilerplate, cleanup
from crawld.extract.content.layout import place_of
from crawld.extract.content.template import Template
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
_LABEL = re.compile(
    r"(?:posted|published|(?:posted |written )?by|author|作者|发布(?:时间|日期|于)?)(?: on)?\s*[:：]?", re.IGNORECASE
)
_BY = re.compile(r"(?:\bby|\bauthor:|作者[:：]?)\s*$", re.IGNORECASE)
_NOT_AN_AUTHOR = re.compile(r"(?:powered|theme|photo|designed|sponsored|hosted|sort\w*) by", re.IGNORECASE)
LONGEST_BYLINE = 150  # characters
_BLOCKS_NEARBY = 6
_FEWEST_ENTRIES = 4


class Facts:
    """It only reads the tree."""

    def __init__(self, root: Element, url: str, title: str | None, template: Template) -> None:
        self._root, self._url, self._title, self._template = root, url, title or "", template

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
        """Without comments, which have dates and authors of their own."""
        comments = {each for box in boilerplate.comments(self._root) for each in box.iter()}
        return [block for block in text.held_blocks(self._root) if block.holder not in comments]

    @lazy
    def _title_index(self) -> int | None:
        """Of the block that is the page's headline. A logo or a breadcrumb may come close."""

        def likelihood(index: int) -> tuple[bool, bool, int]:
            said, holder, _ = self._blocks[index]
            is_in_title = len(said) > 3 and said in self._title
            return is_in_title and self._title.startswith(said), holder.tag in cleanup.HEADINGS, len(said)

        blocks = enumerate(self._blocks)
        candidates = [
            index
            for index, (said, holder, _) in blocks
            if holder.tag == "h1" or (len(said) > 3 and said in self._title)
        ]
        return max(candidates, key=likelihood, default=None)

    @property
    def headline(self) -> Element | None:
        return None if self._title_index is None else self._blocks[self._title_index].holder

    def _notes_near(self, index: int | None) -> Iterator[text.Block]:
        """The short blocks after that one, and then the one before it."""
        if index is not None:
            near = (*range(index + 1, index + 1 + _BLOCKS_NEARBY), index, index - 1)
            blocks = (
                self._with_its_value(at) for at in near if 0 <= at < len(self._blocks) and at != self._title_index
            )
            yield from filter(_is_a_note, blocks)

    def _with_its_value(self, index: int) -> text.Block:
        """Themes put a label such as "by" in a block of its own."""
        block = self._blocks[index]
        for value in self._blocks[index + 1 : index + 2] if _LABEL.fullmatch(block.text) else ():
            return value._replace(text=f"{block.text} {value.text}")
        return block

    @lazy
    def _date_index(self) -> int | None:
        """Of a date away from the headline: one with a label, or else one where the site's other pages have theirs."""
        labelled = (index for index, block in enumerate(self._blocks) if _PUBLISHED.search(block.text))
        placed = (index for index, block in enumerate(self._blocks) if place_of(block.holder) in self._template.dates)
        for index in chain(labelled, placed if self._template.dates else ()):
            if _is_a_note(block := self._with_its_value(index)) and _date_of(block):
                return index
        return None

    def _is_one_of_many(self, note: text.Block) -> bool:
        """As the date of an entry in a list is."""
        alike = (block for block in self._blocks if block.holder.tag == note.holder.tag and _is_a_note(block))
        dated = (block for block in alike if dates.within(block.text))
        place = place_of(note.holder)
        return sum(place_of(block.holder) == place for block in dated) >= _FEWEST_ENTRIES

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
        for note in self._notes_near(self._title_index):
            if (moment := _date_of(note)) and not self._is_one_of_many(note):
                return moment
        if self._date_index is not None:
            return _date_of(self._with_its_value(self._date_index))
        return dates.in_url(urls.target(self._url))

    @lazy
    def author(self) -> str | None:
        things = {str(thing.get("@id")): thing for thing in self._things()}
        stated = [", ".join(_names(thing.get("author"), things)) for thing in self._things()]
        stated += [self._metas.get(name, "") for name in _AUTHOR_METAS]
        marked = (each for each in self._root.iter("a", "span") if "author" in (each.get("rel"), each.get("itemprop")))
        stated += [" ".join("".join(each.itertext()).split()) for each in marked]
        in_byline = filter(None, map(_author_of, self._notes_near(self._title_index)))
        stated += filter(None, map(_author_of, self._notes_near(self._date_index)))
        # Sites put their own name into the meta tag of every page, so a name by the headline goes first.
        names = [*in_byline, *stated] if not any(stated[: len(things)]) else stated
        return next((name.strip() for name in names if name and "://" not in name and len(name) < LONGEST_BYLINE), None)


def _is_a_note(block: text.Block) -> bool:
    """As a byline is, and neither a sentence nor an entry in a list of other pages."""
    is_entry = block.holder.tag == "li" and 0.4 < cleanup.link_share(block.holder) < 1
    return len(block.text) <= LONGEST_BYLINE and "。" not in block.text and not is_entry


def _author_of(block: text.Block) -> str | None:
    """A name has no capitals to tell it by if it is a login, but then it fills an element."""
    if match := _BYLINE.search(block.text):
        return match[1] or match[2]
    for element in block.holder.iter():
        name = " ".join("".join(element.itertext()).split())
        before = block.text.partition(name)[0] if name else ""
        if _BY.search(before) and not _NOT_AN_AUTHOR.search(before):
            return name
    return None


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
