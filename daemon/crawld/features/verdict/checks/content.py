"""Pages that have come, and whose content may be missing or wrong."""

from collections.abc import Iterator

from crawld.features.verdict.advice import FIXES
from crawld.features.verdict.run_stats import MANY, RunStats
from crawld.model import limits
from crawld.model.findings import HINT, WARNING, Found, finding
from crawld.model.reasons import Reason
from crawld.model.times import counted


def soft_404(seen: RunStats) -> Iterator[Found]:
    """They are dead links, unless they are so many that the guess may be wrong."""
    group = seen.groups["soft_404"]
    if group.count:
        is_serious = group.count >= MANY and group.count > seen.job.totals.ok
        remedy, fix = FIXES["soft_404"]
        advice = f'{counted(group.count, "URL")} gave what looks like a "not found" page, with a good status. {remedy}'
        yield is_serious, finding("soft_404", group.count, group.urls, advice, dict(fix) if is_serious else None)


def unreadable_documents(seen: RunStats) -> Iterator[Found]:
    group = seen.groups["unreadable"]
    if group.count:
        is_serious = bool(group.seeds) or seen.is_notable(group.count)
        advice = f"The text of {counted(group.count, 'document')} cannot be read. `crawld why URL` tells why."
        yield is_serious, finding("unreadable_document", group.count, group.urls, advice)


def needs_javascript(seen: RunStats) -> Iterator[Found]:
    if (group := seen.groups["needs_scripts"]).count:
        advice = (
            f"JavaScript is needed for the text and the links of {counted(group.count, 'page')}. "
            'To run it, set render = "auto", or crawl with --render.'
        )
        yield WARNING, finding("needs_javascript", group.count, group.urls, advice, {"render": "auto"})
    elif (group := seen.groups["may_need_scripts"]).count and not seen.job.settings.renders:
        advice = (
            f"At least {counted(group.count, 'page')} may leave some text or links to JavaScript. "
            'With render = "auto", crawld tries a few in a browser, and renders those kinds that gain by it.'
        )
        yield HINT, finding("may_need_javascript", group.count, group.urls, advice, {"render": "auto"})


def traps(seen: RunStats) -> Iterator[Found]:
    if (group := seen.by_reason[Reason.TRAP]).count:
        advice = (
            f"The run set {counted(group.count, 'URL')} aside as part of a trap. If real pages are among them, "
            "raise trap_budget. If not, exclude them."
        )
        yield WARNING, finding("trap", group.count, group.urls, advice)


def slow_rules(seen: RunStats) -> Iterator[Found]:
    if (group := seen.by_reason[Reason.TOO_SLOW]).count:
        detail = group.sample[0].detail or ""
        advice = (
            f"{counted(group.count, 'URL')} failed because {detail}. Make it simpler: look for a `.*` at the "
            "start of a pattern, or for a repeat within a repeat."
        )
        yield WARNING, finding("too_slow", group.count, group.urls, advice) | {"setting": group.sample[0].subject}


def cut_sitemaps(seen: RunStats) -> Iterator[Found]:
    if (group := seen.groups["cut_short"]).count:
        advice = (
            f"{counted(group.count, 'sitemap')} could not be read whole. `crawld why URL` tells why. "
            "Fix that, or give the other URLs as seeds."
        )
        yield WARNING, finding("sitemap_cut", group.count, group.urls, advice)


def renderings(seen: RunStats) -> Iterator[Found]:
    if (group := seen.groups["unrendered"]).count:
        first = group.sample[0]
        kept = f" For {group.pages:,} of them the last good copy stays, stale." if group.pages else ""
        when_unsettled = (
            "Every rendered page must match render_wait, so list a selector for each kind of page, between commas."
            if seen.job.settings.render_wait
            else "If a page is never still, name its content as render_wait."
        )
        remedy = {
            Reason.RENDER_FAILED: "If the pages can do without that request, exclude it.",
            Reason.DATA_MISSING: "If that request fails in the next run too, the page is stored without it.",
            Reason.UNSETTLED: when_unsettled,
        }.get(Reason(first.reason or ""), "`crawld retry` tries again.")
        advice = f"{counted(group.count, 'page')} could not be rendered. Of the first: {first.detail}.{kept} {remedy}"
        yield WARNING, finding("render_failed", group.count, group.urls, advice)
    if (group := seen.groups["subresource_denied"]).count:
        advice = (
            f"robots.txt or private_addresses kept the scripts of {counted(group.count, 'page')} from a request, "
            "so content may be missing. `crawld why URL` names it. Allow it, or exclude it if it is not needed."
        )
        yield WARNING, finding("render_denied", group.count, group.urls, advice)
    if (group := seen.groups["still_loading"]).count:
        advice = (
            f'{counted(group.count, "page")} still said "loading" after rendering, so content may be missing. '
            "`crawld why URL` tells what it was refused. If it is only slow, name its content as render_wait."
        )
        yield WARNING, finding("still_loading", group.count, group.urls, advice)
    if (group := seen.groups["scrolls_on"]).count:
        advice = (
            f"The first {limits.SCREENS_SCROLLED} screens or clicks of {counted(group.count, 'page')} were kept, "
            "and more may load. Seed the site's sitemap or its data for the rest."
        )
        yield WARNING, finding("scroll_limit", group.count, group.urls, advice)


def incomplete_renderings(seen: RunStats) -> Iterator[Found]:
    if (group := seen.groups["subresource_missing"]).count:
        advice = (
            f"The scripts of {counted(group.count, 'page')} did not get all that they asked for. `crawld why URL` "
            "names it. It is often a tracker, and exclude saves the request."
        )
        yield HINT, finding("render_incomplete", group.count, group.urls, advice)
