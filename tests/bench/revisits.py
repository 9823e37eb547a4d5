"""The adaptive revisit rule over 90 simulated nights, against asking for every page every night."""

import random
from collections import Counter

from crawld.model.records import Url
from crawld.rules import revisit
from crawld.settings.schema import JobSettings

DAY = 86400
NIGHTS = 90
CHANCE_A_DAY = {"daily": 1, "weekly": 1 / 7, "monthly": 1 / 30, "yearly": 1 / 365, "never": 0}


def _life_of_page(chance, dice):
    bounds = JobSettings().revisit_bounds
    page = Url(1, 1, "", 0, 1, "ok", version=1, fetched_at=0, revisit_after=revisit.next_interval(None, True, bounds))
    counts, outdated_since = Counter(nights=NIGHTS), None
    for night in range(1, NIGHTS + 1):
        if dice.random() < chance and outdated_since is None:
            outdated_since = night
        if revisit.is_due(page, night * DAY, bounds):
            page.fetched_at = night * DAY
            page.revisit_after = revisit.next_interval(page.revisit_after, outdated_since is not None, bounds)
            counts["requests"] += 1
            if outdated_since is not None:
                counts.update(noticed=1, nights_late=night - outdated_since)
            outdated_since = None
        counts["fresh"] += outdated_since is None
    return counts


def simulate(pages_of_each=2000):
    dice = random.Random(1)
    sums = {
        name: sum((_life_of_page(chance, dice) for _ in range(pages_of_each)), Counter())
        for name, chance in CHANCE_A_DAY.items()
    }
    sums["all"] = sum(sums.values(), Counter())
    return {
        name: {
            "requests": counts["requests"] / counts["nights"],
            "fresh": counts["fresh"] / counts["nights"],
            "late": counts["nights_late"] / max(counts["noticed"], 1),
        }
        for name, counts in sums.items()
    }


if __name__ == "__main__":
    for name, row in simulate().items():
        print(f"| {name} | {1 - row['requests']:.0%} | {row['fresh']:.1%} | {row['late']:.1f} |")
