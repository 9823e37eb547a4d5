"""URLs that could not be fetched, or that the run did not come to."""

from collections.abc import Iterator

from crawld.features.verdict.advice import FIXES, causes, where_credentials_go
from crawld.features.verdict.run_stats import RunStats
from crawld.model.findings import EXAMPLES, HINT, WARNING, Found, finding
from crawld.model.times import counted
from crawld.rules import holds


def given_up(seen: RunStats) -> Iterator[Found]:
    job = seen.job
    if count := seen.store.count_given_up(job.id, job.record.full_run):
        sites = seen.store.given_up_sites(job.id, job.record.full_run, EXAMPLES)
        advice = (
            f"The run gave up {counted(count, 'origin')}, such as {sites[0].origin}: {sites[0].detail}. "
            "Known pages stay, stale. The next run and `crawld retry` try again, after any wait that it asked for."
        )
        yield WARNING, finding("given_up", count, (site.origin for site in sites), advice)


def failures(seen: RunStats) -> Iterator[Found]:
    """Dead links are the site's own business, and so are a few that have never worked."""
    group = seen.groups["failed"]
    is_told = group.count == group.seeds and not group.pages
    may_cut_a_list = seen.job.settings.items or seen.job.settings.json_links
    if group.count and not is_told:
        is_serious = bool(group.pages or may_cut_a_list or seen.is_notable(group.count))
        remedy, fix = FIXES.get(group.reasons.most_common(1)[0][0], ("`crawld retry` asks for them again.", {}))
        kept = f" For {group.pages:,} of them the last good copy stays, stale." if group.pages else ""
        advice = f"{counted(group.count, 'URL')} could not be fetched: {causes(group)}.{kept} {remedy}"
        yield is_serious, finding("failed", group.count, group.urls, advice, dict(fix))


def refusals(seen: RunStats) -> Iterator[Found]:
    refused = seen.groups["refused"]
    is_most = refused.count > seen.job.totals.ok
    if holds.is_much(refused.count, refused.count + seen.job.totals.ok):
        advice = (
            f"The site refused {'most' if is_most else 'many'} URLs: {causes(refused)}. It may want a login, "
            f"another user_agent or a longer delay.{where_credentials_go(seen, refused)}"
        )
        yield is_most, finding("refused", refused.count, refused.urls, advice)


def assets(seen: RunStats) -> Iterator[Found]:
    if (group := seen.groups["assets"]).count:
        [(reason, _)] = group.reasons.most_common(1)
        remedy, fix = FIXES.get(reason, ("`crawld why URL` tells more.", {}))
        kept = f" The earlier copies of {group.pages:,} stay." if group.pages else ""
        advice = f"{counted(group.count, 'embedded file')} could not be fetched ({causes(group)}).{kept} {remedy}"
        yield WARNING, finding("assets", group.count, group.urls, advice, fix)


def dead_sitemaps(seen: RunStats) -> Iterator[Found]:
    if (group := seen.groups["dead_sitemaps"]).count:
        advice = (
            f"{counted(group.count, 'sitemap')} that the site names could not be read ({group.sample[0].detail}), "
            "so pages that nothing links to may be missing."
        )
        yield HINT, finding("sitemap_missing", group.count, group.urls, advice)


def cancelled(seen: RunStats) -> Iterator[Found]:
    run, left = seen.job.run, seen.job.totals.reasons.get("skipped", {}).get("cancelled", 0)
    is_this_run = run is not None and run.ending == "cancelled"
    if is_this_run or left:
        advice = (
            f"{'The' if is_this_run else 'An earlier'} run was cancelled with {counted(left, 'URL')} in its queue. "
            "`crawld retry` queues them again."
        )
        yield WARNING, finding("cancelled", max(left, seen.groups["unreached"].count), [], advice)


def out_of_time(seen: RunStats) -> Iterator[Found]:
    job = seen.job
    if job.run and (job.run.ending == "max_duration" or (job.record.is_behind and not job.run.is_full)):
        left, stale = job.totals.reasons.get("skipped", {}).get("max_duration", 0), job.totals.pages - job.totals.ok
        advice = (
            f"The run reached max_duration with {counted(left, 'URL')} in its queue, and "
            f"{counted(stale, 'page')} unconfirmed. The next full run starts with what has waited longest."
        )
        yield WARNING, finding("max_duration", max(left, stale), [], advice)
