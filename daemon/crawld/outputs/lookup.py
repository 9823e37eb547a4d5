"""Finds the jobs and URLs that a user names."""

from crawld.exceptions import NotFoundError, UsageError, no_such_job
from crawld.model.reasons import Reason
from crawld.model.records import Job, Response, Url
from crawld.rules import redirects, urls
from crawld.settings.schema import JobSettings, parse_stored
from crawld.store.reader import Reader

_CREDENTIALS = ("auth", "headers", "cookies", "login", "seeds")


def jobs(store: Reader, name: str | None, *, deleted_too: bool = False) -> list[Job]:
    """That job, or with no name all."""
    if name is not None and (named := store.job_named(name)) and (deleted_too or not named.deleted):
        return [named]
    known = store.jobs(deleted_too=deleted_too)
    if name is not None:
        raise no_such_job(name, [job.name for job in known])
    return known


def one_job(store: Reader, name: str | None) -> Job:
    chosen = jobs(store, name)
    if not chosen:
        raise NotFoundError("the state holds no job")
    if len(chosen) > 1:
        raise UsageError(f"there are several jobs; name one with --job: {', '.join(job.name for job in chosen)}")
    return chosen[0]


def settings_of(job: Job) -> JobSettings:
    return parse_stored(job.settings)[0]


def is_private(job: Job) -> bool:
    """Whether its pages may be for members only, so that its files are for their owner only."""
    return parse_stored({key: job.settings[key] for key in _CREDENTIALS if key in job.settings})[0].has_credentials


def are_private(store: Reader, name: str | None) -> bool:
    return any(map(is_private, jobs(store, name)))


def stored_form(text: str, *, keeps_route: bool = False, has_credentials: bool = False) -> str:
    try:
        return urls.from_user(text, keeps_route=keeps_route, has_credentials=has_credentials)
    except ValueError as error:
        raise UsageError(f"{urls.without_password(text)!r} is {error}") from None


def row_of(store: Reader, job: Job, url: str) -> Url | None:
    return store.find_one(job.id, url, urls.hostname(url))


def row_as_typed(store: Reader, job: Job, text: str) -> Url | None:
    """Also if it was typed without its https://, or with parameters that links lose."""
    url = stored_form(text, keeps_route=settings_of(job).renders)
    spellings = [url] if "://" in text else [url, "https" + url.removeprefix("http")]
    spellings += [urls.drop_params(spelling, settings_of(job).drop_params) for spelling in spellings]
    return next((row for spelling in spellings if (row := row_of(store, job, spelling))), None)


def known_url(store: Reader, job_name: str | None, text: str) -> tuple[Job, Url]:
    """Of several jobs that know the URL, the one with the latest copy."""
    found = [(job, row) for job in jobs(store, job_name) if (row := row_as_typed(store, job, text))]
    if not found:
        url = stored_form(text)
        near = url.removesuffix("/") if url.endswith("/") else f"{url}/"
        is_known = any(row_of(store, job, near) for job in jobs(store, job_name))
        hint = f"did you mean {near} ?" if is_known else "`crawld why URL` may tell why"
        raise NotFoundError(f"{url} is not in the store; {hint}")
    return max(found, key=lambda pair: (pair[1].version is not None, pair[1].fetched_at or 0))


def end_of_redirects(store: Reader, row: Url) -> Url:
    *_, end = redirects.chain(row, store.url)
    return end


def chain_of(store: Reader, row: Url) -> list[dict[str, str | int | None]]:
    """Each hop of its redirects, from itself to their end. Empty if it does not redirect."""
    hops = [row]
    while hops[-1].outcome == "redirect" and hops[-1] not in hops[:-1] and (target := store.url(hops[-1].target)):
        hops.append(target)
    return [{"url": hop.url, "status": hop.status} for hop in hops] if len(hops) > 1 else []


def is_stale(job: Job, row: Url) -> bool:
    """Whether it has a copy that the latest run has not confirmed."""
    is_confirmed = row.outcome == "ok" and row.run >= job.full_run and row.reason != Reason.UNCONFIRMED
    return row.version is not None and not is_confirmed


def reason_of(row: Url, copy: Response | None) -> tuple[str | None, str | None]:
    """Why the last attempt gave no page, or else why the page gives no text. With the detail."""
    if row.pending == "unlisted":  # its own reason is only the rule that would now keep it out
        return Reason.HELD_BACK, "it has left the seed file, which lost most of its URLs"
    if row.outcome == "ok" and copy and copy.problem:
        reason, _, detail = copy.problem.partition(": ")
        return reason, detail
    return row.reason, row.detail
