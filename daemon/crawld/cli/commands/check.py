"""The check command."""

import time
from typing import Any

from crawld.cli import describe, screen
from crawld.cli.common import Context, command
from crawld.exceptions import UsageError
from crawld.model.times import rfc3339
from crawld.settings import config as configs
from crawld.store import connection


@command(job=False)
def check(context: Context) -> None:
    """Validate the config, and show each job's next three times."""
    from crawld.engine.jobs import plans
    from crawld.service.setup import confinement

    if context.config_path is None:
        raise UsageError(
            f"found no config to check: give --config FILE, or write ./crawld.toml or {configs.SYSTEM_CONFIG}"
        )
    config = context.config()
    unit = confinement.of_the_service_with(context.config_path)
    if unit:
        unit.enter_environment()
        unit.require_state(config.daemon.state)
    plans.own_paces(config, config.daemon.politeness)
    if config.daemon.store:
        connection.require_usable(config.daemon)
    jobs: dict[str, Any] = {}
    for plan in plans.for_daemon(config, []):
        for remark in unit.review(config, plan) if unit else ():
            screen.note(remark)
        schedule, times = plan.settings.schedule, [time.time()]
        while schedule and len(times) <= 3:
            times.append(schedule.next_after(times[-1], plan.settings.timezone, times[-1]))
        jobs[plan.name] = {
            "seeds": len(plan.settings.seeds),
            "seed_file": str(plan.settings.seed_file or "") or None,
            "schedule": schedule.text if schedule else None,
            "timezone": str(plan.settings.timezone or "") or None,
            "window": plan.settings.window.text if plan.settings.window else None,
            "next_runs": [rfc3339(moment) for moment in times[1:]],
        }
    if keys := config.secrets_that_all_can_read():
        screen.note(
            f"Warning: every user can read {config.path}, which holds a secret in {', '.join(keys)}. "
            f'Run `chmod o-r` on it, or give the secret as {{ env = "NAME" }}.'
        )
    if context.as_json:
        screen.json_lines([{"config": str(config.path), "state": str(config.daemon.state), "jobs": jobs}])
    else:
        screen.say(describe.checked_config(config.path, config.daemon.state, jobs))
        if store := connection.database_name(config.daemon):
            screen.say(f"The store {store} answers. This node is named {config.daemon.node_name}.")
