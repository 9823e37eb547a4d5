"""Which losses are held back, and for how long.

A site that loses a few pages has been edited. One that loses many at once is more likely having a bad
night, so its good copies stay until the loss has lasted.
"""

from datetime import datetime
from typing import NamedTuple

from crawld.model.records import Doubt, DoubtKind

_DAY = 86400.0
_EARLY = 3600.0  # a nightly run does not reach a page at the same second each night

FEWEST = 5  # pages in a mass loss
FEWEST_ON_A_SMALL_SITE = 3
_MOST_STAND_INS = 20  # a crowd that is a smaller share of its site is twins, or a section that was merged


class Kind(NamedTuple):
    patience: float  # how long it must last, beside being seen twice
    happened: str  # follows "11 pages"


KINDS: dict[DoubtKind, Kind] = {
    # The server says outright that the page is not there, so a second run is proof enough.
    "missing": Kind(0, "vanished at once"),
    # The owner may mean it, and then should not wait long. Three days outlast a mistake that is deployed on a Friday.
    "forbidden": Kind(3 * _DAY, "became forbidden by robots.txt at once"),
    "noindex": Kind(3 * _DAY, "turned noindex at once"),
    "unscoped": Kind(3 * _DAY, "left the scope, because a seed no longer redirects to their site"),
    # Nothing says that anyone meant these, and a repair can take until after the holidays.
    "unwanted": Kind(7 * _DAY, "turned at once into a type that the job leaves out"),
    "redirected": Kind(7 * _DAY, "began to redirect to one place, or to none that has a page"),
    "replaced": Kind(7 * _DAY, "turned into one and the same page"),
    "blank": Kind(7 * _DAY, "turned blank"),
    "unlisted": Kind(7 * _DAY, "left the crawl, because the seed file lost most of its URLs"),
    "newcomer": Kind(7 * _DAY, "appeared along with pages that are held back"),
}
ALWAYS_HELD: frozenset[DoubtKind] = frozenset({"blank", "unlisted"})


class Crowd(NamedTuple):
    """Doubts of one kind and likeness."""

    kind: DoubtKind
    likeness: int
    pages: int
    different_before: int
    different_numbers: int

    def lost(self, answered: int) -> int:
        """How many of its pages would be lost. A page that moves, or is rewritten, by itself is not."""
        if self.kind not in ("replaced", "redirected"):
            return self.pages
        keep_their_own = 2 * self.different_numbers > self.pages
        is_small = self.different_before < max(FEWEST_ON_A_SMALL_SITE, answered / _MOST_STAND_INS)
        return 0 if keep_their_own or is_small else self.different_before


def to_hold(crowds: list[Crowd], answered: int) -> list[Crowd]:
    """Those that make up a mass loss, among that many pages which the run has heard of."""
    losses = [crowd for crowd in crowds if crowd.lost(answered)]
    lost = sum(crowd.lost(answered) for crowd in losses)
    # Sites delete whole sections on purpose far more often than they do any of the rest.
    lost_oddly = sum(crowd.lost(answered) for crowd in losses if crowd.kind != "missing")

    is_most = lost >= FEWEST and 2 * lost > answered
    is_much = lost_oddly >= FEWEST and 3 * lost_oddly >= answered
    is_all_but_one = lost_oddly >= FEWEST_ON_A_SMALL_SITE and lost >= answered - 1
    return losses if is_most or is_much or is_all_but_one else []


def has_lasted(doubt: Doubt, now: float) -> bool:
    return doubt.sightings > 1 and now - doubt.since >= KINDS[doubt.kind].patience - _EARLY


def explanation(doubt: Doubt) -> str:
    kind = KINDS[doubt.kind]
    if doubt.kind == "newcomer":
        return f"it {kind.happened}"
    return f"it is among the pages that {kind.happened}; that is believed {when_believed(doubt.kind, doubt.since)}"


def when_believed(kind: DoubtKind, since: float) -> str:
    if patience := KINDS[kind].patience:
        return f"if it lasts until {datetime.fromtimestamp(since + patience):%Y-%m-%d}"
    return "if the next run agrees"


def list_has_collapsed(dropped: int, left: int) -> bool:
    """Whether a seed file has lost so many URLs that its export may have gone wrong."""
    return dropped > left and (dropped >= FEWEST or not left)
