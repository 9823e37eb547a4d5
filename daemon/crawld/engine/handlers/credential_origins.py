"""Settles who gets a job's credentials, where `credential_origins` does not say it.

Only the owner of the credentials has a say: through the config, `crawld crawl`, or `crawld set` as the daemon's user.
"""

from collections.abc import Collection

from crawld.engine.jobs.job import origins_of
from crawld.engine.jobs.plans import Plan
from crawld.engine.record.job_writer import JobWriter
from crawld.settings.schema import JobSettings

_CREDENTIALS = frozenset({"auth", "headers", "cookies", "login"})


def follow_plan(writer: JobWriter, plan: Plan, before: JobSettings) -> None:
    record, settings = writer.job.record, plan.settings
    is_unsettled = record.credential_origins is None  # the job is new, or was stored in an older format
    if settings.has_credentials and settings.seeds and (plan.is_declared or (is_unsettled and record.full_run)):
        record.credential_origins = sorted(origins_of(settings.seeds))
    elif settings.has_credentials and (is_unsettled or (plan.is_declared and not before.has_credentials)):
        record.credential_origins = _only_origin(writer)
    elif is_unsettled or not settings.has_credentials or (plan.is_declared and before.seeds):
        record.credential_origins = []


def follow_owner(writer: JobWriter, keys: Collection[str], urls: Collection[str] = ()) -> None:
    """The owner has given these settings, and perhaps URLs to start from."""
    record, settings = writer.job.record, writer.job.settings
    if not settings.has_credentials:
        return
    are_given_now = not _CREDENTIALS.isdisjoint(keys)
    known = set() if "seeds" in keys else set(record.credential_origins or ())
    if "seeds" in keys or (are_given_now and not (known or urls)):
        known = origins_of(settings.seeds)
    if are_given_now or not (known or settings.seed_file):
        known |= origins_of(urls)
    record.credential_origins = sorted(known) or (_only_origin(writer) if are_given_now else [])


def _only_origin(writer: JobWriter) -> list[str]:
    origins = writer.tx.seeded_origins(writer.job.id, 2)
    return origins if len(origins) == 1 else []
