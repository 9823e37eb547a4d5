"""The retry command."""

from crawld.cli.common import Context, command
from crawld.cli.steering import crawl_of
from crawld.model.times import counted


@command()
def retry(context: Context) -> None:
    """Queue the failed and suspect URLs again."""
    with context.client() as client:
        response = client.post("retry", job=context.job)
        total = sum(response["queued"].values())
        crawls = [crawl_of(job) for job, count in response["queued"].items() if count]
        hint = f" To fetch them, run {' and '.join(crawls[:3])}{', and so on' * (len(crawls) > 3)}."
        hint = hint if client.is_alone and total else ""
    if held_back := response.get("held_back"):
        hint += f" {held_back:,} of them are held back as missing. `crawld accept` takes them for gone."
    context.tell(response, f"Queued {counted(total, 'URL')} again.{hint}")
