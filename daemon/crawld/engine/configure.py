"""Brings the jobs in the store in line with their plans."""

from functools import partial

from crawld.engine import plans, review, seeding
from crawld.engine.crawl import Crawl
from crawld.engine.identity import Identity
from crawld.engine.job import ActiveJob
from crawld.engine.plans import Plan
from crawld.model.records import Cursor
from crawld.settings.schema import JobSettings

_VARIANT_KEYS = ("user_agent", "headers", "auth", "suspect_patterns", "min_bytes")


def apply(crawl: Crawl, plan: Plan) -> ActiveJob:
    """Within a transaction."""
    job = crawl.create_job(plan.name)
    record, before, settings = job.record, job.settings, plan.settings
    changed = [key for key in review.SECOND_CHANCES if getattr(before, key) != getattr(settings, key)]
    if changed and record.full_run:
        record.review, record.reviewed = sorted({*record.review, *changed}), 0
        record.rescope = record.rescope or "scope" in changed
        if {"robots", "private_addresses"} & {*changed}:
            forgive(crawl, job)
        if job.run and job.run.ending == "max_pages" and "max_pages" in changed:
            run = crawl.ledger(job).run()
            run.ending, run.phase = None, "links"
    record.settings, record.overrides = plan.raw, plan.overrides
    record.declared = record.declared or plan.is_declared
    job.use(settings)
    job.identity, job.chore, job.disputed = plan.identity, None, []
    crawl.after_commit(lambda: crawl.plans.update({plan.name: plan}))
    if crawl.node and plan.identity:
        crawl.node.settle_keeper(job)
        has_files = settings.output or settings.warc
        # A daemon waits for the node that has the files. A foreground crawl is asked to write them now.
        last = record.output_node if crawl.is_serving or crawl.node.is_up(record.output_node) else None
        record.output_node = (settings.output_node or last or crawl.node.name) if has_files else None
    if plan.identity:
        _note_identity(crawl, job, plan.identity, before)
    _sync_cursors(crawl, job)
    _plan_next_run(crawl, job)
    crawl.reread_queues(job)
    return job


def _note_identity(crawl: Crawl, job: ActiveJob, identity: Identity, before: JobSettings) -> None:
    """A site may answer another visitor with another page under the same validators, so those are not sent again."""
    record = job.record
    if record.variant_digest is None:  # it has not fetched yet, or did in format 1
        has_changed = any(getattr(before, key) != getattr(job.settings, key) for key in _VARIANT_KEYS)
        has_changed = has_changed or bool(job.settings.selectors)
    else:
        has_changed = identity.variant_digest != record.variant_digest
    if identity.cookie_file_digest != record.cookie_file_digest:
        crawl.jars.clear(job)  # the user has logged in again, so what the site set before is outdated
        has_changed = True
    record.variant += has_changed
    record.variant_digest, record.cookie_file_digest = identity.variant_digest, identity.cookie_file_digest


def take_seeds(crawl: Crawl, job: ActiveJob) -> None:
    """Within a transaction: queues what is new among the seeds that the job's settings name."""
    seeding.sync_listed(crawl, job, job.listed_seeds)
    seeding.sync_file(crawl, job)
    crawl.reread_queues(job)


def disputed(crawl: Crawl, plan: Plan) -> list[str]:
    """The settings in which the plan differs from those that another node runs the job with."""
    job = crawl.jobs.get(plan.name)
    return plans.differences(plan, job.record.settings) if job and crawl.is_kept_elsewhere(job) else []


def apply_all(crawl: Crawl, planned: list[Plan], *, overrule: bool) -> None:
    """Within a transaction: makes these the jobs that fetch. Other nodes' settings stand unless it is to `overrule`."""
    names = {plan.name for plan in planned}
    for job in crawl.jobs.values():
        if job.name not in names and (job.identity or job.disputed):
            job.identity, job.chore, job.disputed = None, None, []
            crawl.after_commit(partial(crawl.plans.pop, job.name, None))
            crawl.reread_queues(job)
    for plan in planned:
        if not overrule and disputed(crawl, plan):
            crawl.plans[plan.name] = plan
            crawl.follow_plan(crawl.jobs[plan.name])
            continue
        job = apply(crawl, plan)
        fire_if_due(crawl, job)
        if not job.record.full_run:  # its first run, which starts now, is the one that was due
            job.record.run_waiting = False
        if job.run or not job.record.run_waiting:
            take_seeds(crawl, job)


def adopt(crawl: Crawl, job: ActiveJob) -> None:
    """Within a transaction: lays the config's [defaults] under a job that was made elsewhere, as a start would."""
    plan = plans.unasked(crawl.config, job.record) if plans.runs_unasked(crawl.config, job.record) else None
    if plan and plan.raw != job.record.settings:
        apply(crawl, plan)


def forgive(crawl: Crawl, job: ActiveJob) -> None:
    """Gives the job's troubled origins a fresh start."""
    crawl.store.forgive_sites(job.id)
    for lane in crawl.frontier.lanes(job):
        lane.site.forgive()


def _sync_cursors(crawl: Crawl, job: ActiveJob) -> None:
    """An output holds pruning back from when it is set until it is taken out."""
    cursors = crawl.store.cursors(job.id)
    for name in ("warc", "processor"):
        if getattr(job.settings, name) and name not in cursors:
            crawl.store.save_cursor(Cursor(job.id, name))
        elif name in cursors and not getattr(job.settings, name):
            crawl.store.drop_cursor(cursors[name])


def _plan_next_run(crawl: Crawl, job: ActiveJob) -> None:
    schedule, zone = job.settings.schedule, job.settings.timezone
    text = f"{schedule.text} {zone or 'local'}" if schedule else None
    if text != job.record.schedule:
        job.record.schedule = text
        job.record.next_run_at = schedule.next_after(crawl.clock.wall(), zone) if schedule else None


def fire_if_due(crawl: Crawl, job: ActiveJob) -> None:
    """Within a transaction. However many times were missed, one run waits."""
    record, schedule, now = job.record, job.settings.schedule, crawl.clock.wall()
    if schedule is None or record.next_run_at is None:
        return
    if record.next_run_at <= now:
        record.run_waiting = True
        record.next_run_at = schedule.next_after(now, job.settings.timezone, record.next_run_at)
    elif schedule.interval:  # the clock may have been set back
        record.next_run_at = min(record.next_run_at, now + schedule.interval)
