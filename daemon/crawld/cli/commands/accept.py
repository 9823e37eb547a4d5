"""The accept command."""

from crawld.cli.common import Context, command
from crawld.cli.steering import JOB, crawl_of, named_job
from crawld.model.times import counted


@command()
@JOB
def accept(context: Context, job: str | None) -> None:
    """Apply what the runs of JOB have held back, without waiting for it to last."""
    with context.client() as client:
        response = client.post("accept", job=named_job(context, job))
        crawl = crawl_of(response["job"])
        hint = f" The next {crawl} or `crawld serve` brings the outputs up to date." if client.is_alone else ""
    pages = counted(response["accepted"], "page")
    done = f"Accepted the loss that was held back for {pages}; `crawld changes` lists it.{hint}"
    context.tell(response, done if response["accepted"] else f"{response['job']} holds nothing back.")
