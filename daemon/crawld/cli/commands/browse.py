"""The browse command."""

import os
import secrets
import signal
import socket
from contextlib import closing
from functools import partial

import click

from crawld.cli import screen
from crawld.cli.common import Context, command
from crawld.cli.options import AT
from crawld.exceptions import CrawldError
from crawld.outputs import lookup, moments
from crawld.store.reader import Reader

_STOPPING = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


@command()
@AT
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="On 127.0.0.1. By default a free one."
)
def browse(context: Context, at: str | None, port: int) -> None:
    """Serve the stored sites to a browser, as they were at any time, and print the link."""
    from crawld.browse.site import application
    from crawld.control.listener import Listener
    from crawld.service import logs

    location, token = context.location, secrets.token_urlsafe(32)
    with Reader.open(location) as store, store.snapshot():
        jobs = lookup.jobs(store, context.job)
        if at is not None:  # so that a wrong time fails here
            moments.past_of_jobs(store, jobs, None, at)
    try:
        listening = socket.create_server(("127.0.0.1", port), backlog=128)
    except OSError as error:
        raise CrawldError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None
    logs.configure("error", "text")
    link = f"http://127.0.0.1:{listening.getsockname()[1]}/?token={token}"
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING)  # before any thread starts
    with closing(Listener(listening, partial(application, location, context.job, at, token))):
        if context.as_json:
            screen.json_lines([{"url": link}])
        else:
            screen.say(link)
            screen.note("Open it in a browser. Ctrl-C stops serving.")
        signal.sigwait(_STOPPING)
