"""What a new version of a page has changed, in a form by which a run's pages can be compared with each other."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping

import msgspec

from crawld.compare import values, word_diff
from crawld.compare.views import View
from crawld.compare.word_diff import Line
from crawld.model.records import Edit
from crawld.parse import text
from crawld.parse.html import Element
from crawld.rules.excludes import escaped

_MOST_EDITS = 40  # the rest are one
_MOST_WITH_REMEDIES = 12
_LONGEST_PART = 400  # characters. More is content, however often it changes
_LONGEST_PATTERN = 120
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_TELLING = re.compile(r"[^\W\d]{2}|\d:\d")  # else a pattern would silence every number
_COUNT = re.compile(r"\d{1,18}|\d{1,3}(?:[.,]\d{3}){1,5}")
_WORDS = re.compile(r"\w+(?:[.,:]\w+)*")
_CLOCK_OR_ID = re.compile(
    r"\d+(?::\d\d)+(?:\.\d+)?|\d{1,4}(?:[-/.]\d{1,4}){2}|\d{9,}"
    r"|[\d.,]+\s*(?:[年月日时分秒]|毫秒|(?:ms|s|sec|second|min|minute|hour)s?\b)"
)
_OF_MONEY = re.compile(
    r"[$€£¥￥₩₹₽]|\d\s*[万亿]?[元円]|价|價|price|\b(?:costs?|fees?|euros?|dollars?|kr|EUR|USD|GBP|CNY|RMB|CHF|JPY)\b",
    re.IGNORECASE,
)
_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z_-]*")
_RESTLESS_STREAK = 3


def pack(edits: list[Edit]) -> bytes:
    return msgspec.msgpack.encode(edits)


def unpack(compressed: bytes | None) -> list[Edit]:
    """They only order a report, so damaged ones are as none."""
    try:
        return msgspec.msgpack.decode(compressed, type=list[Edit]) if compressed else []
    except msgspec.DecodeError:
        return []


def is_restless(edit: Edit) -> bool:
    return edit.remedy is not None and edit.streak >= _RESTLESS_STREAK


def key_of_part(edit: Edit) -> int:
    """A restless part is one thing, whatever it says today."""
    return word_diff.key(*edit.remedy) if edit.remedy and is_restless(edit) else edit.key


def between(before: View, after: View, selectors: Mapping[str, str], earlier: Iterable[Edit]) -> list[Edit]:
    """`selectors` are those of the new version's blocks, and `earlier` are the edits that made the old one."""
    diff = before.diff(after)
    lines = [line for line in diff.first if line.key]
    changed = list({line.key: line for line in lines}.values())  # of two partners, the new one
    edits = [Edit(line.key) for line in changed[:_MOST_EDITS]]
    if len(changed) > _MOST_EDITS or diff.rest:
        others = [str(line.key) for line in changed[_MOST_EDITS:]]
        return [*edits, Edit(word_diff.key(*others, *[diff.rest] * bool(diff.rest)))]
    if len(changed) <= _MOST_WITH_REMEDIES:
        streaks = {edit.remedy: edit.streak for edit in earlier if edit.remedy}
        for edit, line in zip(edits, changed, strict=True):
            edit.remedy = None if _has_a_new_value(line, after, selectors) else _remedy_for(line, selectors)
        # What has vanished cannot be found in the tree. It has most likely stood in the part that changed.
        parts = {edit.remedy for edit in edits if edit.remedy and edit.remedy[0] == "ignore"}
        for edit, line in zip(edits, changed, strict=True):
            if len(parts) == 1 and edit.remedy is None and line.text.startswith("link: "):
                [edit.remedy] = parts
            edit.streak += streaks.get(edit.remedy, 0) if edit.remedy else 0
    return edits


