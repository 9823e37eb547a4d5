"""The diff command."""

import itertools
import sys

import click

from crawld.cli import screen
from crawld.cli.common import Context, command
from crawld.cli.options import RUN
from crawld.outputs.terminal import printable

_LINES_AT_ONCE = 1000
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@command()
@click.argument("url")
@RUN
@click.option("--from", "start", metavar="RUN|TIME", help="Compare the page as it was then, not its last change.")
@click.option("--to", "end", metavar="RUN|TIME", help="With the page as it was then, not as it is now.")
@click.option("--words", is_flag=True, help="Mark the changed words as [-old-] and {+new+}, for a pipe or a file.")
def diff(context: Context, url: str, run: int | None, start: str | None, end: str | None, words: bool) -> None:
    """Show how a page's title, text and links last changed, or between two times."""
    found = context.client().get("diff", job=context.job, url=url, run=run, to=end, **{"from": start})
    if context.as_json:
        screen.json_lines([found])
        return
    for sign, side in (("---", found["old"]), ("+++", found["new"])):
        when = f"run {side['run']}, {screen.local_time(side['fetched_at'])}"
        click.secho(f"{sign} {side['url']}  {when}", bold=True)
    if not found["lines"]:
        screen.note("Nothing that counts differs.")
    is_coloured = sys.stdout.isatty()
    shown = (
        _with_marks(line, marks or [], in_words=words) if is_coloured or (marks and words) else printable(line)
        for line, marks in zip(found["lines"], found["marks"], strict=True)
    )
    while some := list(itertools.islice(shown, _LINES_AT_ONCE)):
        print("\n".join(some))


def _with_marks(line: str, marks: list[list[int]], *, in_words: bool) -> str:
    said, bounds = [], [0, *itertools.chain(*marks), len(line)]
    for number, (start, end) in enumerate(itertools.pairwise(bounds)):
        piece, is_marked = printable(line[start:end]), number % 2 == 1
        if is_marked and in_words:
            piece = f"[-{piece}-]" if line[0] == "-" else f"{{+{piece}+}}"
        said.append(click.style(piece, _COLOURS.get(line[0]), reverse=is_marked) if sys.stdout.isatty() else piece)
    return "".join(said)
