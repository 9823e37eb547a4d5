"""Which warnings are news to a recipient. Each is told once, again when it gets worse, and once when it is over."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from crawld.model.records import Finding

_APART_BY = ("kind", "output", "rule", "setting", "selector")
_OF_ONE_RUN = ("excluded", "expired", "false_lastmod")  # they tell of an event, which has no end
_OF_FULL_RUNS = ("poll_failed", "max_duration")


class News(NamedTuple):
    warnings: list[Finding]
    over: list[str]  # their keys
    told: dict[str, int]  # by key, the highest counts that the recipient then knows


def _key(warning: Finding) -> str:
    return " ".join([warning["code"], *(str(warning[name]) for name in _APART_BY if name in warning)])


def _gravity(warning: Finding) -> int:
    """An output that fails falls further behind with each run, which is no worse."""
    return 1 if warning["code"] == "output_behind" else int(warning["count"])


def news_for(told: Mapping[str, int], summary: Mapping[str, Any]) -> News:
    # That one channel is failing is no news for the others.
    standing = {_key(each): each for each in summary["warnings"] if each["code"] != "notice_failed"}
    fresh = [each for key, each in standing.items() if key not in told or _gravity(each) > told[key]]

    def is_untested(code: str) -> bool:
        return summary["state"] == "cancelled" or (summary["kind"] != "full" and code in _OF_FULL_RUNS)

    kept = {key: count for key, count in told.items() if key in standing or is_untested(key.partition(" ")[0])}
    lasting = {_key(each): _gravity(each) for each in fresh if each["code"] not in _OF_ONE_RUN}
    return News(fresh, [key for key in told if key not in kept], kept | lasting)
