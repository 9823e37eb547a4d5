"""The `alerts` setting: rules for what is worth a message."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crawld.exceptions import did_you_mean
from crawld.settings import values as v

CONDITIONS = ("added", "removed", "below", "above", "drops_by", "rises_by", "changes")
OF_NUMBERS = ("below", "above", "drops_by", "rises_by")


class Amount(NamedTuple):
    number: float
    is_a_percentage: bool = False


@dataclass(frozen=True)
class AlertRule:
    name: str
    condition: str
    pattern: str | None = None  # of `added` or `removed`. With none, any page or item will do
    amount: Amount = Amount(0)  # noqa: RUF009 (it is a tuple)
    match: str | None = None
    items: str | None = None
    field_name: str | None = None
    notify: tuple[v.Secret, ...] = field(default=(), repr=False)

    @property
    def reads_text(self) -> bool:
        return not (self.items or self.field_name) and (self.pattern is not None or self.condition == "changes")


def _name(value: Any) -> str:
    if len(v.text(value)) > 80 or re.search(r"[#\x00-\x1f\x7f-\x9f\u2028\u2029]", value):
        raise ValueError("expected up to 80 characters on one line, without '#'")
    return str(value).strip()


def _amount(value: Any) -> Amount:
    found = re.fullmatch(r"\s*(-?[0-9]+(?:\.[0-9]+)?)\s*([%％]?)\s*", value) if isinstance(value, str) else None
    if found:
        return Amount(float(found[1]), bool(found[2]))
    if type(value) not in (int, float) or not math.isfinite(value):
        raise ValueError(f'expected a number such as 1250.5, or for a drop or a rise also "10%", not {value!r}')
    return Amount(float(value))


def _limit(value: Any) -> Amount:
    return Amount(_amount(value).number)


def _step(value: Any) -> Amount:
    if (amount := _amount(value)).number <= 0:
        raise ValueError("expected more than 0")
    return amount


def _true(value: Any) -> None:
    if value is not True:
        raise ValueError(f"expected true, not {value!r}")


KEYS: dict[str, v.Parser[Any]] = {
    "name": _name,
    "match": v.pattern,
    "items": v.text,
    "field": v.text,
    "notify": v.several(v.secret),
    **dict.fromkeys(("added", "removed"), lambda value: None if value is True else v.pattern(value)),
    **dict.fromkeys(("below", "above"), _limit),
    **dict.fromkeys(("drops_by", "rises_by"), _step),
    "changes": _true,
}


def _rule(value: Any) -> AlertRule:
    given = v.table(KEYS, required=("name",))(value)
    name, conditions = given["name"], [key for key in CONDITIONS if key in given]
    if len(conditions) != 1:
        raise ValueError(f"{name}: a rule has exactly one of {', '.join(CONDITIONS)}")
    [condition] = conditions
    if condition in OF_NUMBERS and "field" not in given:
        raise ValueError(f"{name}: {condition} needs the field that has the number")
    pattern, amount = (None, given[condition]) if condition in OF_NUMBERS else (given[condition], Amount(0))
    match, items, field_name = map(given.get, ("match", "items", "field"))
    return AlertRule(name, condition, pattern, amount, match, items, field_name, given.get("notify", ()))


def rules(value: Any) -> tuple[AlertRule, ...]:
    found = v.several(_rule)(value)
    if len({rule.name for rule in found}) < len(found):
        raise ValueError("two rules have the same name")
    return found


def require_fit(rule: AlertRule, extract: Mapping[str, Any], items: Mapping[str, Any], *, keep_bodies: bool) -> None:
    """Holds it against the job's other settings. Raises ValueError."""
    if rule.items and rule.items not in items:
        raise ValueError(f"{rule.name}: the job has no items named {rule.items!r}{did_you_mean(rule.items, items)}")
    known, where = (items[rule.items]["fields"], f"items.{rule.items}") if rule.items else (extract, "extract")
    if rule.field_name and rule.field_name not in known:
        raise ValueError(f"{rule.name}: {where} has no field {rule.field_name!r}{did_you_mean(rule.field_name, known)}")
    if rule.items and rule.condition not in ("added", "removed") and "key" not in items[rule.items]:
        raise ValueError(
            f"{rule.name}: to see an item change, {where} needs a key, the field that tells one from another"
        )
    if rule.reads_text and not keep_bodies:
        raise ValueError(f"{rule.name}: a rule on a page's text needs keep_bodies")
