"""Which losses are held back, and for how long.

A site that loses a few pages has been edited. One that loses many at once is more likely having a bad
night, so its good copies stay until the loss has lasted.
"""

from datetime import datetime
from typing import NamedTuple

from crawld.model.records import PendingChange, PendingKind
from crawld.rules import own_text

_DAY = 86400.0
_EARLY = 3600.0  # a nightly run does not reach a page at the same second each night

FEWEST = 5  # pages in a mass loss
FEWEST_ON_A_SMALL_SITE = 3
_ONE_IN = 10  # of an origin's pages
_SHORTEST_HOLD = _DAY / 2


class Kind(NamedTuple):
    patience: float  # how long it must last, beside being seen twice
    happened: str  # follows "11 pages"


KINDS: dict[PendingKind, Kind] = {
    # The server says outright that the page is not there, so the next night is proof enough.
    "missing": Kind(_SHORTEST_HOLD, "vanished at once"),
    # The owner may mean it, and then should not wait long. Three days outlast a mistake that is deployed on a Friday.
    "forbidden": Kind(3 * _DAY, "became forbidden by robots.txt at once"),
    "noindex": Kind(3 * _DAY, "turned noindex at once"),
    "unscoped": Kind(3 * _DAY, "left the scope, because a seed no longer redirects to their site"),
    # Nothing says that anyone meant these, and a repair can take until after the holidays.
    "unwanted": Kind(7 * _DAY, "turned at once into a type that the job leaves out"),
    "redirected": Kind(7 * _DAY, "began to redirect to one place, or to none that has a page"),
    "replaced": Kind(7 * _DAY, "lost their own text at once"),
    "blank": Kind(7 * _DAY, "turned blank"),
    "unlisted": Kind(7 * _DAY, "left the crawl, because the seed file lost most of its URLs"),
    "newcomer": Kind(7 * _DAY, "appeared along with pages that are held back"),
}
ALWAYS_HELD: frozenset[PendingKind] = frozenset({"blank", "unlisted"})


class LossGroup(NamedTuple):
    """Pending changes of one kind, and with the same page or place in the stead of their own."""

    kind: PendingKind
    key: int
    pages: int
    different_before: int
    different_numbers: int

    @property
    def lost(self) -> int:
        """How many different pages would be lost. Those that are edited, or move to places of their own, are not."""
        if self.kind == "replaced":
            return 0 if self.key == own_text.EDITED else self.different_before
        if self.kind == "redirected":
            keep_their_own = 2 * self.different_numbers > self.pages
            return 0 if keep_their_own or self.different_before < FEWEST_ON_A_SMALL_SITE else self.different_before
        return self.pages

    @property
    def is_rewritten(self) -> bool:
        return self.kind == "replaced" and self.key == own_text.REWRITTEN

    @property
    def shows_a_placeholder(self) -> bool:
        return self.kind == "replaced" and self.key >= own_text.BARE and self.different_before >= FEWEST


class Size(NamedTuple):
    """The pages of an origin."""

    pages: int
    answered: int  # in this run
    not_due: int


def is_much(lost: int, pages: int) -> bool:
    return lost >= FEWEST and _ONE_IN * lost >= pages


def to_hold(loss_groups: list[LossGroup], size: Size) -> list[LossGroup]:
    """Of one origin."""
    losses = [loss_group for loss_group in loss_groups if loss_group.lost]
    placeholders = [loss_group for loss_group in losses if loss_group.shows_a_placeholder]
    others = sum(loss_group.lost for loss_group in losses if loss_group not in placeholders)
    is_most = others >= FEWEST and 2 * others > size.answered  # the run may have asked for only a few
    if not (is_much(others, size.pages) or is_most or _is_whole_site(losses, size)):
        return placeholders
    if any(loss_group.kind == "replaced" and not loss_group.is_rewritten for loss_group in losses):
        return losses
    # Where no page shows a placeholder, a few with a new text of their own are no part of the bad night.
    return [loss_group for loss_group in losses if not loss_group.is_rewritten or loss_group.lost >= FEWEST]


def _is_whole_site(losses: list[LossGroup], size: Size) -> bool:
    """However small. A site that is down may still have its home page, from a cache."""
    textless = [loss_group for loss_group in losses if not loss_group.is_rewritten]
    left = size.answered + size.not_due - sum(loss_group.pages for loss_group in textless)
    lost_oddly = sum(loss_group.lost for loss_group in textless if loss_group.kind != "missing")
    return left <= 0 or (left == 1 and lost_oddly >= FEWEST_ON_A_SMALL_SITE)


def to_hold_across_origins(loss_groups: list[LossGroup], answered: int) -> list[LossGroup]:
    """A proxy or a captive portal can do to a list of many small sites what a bad deploy does to one.

    Lists decay, so it takes more than on one origin, unless the pages have turned into one same page.
    """
    losses = [loss_group for loss_group in loss_groups if loss_group.lost and not loss_group.is_rewritten]
    lost = sum(loss_group.lost for loss_group in losses)
    lost_oddly = sum(loss_group.lost for loss_group in losses if loss_group.kind != "missing")
    if 2 * lost > answered or 3 * lost_oddly >= answered:
        return losses
    return [loss_group for loss_group in losses if loss_group.shows_a_placeholder and loss_group.key != own_text.BARE]


def has_lasted(pending: PendingChange, now: float) -> bool:
    return pending.sightings > 1 and is_long_enough(pending.kind, now - pending.since)


def is_long_enough(kind: PendingKind, seconds: float) -> bool:
    return seconds >= max(KINDS[kind].patience - _EARLY, _SHORTEST_HOLD)


def explanation(pending: PendingChange) -> str:
    kind = KINDS[pending.kind]
    if pending.kind == "newcomer":
        return f"it {kind.happened}"
    return f"it is among the pages that {kind.happened}; that is accepted {when_accepted(pending.kind, pending.since)}"


def when_accepted(kind: PendingKind, since: float) -> str:
    until = datetime.fromtimestamp(since + KINDS[kind].patience)
    return f"if it lasts until {until:%Y-%m-%d %H:%M}" if kind == "missing" else f"if it lasts until {until:%Y-%m-%d}"


def list_has_collapsed(dropped: int, left: int) -> bool:
    """Whether a seed file has lost so many URLs that its export may have gone wrong."""
    return dropped > left and (dropped >= FEWEST or not left)
