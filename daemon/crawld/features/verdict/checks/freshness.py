"""How truly sites tell of their changes, and how the job could be fresher for fewer requests."""

from collections.abc import Iterable, Iterator
from itertools import chain

from crawld.features.revisits import trust
from crawld.features.verdict.run_stats import RunStats
from crawld.model.findings import HINT, WARNING, Found, finding
from crawld.model.records import Trust, TrustSubject
from crawld.model.times import counted

_WORTH_SAVING = 5  # one request in so many


def _trusts(seen: RunStats, subject: TrustSubject) -> list[Trust]:
    """Of the origins that a full run has just judged."""
    run = seen.job.run
    known = seen.store.trusts(seen.job.id, subject).values() if run and run.is_full else ()
    return [each for each in known if run and each.judged_run == run.number]


def _found(code: str, is_warning: bool, trusts: Iterable[Trust], advice: str) -> Found:
    trusts = list(trusts)
    examples = chain.from_iterable(each.examples for each in trusts)
    return is_warning, finding(code, sum(each.pages for each in trusts), examples, advice)


def false_dates(seen: RunStats) -> Iterator[Found]:
    lost = [each for each in _trusts(seen, "lastmod") if each.is_lost and seen.job.settings.revisit == "sitemap"]
    until = f"until its dates have been true for {trust.NIGHTS} runs"
    if caught := [each for each in lost if each.caught_run == each.judged_run]:
        advice = (
            f"{counted(sum(each.pages for each in caught), 'page')} changed without a new date in the sitemap. "
            f"So all of the site's pages are asked for, in this run and {until}. "
            "If only a sidebar or the like has changed, set ignore or watch."
        )
        yield _found("false_lastmod", WARNING, caught, advice)
    elif lost:
        advice = (
            f"Run {max(each.caught_run for each in lost)} found the sitemap untrue, so all pages are asked for {until}."
        )
        yield _found("false_lastmod", HINT, lost, advice)


def true_dates(seen: RunStats) -> Iterator[Found]:
    earned = [each for each in _trusts(seen, "lastmod") if trust.is_earned(each) and seen.job.settings.revisit == "all"]
    spare, pages = sum(each.spare for each in earned), seen.job.totals.ok
    if spare and _WORTH_SAVING * spare >= pages:
        advice = (
            f"For {min(each.nights for each in earned)} runs, the sitemap's dates have told of every change. "
            f'With revisit = "sitemap", this run would have left out {spare:,} of its {counted(pages, "page")}.'
        )
        origins = (site.origin for site in seen.store.sites([each.site for each in earned][:5]))
        yield HINT, finding("true_lastmod", spare, origins, advice, {"revisit": "sitemap"})


def false_validators(seen: RunStats) -> Iterator[Found]:
    if lost := [each for each in _trusts(seen, "validators") if each.is_lost]:
        advice = (
            "Pages have changed while their ETag or Last-Modified stayed. So all of the site's pages are asked for "
            f"whole, until those have been true for {trust.NIGHTS} runs. That costs bytes, and nothing is missed."
        )
        yield _found("false_validators", HINT, lost, advice)


def polls(seen: RunStats) -> Iterator[Found]:
    stored = seen.store.polls(seen.job.id) if seen.job.polled else {}
    failing = {url: poll.problem for url, key in seen.job.polled.items() if (poll := stored.get(key)) and poll.problem}
    if failing and seen.job.run and seen.job.run.is_full:
        advice = f"The last poll gave nothing, so news waits for a full run: {next(iter(failing.values()))}."
        yield WARNING, finding("poll_failed", len(failing), failing, advice)


def feeds(seen: RunStats) -> Iterator[Found]:
    settings, announced = seen.job.settings, seen.job.record.feeds
    if announced and not settings.poll and settings.max_depth != 0:
        advice = (
            f"The site announces {counted(len(announced), 'feed')}. With one as poll, `crawld serve` "
            "fetches new and updated pages within minutes, for one request each time."
        )
        yield (
            HINT,
            finding("feeds", len(announced), announced, advice, {"poll": announced} if settings.schedule else None),
        )
