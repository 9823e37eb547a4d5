"""What the site keeps crawld from."""

from collections.abc import Iterator

from crawld.features.verdict.advice import FIXES, where_credentials_go
from crawld.features.verdict.run_stats import MANY, SHARE, RunStats
from crawld.model.findings import WARNING, Found, finding
from crawld.model.reasons import Reason
from crawld.model.times import counted
from crawld.rules import urls


def login(seen: RunStats) -> Iterator[Found]:
    record, group = seen.job.record, seen.by_reason[Reason.LOGIN_FAILED]
    if group.count and seen.job.settings.login:
        remedy = (
            "So that the account is not locked, the password is not sent again until you change it or the job's "
            "settings, or run `crawld retry`."
            if record.login_refused
            else "The next run and `crawld retry` try again."
        )
        advice = (
            f"The login {'was refused' if record.login_refused else 'failed'}: {group.sample[0].detail}. "
            f"{counted(group.count, 'URL')} could not be fetched, and known pages stay, stale. {remedy}"
        )
        code = "login_refused" if record.login_refused else "login_failed"
        yield WARNING, finding(code, group.count, [urls.without_password(seen.job.settings.login.url)], advice)


def unused_credentials(seen: RunStats) -> Iterator[Found]:
    if seen.job.has_credentials and not seen.job.credential_origins:
        advice = (
            "The job has auth, headers or cookies, and no origin that may get them, so they were not sent. "
            'Name the site as credential_origins, such as ["https://example.com"].'
        )
        yield WARNING, finding("credentials_unused", 1, [], advice)


def login_walls(seen: RunStats) -> Iterator[Found]:
    """Most public sites have a link or two for members."""
    group, has_credentials = seen.by_reason[Reason.LOGIN_WALL], seen.job.has_credentials
    is_serious = bool(has_credentials or group.pages or group.seeds or seen.is_notable(group.count))
    if group.count:
        remedy = (
            "They stayed closed after a new login, so they may not be for this user. If so, exclude them."
            if seen.job.settings.login
            else "The session may have ended: log in again, renew the job's cookies, auth or headers, and run "
            "`crawld retry`."
            if has_credentials
            else "To get in, give the job a login, cookies, auth or headers. To stay out, exclude them."
        )
        yield (
            is_serious,
            finding(
                "login_wall",
                group.count,
                group.urls,
                f"{counted(group.count, 'URL')} met a login wall. {remedy}{where_credentials_go(seen, group)}",
            ),
        )


def noindex(seen: RunStats) -> Iterator[Found]:
    count, examples = seen.wanted_noindex_pages
    if count:
        remedy, fix = FIXES["noindex"]
        advice = f"{counted(count, 'page')} {'is' if count == 1 else 'are'} marked noindex, and so left out. {remedy}"
        yield WARNING, finding("noindex", count, examples, advice, dict(fix))


def forbidden(seen: RunStats) -> Iterator[Found]:
    """Most sites forbid some URLs, such as those of their search."""
    (count, examples), ok = seen.without_views("forbidden"), seen.job.totals.ok
    if count >= MANY and count > ok:
        is_serious = count >= (SHARE - 1) * ok
        advice = (
            f"robots.txt forbids {counted(count, 'URL')}, beside {counted(ok, 'page')} that it allows. "
            "If the site is yours, set robots = false."
        )
        yield is_serious, finding("robots", count, examples, advice, {"robots": False})
