"""The sentences that several checks share."""

from typing import Any

from crawld.features.verdict.run_stats import Group, RunStats
from crawld.rules import urls

# For the reason that URLs gave no page: what to do, and the settings that do it.
FIXES: dict[str, tuple[str, dict[str, Any]]] = {
    "noindex": ("If the site is yours, set robots_meta = false.", {"robots_meta": False}),
    "robots": ("If the site is yours, set robots = false.", {"robots": False}),
    "too_large": ("Raise max_bytes.", {"max_bytes": "none"}),
    "content_type": ("See content_types and skip_types.", {}),
    "private_address": ("If that is meant, allow it with private_addresses.", {}),
    "soft_404": ("If they are real pages, set soft_404 = false.", {"soft_404": False}),
    "excluded": ("See exclude.", {}),
}


def causes(group: Group) -> str:
    commonest = group.reasons.most_common(3 if len(group.reasons) > 4 else 4)
    others = group.count - sum(count for _, count in commonest)
    return ", ".join(f"{count:,} {reason}" for reason, count in commonest) + f", {others:,} otherwise" * bool(others)


def where_credentials_go(seen: RunStats, group: Group) -> str:
    left_out = {urls.origin(url) for url in group.urls} - seen.job.credential_origins
    if not (seen.job.has_credentials and left_out):
        return ""
    return f" {min(left_out)} is not among the job's credential_origins, so it got no credentials."
