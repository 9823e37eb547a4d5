"""A run's warnings and hints, in the form that users get."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from crawld.model.records import Finding

EXAMPLES = 5
WARNING, HINT = True, False

Found = tuple[bool, Finding]  # with whether it is a warning


def finding(code: str, count: int, examples: Iterable[str], advice: str, fix: dict[str, Any] | None = None) -> Finding:
    """`fix` has the settings that would set it right, each with its whole new value."""
    found = {"code": code, "count": count, "examples": list(islice(examples, EXAMPLES)), "advice": advice}
    return found | {"set": fix} if fix else found


TITLES = {
    "held_back": "Pages are held back",
    "excluded": "The settings have removed pages",
    "redirected": "Pages redirect for the time being",
    "stale": "Copies were not confirmed",
    "expired": "Copies have expired",
    "seed_failed": "A start URL gave no page",
    "failed": "URLs could not be fetched",
    "given_up": "A site does not answer",
    "private_address": "URLs lead to private addresses",
    "refused": "The site refuses requests",
    "max_duration": "The run ran out of time",
    "cancelled": "A run was cancelled",
    "trap": "URLs look like an endless trap",
    "sitemap_cut": "A sitemap was read only in part",
    "seed_file": "The list of URLs has a problem",
    "false_lastmod": "The sitemap's dates are untrue",
    "poll_failed": "A poll fails",
    "noindex": "Pages ask not to be indexed",
    "robots": "robots.txt forbids pages",
    "credentials_unused": "No site gets the credentials",
    "nofollow": "A start page's links were not followed",
    "login_wall": "Pages need a login",
    "login_refused": "The password was refused",
    "login_failed": "The login form cannot be used",
    "needs_javascript": "Pages need JavaScript",
    "render_failed": "Pages could not be rendered",
    "render_denied": "Scripts were kept from a request",
    "still_loading": "Pages were still loading",
    "scroll_limit": "Pages scroll on without end",
    "assets": "Embedded files are missing",
    "soft_404": "Pages say that they are not found",
    "unreadable_document": "Documents cannot be read",
    "selector": "A selector finds nothing",
    "items_missing": "Pages have lost their items",
    "too_slow": "A pattern or selector is too slow",
    "output_behind": "An output is behind",
    "processor_failed": "The processor fails on pages",
    "sync_refused": "The search engine refuses pages",
    "alert_rule": "An alert's rule cannot tell",
    "notice_failed": "A message was not delivered",
    "site_back": "The site is back",
    "sitemap_missing": "A sitemap is missing",
    "true_lastmod": "The sitemap could save requests",
    "false_validators": "The server hides changes",
    "feeds": "The site has a feed",
    "wasted_requests": "Requests could be saved",
    "unmatched_pattern": "A pattern matches no URL",
    "known_software": "Settings for this wiki",
    "restless_part": "A part changes on every visit",
    "threads": "More threads would help",
    "may_need_javascript": "Pages may need JavaScript",
    "render_incomplete": "Scripts did without something",
}


def title_of(code: str) -> str:
    return TITLES.get(code) or code.replace("_", " ").capitalize()
