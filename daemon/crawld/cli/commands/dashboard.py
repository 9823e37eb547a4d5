"""The dashboard command."""

from crawld.cli import screen
from crawld.cli.common import Context, command
from crawld.exceptions import CrawldError


@command(job=False)
def dashboard(context: Context) -> None:
    """Print the link that opens the dashboard. It holds the token."""
    from crawld.dashboard import access

    status = context.client().get("status")
    if not status["dashboard"]:
        what = (
            "the running crawld serves no dashboard"
            if status["running"]
            else f"no crawld is running on {context.state}"
        )
        raise CrawldError(f'{what}; start it with --dashboard, or set dashboard = "127.0.0.1:8421"')
    link = access.link(status["dashboard"], context.state)
    if context.as_json:
        screen.json_lines([{"url": link}])
    else:
        screen.say(link)
