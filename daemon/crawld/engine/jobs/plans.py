"""Works out which settings a job runs with, from the config, the store and the command line."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import structlog

from crawld.engine.events import Event
from crawld.engine.jobs.credentials import Credentials, extraction_of, host_proxies, recipients_of
from crawld.exceptions import UsageError, missing_extra
from crawld.model.records import Job
from crawld.rules import urls
from crawld.sandbox import processors
from crawld.seeds.seed_file import SeedFile
from crawld.settings import alerts, secrets
from crawld.settings.config import GIVEN_FUNCTION, Config, Raw, job_name
from crawld.settings.schema import FOLDER_OUTPUTS, SEED_OPTIONS, HostSettings, JobSettings, parse, parse_stored
from crawld.workers import chromium

log = structlog.get_logger()

_EACH_NODES_OWN = {"cookies", "ca_file", "atom", "proxy", "notify_proxy"}
_FOLDERS = set(FOLDER_OUTPUTS)  # nodes need only agree on whether there is one


@dataclass(frozen=True)
class Plan:
    """A job's settings, checked as far as they can be without a request."""

    name: str
    raw: Raw
    overrides: Raw
    settings: JobSettings
    credentials: Credentials | None  # None if the job will not fetch in this process
    is_declared: bool

    @property
    def stored(self) -> Raw:
        """The settings as the store gets them. A config's secrets stay in the config."""
        return secrets.without_secrets(self.raw) | secrets.without_passwords(self.overrides)


@dataclass(frozen=True)
class PlanChanged(Event):
    """Of this process alone. With no plan it does not run the job."""

    job: str
    plan: Plan | None


def chosen_name(names: Sequence[str], name: str | None) -> str:
    """The job that URLs go to."""
    if name is None and len(names) > 1:
        raise UsageError(f"there are several jobs; name one with --job: {', '.join(names)}")
    return job_name(name or (names[0] if names else "default"))


def own_paces(config: Config, politeness: str) -> dict[str, HostSettings]:
    """The config's `[hosts]`, by their units of politeness."""
    try:
        units = [(urls.host_from_user(name, politeness), pace) for name, pace in config.hosts.items()]
        return {unit: pace for unit, pace in units if pace.delay or pace.per_host}  # a proxy alone sets no pace
    except ValueError as error:
        raise UsageError(f"{config.path}: hosts: {error}") from None


def require_fit(config: Config, politeness: str) -> None:
    """Raises UsageError if a store that was made with that `politeness` cannot take the config."""
    if "politeness" in config.daemon_given and config.daemon.politeness != politeness:
        raise UsageError(f'politeness: this state was made with "{politeness}", which cannot be changed')
    own_paces(config, politeness)


def plan(
    config: Config, name: str, stored: Job | None, *, overrides: Raw, fetching: bool = True, as_stored: bool = False
) -> Plan:
    """`overrides` are laid over the config's job or, if it has none of that name, over what is stored."""
    is_declared = name in config.jobs
    if is_declared or stored is None or stored.deleted:
        raw = config.declared(name) | overrides
    else:
        overrides = stored.overrides | overrides
        if as_stored:  # its leader's [defaults] are in it
            inherited = stored.settings | {
                key: config.defaults[key] for key in _EACH_NODES_OWN & config.defaults.keys()
            }
        elif config.path and not stored.declared:  # what has left [defaults] leaves the job
            inherited = config.defaults
        else:
            inherited = stored.settings | config.defaults
        raw = secrets.restored(inherited | overrides, config.defaults)
    if fetching and raw.get("processor") == GIVEN_FUNCTION and config.function is None:  # its program has ended
        raw, overrides = (
            {key: value for key, value in each.items() if key != "processor"} for each in (raw, overrides)
        )
    where = config.where(name)
    if name in config.jobs and raw.get("poll") and not (raw.get("seeds") or raw.get("seed_file")):
        raw = raw | {"seeds": raw["poll"]}
    settings = parse(JobSettings, raw, where)
    if any(map(secrets.has_login, settings.poll)):
        raise UsageError(f"{where}poll: give the user and the password as auth, and not in a URL")
    named = {"poll": settings.poll, "seeds": settings.seeds, "credential_origins": settings.credential_origins or ()}
    for key, typed in named.items():
        for url in typed:
            try:
                urls.from_user(url)
            except ValueError as error:
                raise UsageError(f"{where}{key}: {urls.without_password(url)!r} is {error}") from None
    require_fit_rules(settings, where)
    if settings.offline and not settings.keep_bodies:
        raise UsageError(f"{where}offline: a copy that can be browsed needs keep_bodies")
    for key in ("render_wait", "render_click"):
        if getattr(settings, key) and not settings.renders:
            raise UsageError(f'{where}{key}: it needs render = "auto" or "always"')
    if is_declared:
        _require_seed_file(settings, where)
    credentials = Credentials(settings, where, extraction_of(raw)) if fetching else None
    if credentials:
        credentials.route(host_proxies(config))
    if fetching and settings.search and importlib.util.find_spec("tantivy") is None:
        raise missing_extra("search", "search")
    if fetching and config.daemon.transport == "curl" and importlib.util.find_spec("pycurl") is None:
        raise missing_extra('transport = "curl"', "curl")
    if fetching and settings.renders:
        chromium.find(config.daemon.browser)
    if fetching and settings.processor:
        load_processor(config, settings.processor, where)
    return Plan(name, raw, overrides, settings, credentials, is_declared)


