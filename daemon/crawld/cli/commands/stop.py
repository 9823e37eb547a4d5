"""The stop command."""

import time

from crawld.cli.common import Context, command
from crawld.cli.steering import post
from crawld.exceptions import CrawldError, NoDaemonError
from crawld.store import folder


@command(job=False)
def stop(context: Context) -> None:
    """Stop the running crawld in order, and wait until it has."""
    state = context.state
    holder = folder.holder(state)
    grace = 0.0
    try:
        grace = post(context, "stop")["stop_grace"]
    except NoDaemonError:
        if not (holder and holder.get("socket")):  # else it exited before it could reply
            raise
    patience = time.monotonic() + grace + 30
    while holder and folder.holder(state) == holder:
        if time.monotonic() > patience:
            raise CrawldError(f"crawld (pid {holder.get('pid')}) has not stopped; killing it loses nothing")
        time.sleep(0.02)
    context.tell({"stopped": True}, "Stopped.")
