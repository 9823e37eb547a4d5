"""The mcp command."""

from crawld.cli.common import Context, command


@command()
def mcp(context: Context) -> None:
    """Let an agent read the store, over the Model Context Protocol on standard input and output."""
    from crawld.agents import server
    from crawld.agents.tools import Tools
    from crawld.service import logs

    logs.configure("warning", "text")
    server.serve(Tools(context.location, context.job))
