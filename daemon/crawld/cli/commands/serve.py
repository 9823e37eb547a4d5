"""The serve command."""

from crawld.cli.common import Context, command
from crawld.cli.options import DASHBOARD
from crawld.exceptions import UsageError
from crawld.service import accounts
from crawld.service.signals import Signals
from crawld.settings import config as configs
from crawld.store import connection


@command(job=False)
@DASHBOARD
def serve(context: Context, dashboard: str | None) -> None:
    """Run the config's jobs on their schedules, as a daemon."""
    context.overrides |= {"dashboard": dashboard} if dashboard else {}
    signals = Signals(hangup_stops=False)
    config = context.config()
    accounts.act_as_owner(config.daemon.state)
    from crawld.service import serve as service

    if not (config.path or context.is_explicit or dashboard) and not connection.exists(config.daemon):
        raise UsageError(f"found no config: looked for $CRAWLD_CONFIG, ./crawld.toml and {configs.SYSTEM_CONFIG}")
    service.serve(config, signals)
