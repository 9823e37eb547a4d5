"""What the daemon is doing just now: its pace, its hosts, its requests and its nodes."""

from flask import Blueprint

from crawld.dashboard.context import Context, times
from crawld.outputs.reports import lists
from crawld.store.reader import Reader

_ROWS = 12


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("activity", __name__, url_prefix="/ui")

    @screen.get("/activity")
    def show() -> str:
        report, status, limit = context.daemon.report(30), context.daemon.status(), _ROWS * times()
        with Reader.open(context.daemon.location) as store, store.snapshot():
            hosts = list(lists.hosts(store, store.jobs(), limit + 1, only_unhealthy=True))
        recent = {"latest": report.latest[:_ROWS], "problems": report.problems[:_ROWS], "workers": report.workers}
        of_hosts = {"hosts": hosts[:limit], "has_more_hosts": len(hosts) > limit, "more": times()}
        return context.show("activity.html", status=status, history=report.history, **recent, **of_hosts)

    return screen
