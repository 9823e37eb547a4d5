"""A job's scope: what its seeds open, kept in the store because there may be millions."""

from collections.abc import Iterable

from crawld.engine.job import ActiveJob
from crawld.engine.ledger import Ledger
from crawld.model.records import SEED_GIVEN, Url
from crawld.rules import scope, urls
from crawld.store.reader import Reader


def covers_host(store: Reader, job: ActiveJob, url: str) -> bool:
    if job.settings.scope == "any":
        return True
    origin = urls.origin(url)
    if origin not in job.scope_cache:
        name = scope.root_key(job.settings.scope, urls.split_origin(origin)[1])
        job.scope_cache[origin] = store.has_root(job.id, name)
    return job.scope_cache[origin]


def covers(store: Reader, job: ActiveJob, url: str) -> bool:
    if job.settings.scope != "prefix":
        return covers_host(store, job, url)
    return store.has_root(job.id, scope.root_key("prefix", urls.hostname(url)), list(scope.folders(url)))


def widen(ledger: Ledger, seeds: Iterable[Url]) -> None:
    """Opens the scope to these seeds, and lets credentials go to the origins of those that were given."""
    job, mode = ledger.job, ledger.job.settings.scope
    roots = set()
    opened = set()
    for row in seeds:
        if row.site in opened:
            continue
        site = ledger.site(row.url)
        if mode == "prefix" or (mode != "any" and not site.seeded):
            roots.add((scope.root_key(mode, site.hostname), scope.root_prefix(mode, row.url)))
        if row.seed & SEED_GIVEN and not site.seeded:
            site.seeded = ledger.has_new_seeds = True
            ledger.seeded.add(site.id)
        if site.seeded and mode != "prefix":
            opened.add(site.id)
    if roots and ledger.store.add_roots(job.id, roots):
        ledger.has_new_seeds = True
        job.forget()
        # Links to these hosts were dropped without a trace, so the stored pages must be gone through.
        if job.totals.pages and job.settings.max_depth != 0:
            job.record.widened = True