def _has_a_new_value(line: Line, page: View, selectors: Mapping[str, str]) -> bool:
    """A number that changes is what people watch, unless it is a time, an id or a count that only grows."""
    if _OF_MONEY.search(line.text) or _OF_MONEY.search(selectors.get(line.text, "")):
        return True
    if line.former is None:
        return False
    extracted = _WORDS.findall(" ".join(each.partition(": ")[2] for each in values.as_lines(page.values)))
    if not {line.text[start:end] for start, end in line.marks}.isdisjoint(extracted):
        return True
    before, after = (_CLOCK_OR_ID.sub("", each.text[:_LONGEST_PART]) for each in (line.former, line))
    if _NUMBER.sub("0", before) != _NUMBER.sub("0", after):
        return False
    pairs = zip(_NUMBER.findall(before), _NUMBER.findall(after), strict=True)
    return not all(old == new or _has_grown(old, new) for old, new in pairs)


def _has_grown(old: str, new: str) -> bool:
    return all(map(_COUNT.fullmatch, (old, new))) and int(re.sub(r"\D", "", new)) > int(re.sub(r"\D", "", old))


def _remedy_for(line: Line, selectors: Mapping[str, str]) -> tuple[str, str] | None:
    """What would silence a changed line."""
    if line.sign != "+" or line.text.startswith("link: "):
        return None
    if line.former and (pattern := _pattern_for(line.former, line)):
        return "ignore_text", pattern
    if selector := selectors.get(line.text):
        return "ignore", selector
    lead = line.text[: line.marks[0][0]] if line.marks and len(line.text) <= _LONGEST_PATTERN else ""
    lead = lead[: lead.find(": ") + 1]  # as in "Generated: Monday"
    return ("ignore_text", f"^{escaped(lead)}.*") if len(lead) > 3 and lead != "title:" else None


def selectors_of_blocks(root: Element) -> dict[str, str]:
    """For each block of text that stands in a small part of the page with a rare id or class: that part's selector."""
    ids, classes = (root.xpath(f"descendant-or-self::*/@{name}") for name in ("id", "class"))
    uses = Counter(f"#{name}" for name in ids)
    for names, count in Counter(classes).items():
        uses.update({f".{name}": count for name in names.split()})
    rare = {names for names in set(classes) if any(uses[f".{name}"] <= 2 for name in names.split())}
    candidates = {value.getparent() for value in (*ids, *filter(rare.__contains__, classes))}
    found: dict[str, str] = {}
    for element in filter(candidates.__contains__, root.iter()) if candidates else ():  # inner ones come later, and win
        names = [f"#{element.get('id', '')}", *(f".{name}" for name in element.get("class", "").split()[:3])]
        selector = next((name for name in names if uses[name] <= 2 and _PLAIN_NAME.fullmatch(name, 1)), None)
        if selector and _is_a_small_part(element):
            holders = text.held_blocks(element)
            found |= {said: selector for said, holder, _ in holders if holder.tag in text.BLOCKS}
    return found


def _is_a_small_part(element: Element) -> bool:
    if next(element.iter("body", "main", "article"), None) is not None:
        return False
    lengths = itertools.accumulate(len(piece.strip()) for piece in element.itertext())
    return all(length <= _LONGEST_PART for length in lengths)


def _pattern_for(old: Line, new: Line) -> str | None:
    """If only numbers differ. It spans the cell or the sentence that they stand in."""
    if not new.marks or _NUMBER.sub("0", old.text) != _NUMBER.sub("0", new.text):
        return None
    head, tail = new.text[: new.marks[0][0]].removeprefix("title: "), new.text[new.marks[-1][1] :]
    ends = re.compile(r" \| | · |[.!?] |[。！？]")
    said = ends.split(head)[-1] + new.text[new.marks[0][0] : new.marks[-1][1]] + ends.split(tail)[0]
    if len(said) > _LONGEST_PATTERN or " | " in said or not _TELLING.search(said):
        return None
    return r"\d[\d.,]*".join(map(escaped, _NUMBER.split(said.strip().rstrip("."))))