def require_fit_rules(settings: JobSettings, where: str = "") -> None:
    try:
        for rule in settings.alerts:
            alerts.require_fit(rule, settings.extract, settings.items, keep_bodies=settings.keep_bodies)
    except ValueError as error:
        raise UsageError(f"{where}alerts: {error}") from None


def _require_seed_file(settings: JobSettings, where: str = "") -> None:
    try:
        if settings.seed_file:
            SeedFile(settings.seed_file, settings.seed_options)
    except UsageError as error:
        raise UsageError(f"{where}seed_file: {error}") from None


def require_usable_files(plan: Plan, keys: set[str]) -> None:
    """For settings that are about to be stored, so that a mistake does not wait for the next start to show."""
    if keys & {"seed_file", *SEED_OPTIONS}:
        _require_seed_file(plan.settings)
    if keys & {"notify", "alerts"}:
        written = (url for url, _ in plan.settings.alert_urls.values() if url.kind == "text")
        recipients_of(JobSettings(notify=tuple(written)))
    if keys & {"cookies", "ca_file"}:
        Credentials(JobSettings(cookies=plan.settings.cookies, ca_file=plan.settings.ca_file))


def differences(plan: Plan, stored: Raw) -> list[str]:
    """The settings in which a node's plan differs from those in force."""
    if plan.stored == stored:
        return []
    own = parse(JobSettings, secrets.without_secrets(plan.raw))
    theirs, unreadable = parse_stored(secrets.without_secrets(stored))
    differing = set(unreadable)
    for key in (plan.raw.keys() | stored.keys()) - differing - _EACH_NODES_OWN:
        mine, other = getattr(own, key), getattr(theirs, key)
        if bool(mine) != bool(other) if key in _FOLDERS else mine != other:
            differing.add(key)
    return sorted(differing)


def runs_unasked(config: Config, job: Job) -> bool:
    """Whether a daemon runs a stored job that its config does not have."""
    return job.name not in config.jobs and not job.deleted and not (job.declared and config.path)


def load_processor(config: Config, name: str, where: str = "") -> processors.Function:
    """The module may also lie beside the config or, with none, in the current folder."""
    folder = str(config.path.parent if config.path else Path.cwd())
    given = config.function if name == GIVEN_FUNCTION else None
    function = processors.Function(folder, name, is_apart=config.is_a_command, given=given)
    if problem := function.problem():
        raise UsageError(f"{where}processor: {problem}")
    return function


def load_processors(config: Config) -> None:
    for job in config.jobs:
        if (name := (config.declared(job) | config.job_overrides).get("processor", "none")) != "none":
            load_processor(config, name)


def require_no_duplicate(config: Config, planned: list[Plan], stored: list[Job]) -> None:
    """A job that is only renamed in the config would start afresh, and fill its folder a second time."""
    known = {job.name for job in stored}
    retired = [job for job in stored if job.declared and config.path and job.name not in config.jobs and job.full_run]
    for plan in planned:
        for job in retired if plan.is_declared and plan.name not in known and plan.settings.output else ():
            if all(job.settings.get(key) == plan.stored.get(key) for key in ("output", "seeds", "seed_file")):
                raise UsageError(
                    f"{config.path}: jobs.{plan.name} has the seeds and the output of {job.name}, which has left the "
                    f"config. `crawld rename {job.name} {plan.name}` keeps its pages and files under the new name"
                )


def for_daemon(config: Config, stored: list[Job]) -> list[Plan]:
    """The config's jobs, and those made on the command line. One that left the config does not run."""
    planned = [plan(config, name, None, overrides=config.job_overrides) for name in config.jobs]
    return planned + [found for job in stored if runs_unasked(config, job) and (found := unasked(config, job))]


def unasked(config: Config, job: Job, *, as_stored: bool = False) -> Plan | None:
    """None if it cannot run here, which must not keep the config's jobs from running."""
    try:
        return plan(config, job.name, job, overrides={} if as_stored else config.job_overrides, as_stored=as_stored)
    except UsageError as error:
        log.error("job_not_run", job=job.name, error=str(error))
        return None
