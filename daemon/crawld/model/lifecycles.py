"""The lives of a URL, a run and an origin, as tables. docs/design.md draws them.

Nothing changes one of these states but by a step that is listed here.
"""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import TypeVar, get_args

from crawld.model.records import Health, Outcome, Phase

State = TypeVar("State", bound=str)
Step = TypeVar("Step", bound=StrEnum)


class UrlStep(StrEnum):
    QUEUE = auto()  # a run meets it, or the user asks for it again
    SKIP = auto()  # a rule leaves it out
    RETRY = auto()
    CONFIRM = auto()
    REDIRECT = auto()
    FAIL = auto()
    VANISH = auto()  # it is still not there, after it was gone
    SUSPECT = auto()
    AWAIT_REVIEW = auto()
    HOLD_BACK = auto()
    ACCEPT_PAGE = auto()
    ACCEPT_REDIRECT = auto()
    ACCEPT_MISSING = auto()


OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
# What was held back can be accepted whatever the URL's latest attempt gave.
SETTLED = tuple(outcome for outcome in OUTCOMES if outcome != "queued")

# Each step, with the states that it can be taken from and the one that it leads to.
URL: dict[UrlStep, tuple[tuple[Outcome, ...], Outcome]] = {
    UrlStep.QUEUE: (OUTCOMES, "queued"),
    UrlStep.SKIP: (OUTCOMES, "skipped"),
    UrlStep.RETRY: (("queued",), "queued"),
    UrlStep.CONFIRM: (("queued",), "ok"),
    UrlStep.REDIRECT: (("queued",), "redirect"),
    UrlStep.FAIL: (("queued", "undecided"), "failed"),
    UrlStep.VANISH: (("queued", "undecided"), "gone"),
    UrlStep.SUSPECT: (("queued", "redirect"), "suspect"),
    UrlStep.AWAIT_REVIEW: (("queued",), "undecided"),
    UrlStep.HOLD_BACK: (("undecided", "failed"), "failed"),
    UrlStep.ACCEPT_PAGE: (SETTLED, "ok"),
    UrlStep.ACCEPT_REDIRECT: (SETTLED, "redirect"),
    UrlStep.ACCEPT_MISSING: (SETTLED, "gone"),
}


class RunStep(StrEnum):
    SEEDS_QUEUED = auto()
    LOOK_FOR_ORPHANS = auto()  # a recrawl has followed every link
    ORPHANS_QUEUED = auto()
    QUEUE_EMPTY = auto()
    QUEUE_DROPPED = auto()  # at max_pages or max_duration, or when it is cancelled
    LIMIT_RAISED = auto()


PHASES: tuple[Phase, ...] = get_args(Phase)

# A recrawl starts in `seeds`, and every other run in `links`. A run finishes from `closing`.
RUN: dict[RunStep, tuple[tuple[Phase, ...], Phase]] = {
    RunStep.SEEDS_QUEUED: (("seeds",), "links"),
    RunStep.LOOK_FOR_ORPHANS: (("links",), "orphans"),
    RunStep.ORPHANS_QUEUED: (("orphans",), "leftovers"),
    RunStep.QUEUE_EMPTY: (("links", "leftovers"), "closing"),
    RunStep.QUEUE_DROPPED: (PHASES, "closing"),
    RunStep.LIMIT_RAISED: (PHASES, "links"),
}


class OriginStep(StrEnum):
    ROBOTS_FAILS = auto()
    ROBOTS_RESPONDS = auto()
    PAGES_FAIL = auto()  # a streak of them, while robots.txt answers
    PAGE_RESPONDS = auto()
    GIVE_UP = auto()
    RESET = auto()  # by the next run, or by `retry`


HEALTHS: tuple[Health, ...] = get_args(Health)

ORIGIN: dict[OriginStep, tuple[tuple[Health, ...], Health]] = {
    OriginStep.ROBOTS_FAILS: (("healthy", "failing", "unreachable"), "unreachable"),
    OriginStep.ROBOTS_RESPONDS: (("unreachable",), "healthy"),
    OriginStep.PAGES_FAIL: (("healthy", "failing"), "failing"),
    OriginStep.PAGE_RESPONDS: (("failing",), "healthy"),
    OriginStep.GIVE_UP: (("healthy", "failing", "unreachable"), "given_up"),
    OriginStep.RESET: (HEALTHS, "healthy"),
}


def after(table: Mapping[Step, tuple[tuple[State, ...], State]], state: State, step: Step) -> State:
    sources, target = table[step]
    if state not in sources:
        raise ValueError(f"the step {step} cannot be taken from {state}")
    return target
