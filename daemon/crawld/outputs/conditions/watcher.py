"""Decides when a rule fires: when its condition becomes true, and not again until it has been false.

A value that cannot be read is neither, so what was last known of it stays.
"""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from crawld.compare import word_diff
from crawld.model.records import Firing, Run
from crawld.outputs.conditions.memory import Memory
from crawld.outputs.conditions.sightings import Sighting, Thing, hash_of
from crawld.rules import paging
from crawld.settings.alerts import OF_NUMBERS, AlertRule

_OF_THE_RULE = 0  # a subject
_TEMPLATE_SHARE = 0.6  # of a site's pages, on which a line is its template's
_MOST_PLACES = 8
_ALIKE, _NEARLY_EQUAL, _LONG_LINE = 0.6, 0.9, 60
_INCOMPLETE = ("held_back", "given_up")


class Visit(NamedTuple):
    """What an entry of the log says of a page."""

    job: int
    run: int
    seq: int
    at: float
    site: int
    url: str
    title: str | None
    change: str | None

    @property
    def page(self) -> int:
        return hash_of("page", self.url)


class _Event(NamedTuple):
    key: int
    name: str
    text: str
    before: str | None = None
    item: dict[str, Any] | None = None


class Watcher:
    """Of one rule."""

    def __init__(self, rule: AlertRule, memory: Memory) -> None:
        self.rule, self.memory = rule, memory

    def see(self, visit: Visit, sighting: Sighting | None) -> list[Firing]:
        """With no `sighting`, the page has lost its copy."""
        rule, page, things = self.rule, self.memory[visit.page], sighting.things if sighting else []
        problem = sighting.problem if sighting else None
        if rule.items:
            events = list(self._of_items(visit, sighting))
        elif rule.reads_text and rule.pattern:
            events = list(self._of_lines(visit, sighting))
        elif rule.reads_text or rule.field_name:
            events = [each for thing in things for each in self._of_value(page.facts, thing)]
        else:
            is_wanted = visit.change == {"added": "new", "removed": "gone"}[rule.condition]
            events = [_Event(0, f"{visit.change}_page", visit.title or "")] * is_wanted
        if things and rule.field_name and rule.condition not in ("added", "removed"):
            if any(thing.text for thing in things):
                page.facts["had"] = True
            elif page.facts.get("had"):
                problem = f"{rule.field_name} has vanished"
        self.note_problem(visit, problem)
        page.absent_since = None if sighting else visit.run
        return self._firings(visit, events)

    def note_problem(self, visit: Visit, problem: str | None) -> None:
        page = self.memory[visit.page]
        page.flag = "problem" if problem else None
        page.facts |= {"rule": self.rule.name, "url": visit.url, "problem": problem} if problem else {}

    def _firings(self, visit: Visit, events: list[_Event]) -> list[Firing]:
        job, run, seq, at, _, url, title, _ = visit
        name = self.rule.name
        return [
            Firing(job, run, seq, hash_of(name, key), place, at, name, event, url, title, text, before, item)
            for place, (key, event, text, before, item) in enumerate(events)
        ]

    def _of_value(self, facts: dict[str, Any], thing: Thing) -> Iterator[_Event]:
        """Of a page's field, or of an item. It updates the facts."""
        rule, before = self.rule, facts.get("text")
        if rule.condition in OF_NUMBERS:
            if thing.number is None:
                return
            fires = self._has_crossed(Decimal(facts["number"]) if "number" in facts else None, thing.number)
            facts |= {"number": str(thing.number), "text": thing.text}
        elif rule.condition == "changes":
            if rule.field_name and not thing.text:
                return
            fires = facts.get("digest", thing.digest) != thing.digest
            facts |= {"digest": thing.digest, "text": thing.text}
        else:
            fires = thing.is_match != facts.get("is_match", False) and thing.is_match == (rule.condition == "added")
            facts |= {"is_match": thing.is_match, "text": thing.text} if thing.is_match or facts else {}
        if fires:
            yield _Event(thing.key, rule.condition, thing.text, before if before != thing.text else None, thing.item)

    def _has_crossed(self, last: Decimal | None, number: Decimal) -> bool:
        condition, amount = self.rule.condition, Decimal(str(self.rule.amount.number))
        if condition == "below":
            return number < amount and (last is None or last >= amount)
        if condition == "above":
            return number > amount and (last is None or last <= amount)
        if last is None:
            return False
        step = last - number if condition == "drops_by" else number - last
        return step > 0 and step >= (abs(last) * amount / 100 if self.rule.amount.is_a_percentage else amount)

    # Items

    def _of_items(self, visit: Visit, sighting: Sighting | None) -> Iterator[_Event]:
        """An item is the job's, so one that moves to another page is no news."""
        memory, page = self.memory, self.memory.facts(visit.page)
        before, things = page.get("keys", []), sighting.things if sighting else []
        if sighting and not things and len(before) > 1:  # a list that has lost them all is broken, and not empty
            return
        now = [thing.key for thing in things]
        memory.load([*before, *now])
        for thing in things:
            state = memory[thing.key]
            yield from self._of_value(state.facts, thing)
            state.facts["pages"] = sorted({*state.facts.get("pages", ()), visit.page})
            state.facts |= {"item": thing.item} if self.rule.condition == "removed" else {}
            state.flag = state.absent_since = None
        scrolled = _scrolled_off(before, now)
        for key in set(before) - set(now):
            state = memory[key]
            state.facts["pages"] = [each for each in state.facts.get("pages", ()) if each != visit.page]
            if not state.facts["pages"]:
                state.absent_since = visit.run
                if key not in scrolled and visit.change not in ("moved", "removed"):
                    state.flag, state.facts["left"] = "leaving", list(visit)
        page |= {"keys": now} if now or before else {}
        if now and (lists := memory.facts(_OF_THE_RULE)).setdefault("page", visit.page) != visit.page:
            lists["has_several"] = True

    def close(self, run: Run) -> list[Firing]:
        """An item has gone if it is on no page when a run has seen them all."""
        has_seen_all = run.is_full or not self.memory.facts(_OF_THE_RULE).get("has_several")
        if not has_seen_all or run.ending or any(warning["code"] in _INCOMPLETE for warning in run.warnings):
            return []
        firings = []
        for state in self.memory.leaving():
            facts, state.flag = state.facts, None
            if facts.pop("is_match", False) and self.rule.condition == "removed":
                event = _Event(state.subject, "removed", facts["text"], None, facts["item"])
                firings += self._firings(Visit(*facts["left"])._replace(run=run.number), [event])
        return firings

    # Lines of text

    def _of_lines(self, visit: Visit, sighting: Sighting | None) -> Iterator[_Event]:
        memory, page, site = self.memory, self.memory.facts(visit.page), self.memory.facts(hash_of("site", visit.site))
        was_there, before = page.get("is_there", False), dict[int, str](page.get("lines", ()))
        now = {hash_of(visit.site, thing.key): thing.text for thing in sighting.things} if sighting else {}
        came = {key: text for key, text in now.items() if key not in before}
        went = {key: text for key, text in before.items() if key not in now}
        memory.load([*came, *went])
        if self.rule.condition == "added":
            news, others = {key: text for key, text in came.items() if not self._has_scrolled_in(key, visit)}, went
        else:
            news, others = went if sighting or visit.change == "gone" else {}, came
        if was_there and sighting:
            for key, text in news.items():
                if not any(_is_an_edit(text, other, page["links"] != sighting.links) for other in others.values()):
                    yield _Event(key, self.rule.condition, text)
        else:
            own = (text for key, text in news.items() if not self._is_of_the_template(key, visit, site.get("pages", 0)))
            if (first := next(own, None)) is not None:
                yield _Event(0, "new_page" if sighting else "gone_page", first)
        self._count(visit, came, went)
        site["pages"] = site.get("pages", 0) + (sighting is not None) - was_there
        page |= {"is_there": sighting is not None, "lines": list(map(list, now.items()))}
        page["links"] = sighting.links if sighting else None

    def _has_scrolled_in(self, line: int, visit: Visit) -> bool:
        """Whether another page of the same list has had it."""
        listing = hash_of(paging.place_of(visit.url).listing)
        return any(each == listing and page != visit.page for each, page in self.memory.facts(line).get("places", ()))

    def _is_of_the_template(self, line: int, visit: Visit, pages: int) -> bool:
        facts = self.memory.facts(line)
        is_common = facts.get("count", 0) >= max(_TEMPLATE_SHARE * pages, 1 if self.rule.condition == "added" else 2)
        return bool(is_common and facts["run"] < visit.run)

    def _count(self, visit: Visit, came: dict[int, str], went: dict[int, str]) -> None:
        place = [hash_of(paging.place_of(visit.url).listing), visit.page]
        for key in (*came, *went):
            state = self.memory[key]
            facts = state.facts
            facts["count"] = max(facts.get("count", 0) + (1 if key in came else -1), 0)
            facts["places"] = [*(each for each in facts.get("places", ()) if each != place), place][-_MOST_PLACES:]
            facts.setdefault("run", visit.run)
            state.absent_since = None if facts["count"] else visit.run


def _scrolled_off(before: list[int], now: list[int]) -> set[int]:
    """The last items of a list, as many as new ones have pushed out from its top."""
    known, kept = set(before), set(now)
    pushing = next((place for place, key in enumerate(now) if key in known), len(now))
    tail = next((place for place, key in enumerate(reversed(before)) if key in kept), len(before))
    return set(before[len(before) - min(pushing, tail) :])


def _is_an_edit(line: str, other: str, has_new_links: bool) -> bool:
    """The entries of a list may differ in one word, and a new one brings its link."""
    if has_new_links:
        return len(line) > _LONG_LINE and word_diff.similarity(line, other) >= _NEARLY_EQUAL
    return word_diff.similarity(line, other) >= _ALIKE
