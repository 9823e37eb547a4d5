"""The commands that install and remove the systemd service."""

import os
import shutil
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from crawld.cli import screen
from crawld.exceptions import CrawldError, UsageError
from crawld.outputs import lookup
from crawld.settings import config as configs

if TYPE_CHECKING:
    from crawld.service.setup.places import Places
    from crawld.service.setup.steps import Step

_USER = click.option("--user", is_flag=True, help="Your own service, which needs no root.")
_DRY_RUN = click.option("--dry-run", is_flag=True, help="Only show the steps.")


@click.group()
def service() -> None:
    """Install or remove the systemd service."""


def _places(*, user: bool, dry_run: bool) -> "Places":
    from crawld.service.setup import places

    if not (user or dry_run or os.geteuid() == 0):
        raise CrawldError("the system's service needs root; use sudo, or add --user")
    return places.of_this_user() if user else places.of_the_system()


def _take(steps: Iterable["Step"], *, dry_run: bool) -> None:
    for step in list(steps):
        screen.say(f"Would {step.says}" if dry_run else step.says[0].upper() + step.says[1:])
        if not dry_run and isinstance(remark := step.take(), str) and remark:
            screen.note(remark)


@service.command()
@click.option("--url", "urls", multiple=True, metavar="URL", help="A seed of the first job, if there is no config yet.")
@click.option("--job", default="site", show_default=True, metavar="NAME", help="That job's name.")
@click.option("--schedule", default="0 2 * * *", show_default=True, metavar="WHEN", help="That job's schedule.")
@click.option("--render", is_flag=True, help="Let the service run Chromium, and let that job use it.")
@click.option("--backups", is_flag=True, help="Also back the store up daily, and keep a week.")
@click.option("--upgrade", is_flag=True, help="Leave the service off if it is disabled or stopped.")
@_USER
@_DRY_RUN
def install(
    urls: tuple[str, ...],
    job: str,
    schedule: str,
    render: bool,
    backups: bool,
    upgrade: bool,
    user: bool,
    dry_run: bool,
) -> None:
    """Set the service up and start it. Run it again after an upgrade; it never overwrites a config."""
    from crawld.service.setup import installer

    for url in urls:
        lookup.stored_form(url)
    configs.load(None, {"schedule": schedule})
    where = _places(user=user, dry_run=dry_run)
    if not (dry_run or shutil.which("systemctl")):
        raise UsageError("this machine has no systemd; start `crawld serve` in another way")
    first = installer.FirstJob(configs.job_name(job), urls, schedule, render)
    _take(installer.install(where, first, with_backups=backups, keeps_state=upgrade), dry_run=dry_run)
    if where.config.exists() and not (dry_run or upgrade):
        screen.say(
            screen.as_typed(f"crawld is running. `crawld status` tells how it stands, and {where.config} has its jobs.")
        )


@service.command()
@click.option("--purge", is_flag=True, help="Also delete the config and the store. Outputs and archives stay.")
@_USER
@_DRY_RUN
def uninstall(purge: bool, user: bool, dry_run: bool) -> None:
    """Stop the service and remove it. The config and the data stay."""
    from crawld.service.setup import installer

    _take(installer.uninstall(_places(user=user, dry_run=dry_run), with_data=purge), dry_run=dry_run)
