"""The errors command."""

from typing import Any

from crawld.cli.common import Context, command, show_list
from crawld.model.times import counted


@command()
def errors(context: Context) -> None:
    """List the URLs that failed or are suspect."""

    def show(error: dict[str, Any]) -> str:
        notes = [counted(error["attempts"], "attempt")] + [f"found on {error['referrer']}"] * bool(error["referrer"])
        notes += ["its last good copy is kept"] * error["stale"]
        return f"{error['url']}\n    {error['outcome']}: {error['detail']} ({', '.join(notes)})"

    show_list(context, context.client().get("errors", job=context.job), show, "No URL has failed.")
