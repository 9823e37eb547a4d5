"""The steps that take an installed crawld to a running service, and back."""

import getpass
import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from crawld.exceptions import UsageError
from crawld.service.setup import places, steps
from crawld.service.setup.confinement import Unit
from crawld.service.setup.places import BACKUP_TIMER, LINK, RENDER_DROP_IN, SYSUSERS, UNIT, UNITS, USER, Places
from crawld.service.setup.steps import Step
from crawld.settings import config as configs

# What --purge deletes. Outputs and archives may lie beside these, and stay. The package's postrm has the same names.
OF_THE_STATE = (
    *("crawld.db", "crawld.db-wal", "crawld.db-shm", "lock", "control.sock", "dashboard.token", "store-in-postgresql"),
    *("cache", "damaged", "inputs", "search", "search.lock", "browser", "birthmark"),
)
OF_THE_CONFIG = ("crawld.toml", "secrets.env")
_MARK = "# `crawld service install` wrote this file, and replaces it. Make changes with `systemctl edit`.\n"


class FirstJob(NamedTuple):
    name: str
    urls: Sequence[str]
    schedule: str
    renders: bool = False


def install(where: Places, job: FirstJob, *, with_backups: bool, keeps_state: bool = False) -> Iterator[Step]:
    """Each step may be taken again, and so a second install is an upgrade.

    One that `keeps_state` neither enables nor starts a service that was switched off.
    """
    script = places.script()
    if not where.is_users:
        yield _visibility(script, where)
        yield steps.write(SYSUSERS, places.shipped("systemd/crawld.sysusers.conf"))
        yield steps.run("systemd-sysusers", str(SYSUSERS))
        if not (shutil.which("crawld", path=f"{LINK.parent}:/usr/bin") or os.path.lexists(LINK)):
            yield steps.link(LINK, script)
    yield from _units(where, script)
    if not where.is_users and (job.renders or _has_rendering_job(where.config)):  # a user's unit is not confined
        yield steps.write(where.units / RENDER_DROP_IN, _MARK + places.shipped("systemd/render.conf"))
    yield steps.run(*where.systemctl, "daemon-reload")
    if where.config.exists():
        left_out = " To crawl that URL, add a job to it." if _lacks(where.config, job.urls) else ""
        yield steps.tell(f"keep {where.config} as it is.{_its_state(where.config)}{left_out}")
    elif job.urls:
        yield steps.write(where.config, _config(where, job), *((0o600,) if where.is_users else (0o640, USER)))
    else:
        yield steps.tell("start nothing, since there is no config. Give --url URL for a first job.")
        return
    yield steps.run(str(script), "check", "--config", str(where.config))
    if not keeps_state:
        yield steps.run(*where.systemctl, "--quiet", "enable", UNIT)
    journal = f"journalctl {'--user ' * where.is_users}-u crawld"
    yield steps.run(*where.systemctl, "try-restart" if keeps_state else "restart", UNIT, hint=f" `{journal}` tells why")
    if with_backups:
        yield steps.run(*where.systemctl, "--quiet", "enable", "--now", BACKUP_TIMER)
    if where.is_users:
        remedy = f"It runs only while you are logged in, until root runs `loginctl enable-linger {getpass.getuser()}`."
        yield steps.run("loginctl", "--no-ask-password", "enable-linger", otherwise=remedy)


def uninstall(where: Places, *, with_data: bool) -> Iterator[Step]:
    for unit in (BACKUP_TIMER, UNIT):
        yield steps.run(*where.systemctl, "--quiet", "disable", "--now", unit, otherwise="")
    yield from (steps.remove(where.units / name) for name in UNITS if (where.units / name).exists())
    if (where.units / RENDER_DROP_IN).exists():
        yield steps.remove(where.units / RENDER_DROP_IN)
    if not where.is_users:
        yield steps.remove(SYSUSERS)
        if LINK.is_symlink() and LINK.readlink() == places.script():
            yield steps.remove(LINK)
    yield steps.run(*where.systemctl, "daemon-reload", otherwise="")
    if not with_data:
        yield steps.tell(f"keep {where.config.parent} and {where.state}. --purge deletes the config and the store.")
        return
    yield steps.clear(where.state, OF_THE_STATE)
    yield steps.clear(where.config.parent, OF_THE_CONFIG)
    yield steps.remove(where.units / f"{UNIT}.d")
    if not where.is_users:
        yield steps.run("userdel", USER, otherwise="")
        yield steps.run("groupdel", USER, otherwise="")


def _visibility(script: Path, where: Places) -> Step:
    return Step(f"see that the service can run {script}", lambda: _require_visible(script, where))


def _require_visible(script: Path, where: Places) -> None:
    unit = Unit([places.shipped(f"systemd/{UNIT}")], where)
    for path in (script, Path(sys.executable), Path(__file__)):
        if unit.hiding_setting(path):
            raise UsageError(
                f"the service sees no home or temporary folder, so it cannot run {path.resolve()}. Install crawld "
                "into /opt/crawld with the system's Python, or add --user"
            )


def _units(where: Places, script: Path) -> Iterator[Step]:
    for name in UNITS:
        path = where.units / name
        if path.exists() and (where.has_packaged_units or not path.read_text(errors="replace").startswith(_MARK)):
            yield steps.set_aside(path)
        if not where.has_packaged_units:
            yield steps.write(path, _MARK + unit_text(name, script, is_users=where.is_users))


def _has_rendering_job(path: Path) -> bool:
    try:
        config = configs.load(path)
    except UsageError:  # there is none yet, or `check` will tell what is wrong
        return False
    return any(raw.get("render", "never") != "never" for raw in (config.defaults, *config.jobs.values()))


def unit_text(name: str, script: Path, *, is_users: bool) -> str:
    """It looks for crawld first where this one is."""
    folder = "systemd/user" if is_users and name != BACKUP_TIMER else "systemd"
    own = str(script.parent).replace("%", "%%")
    return places.shipped(f"{folder}/{name}").replace('"PATH=/opt/crawld/bin:', f'"PATH={own}:')


def _its_state(config: Path) -> str:
    if not os.access(config, os.R_OK):
        return ""
    try:
        return f" Its state is {configs.load(config).daemon.state}."
    except UsageError as error:
        return f" It will not pass the check: {error}."


def _lacks(config: Path, urls: Sequence[str]) -> bool:
    return os.access(config, os.R_OK) and any(url not in config.read_text(errors="replace") for url in urls)


def _config(where: Places, job: FirstJob) -> str:
    def spelled(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)  # as TOML spells them too

    text = places.shipped("config/service.toml")
    text = text.replace('"/var/lib/crawld', spelled(str(where.state))[:-1]).replace(
        '"0 2 * * *"', spelled(job.schedule)
    )
    text = text.replace(
        "[jobs.site]", f"[jobs.{spelled(job.name) if '.' in job.name or not job.name.isascii() else job.name}]"
    )
    return text.replace('["https://example.com/"]', spelled(list(job.urls)) + '\nrender = "auto"' * job.renders)
