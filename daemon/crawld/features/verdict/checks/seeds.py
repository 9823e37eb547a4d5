"""Seeds, and the files that they come from."""

import os
from collections.abc import Iterator

from crawld.features.verdict.advice import FIXES, causes, where_credentials_go
from crawld.features.verdict.run_stats import RunStats
from crawld.model.findings import EXAMPLES, HINT, WARNING, Found, finding
from crawld.model.records import SEED_FILED
from crawld.model.times import counted


def seed_file(seen: RunStats) -> Iterator[Found]:
    store, job = seen.store, seen.job
    if problem := job.record.seed_file_problem:
        advice = f"The run went by the seeds that it knew, because it {problem}. Fix the file or seed_file."
        yield WARNING, finding("seed_file", 1, [str(seen.job.settings.seed_file)], advice)
        return
    has_read_bad_lines = job.run is not None and "bad_lines" in store.run_counts(job.id, job.run.number)
    for source in store.sources(job.id):
        is_own = source.seed == SEED_FILED
        lines = store.bad_lines(source.id, EXAMPLES if source.bad else 0)
        if is_own and source.done and not store.has_seeds_in(source.id):
            advice = f"The seed file {source.path} holds no URL. See whether what writes it has failed."
            yield WARNING, finding("seed_file", 1, lines or [source.path], advice)
        elif not (source.done or source.remote or os.path.exists(source.path)):
            advice = (
                f"{source.path} was read only up to line {source.line:,}, since the job's leader does "
                "not have it. Run `crawld add --seeds` with it on a machine that has."
            )
            yield WARNING, finding("seed_file", 1, [source.path], advice)
        elif source.remote and not source.done and source.run >= job.record.full_run:
            advice = f"{source.path} broke off after line {source.line:,}, so the rest is missing. Send it again."
            yield WARNING, finding("seed_file", 1, [source.path], advice)
        elif source.bad and (is_own or has_read_bad_lines):
            advice = (
                f"{source.path} has {counted(source.bad, 'line')} without a usable URL. "
                "`crawld export --per-input` lists them."
            )
            yield WARNING, finding("seed_file", source.bad, lines, advice)


def seed_file_guesses(seen: RunStats) -> Iterator[Found]:
    for source in seen.store.sources(seen.job.id):
        if source.remark and (source.seed == SEED_FILED or source.run == seen.job.record.last_run):
            yield HINT, finding("seed_file", 1, [source.path], f"In {source.path}, {source.remark}.")


def failed_seeds(seen: RunStats) -> Iterator[Found]:
    group, failed = seen.groups["seeds"], seen.groups["failed"]
    is_part_of_an_outage = group.count == group.pages == failed.seeds < failed.pages  # which `failed` tells of
    if group.count and not is_part_of_an_outage:
        [(reason, _)] = group.reasons.most_common(1)
        cause = group.sample[0].detail if group.count == 1 else causes(group)
        remedy, fix = FIXES.get(reason, ("`crawld why URL` tells more.", {}))
        remedy += where_credentials_go(seen, group) if reason in ("http_401", "http_403") else ""
        advice = f"{counted(group.count, 'seed')} gave no page: {cause}. {remedy}"
        yield WARNING, finding("seed_failed", group.count, map(seen.asked_for, group.sample), advice, dict(fix))
    if (group := seen.groups["nofollow"]).count:
        remedy, fix = FIXES["noindex"]
        advice = f"The links of {counted(group.count, 'seed')} were not followed, because of nofollow. {remedy}"
        yield WARNING, finding("nofollow", group.count, group.urls, advice, dict(fix))


def private_addresses(seen: RunStats) -> Iterator[Found]:
    """`seed_failed` tells of them if they are its main cause."""
    group = seen.groups["private"]
    if group.count and 2 * group.count <= seen.groups["seeds"].count:
        advice = (
            f"{counted(group.count, 'seed')} led to a private address, which a list of public sites must not "
            "reach. Dead domains often do. If they are yours, allow them with private_addresses."
        )
        yield WARNING, finding("private_address", group.count, group.urls, advice)
