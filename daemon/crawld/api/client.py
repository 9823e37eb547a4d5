"""Steers a running crawld."""

from collections.abc import Iterable
from typing import Any, Unpack, cast

from crawld.api import arguments
from crawld.api.arguments import PathLike, in_python_words
from crawld.api.keywords import JobSettings
from crawld.api.results import Status, Summary


class Client:
    """Talks to a running crawld. With none running, all but `status` raise NoDaemonError."""

    @in_python_words()
    def __init__(self, *, state: PathLike | None = None, config: PathLike | None = None) -> None:
        from crawld.control import client

        self._client = client.Client(arguments.location(state, config), None)

    @in_python_words()
    def status(self) -> Status:
        return cast(Status, self._client.get("status"))

    @in_python_words()
    def add(self, urls: str | Iterable[str], *, job: str | None = None) -> dict[str, Any]:
        """Returns when the URLs are on disk."""
        return self._client.post("add", job=job, urls=arguments.as_list(urls))

    @in_python_words()
    def refresh(self, urls: str | Iterable[str], *, job: str | None = None) -> dict[str, Any]:
        """Queues known URLs to be fetched again, ahead of all others. The reply names those that are `unknown`."""
        return self._client.post("refresh", job=job, urls=arguments.as_list(urls))

    @in_python_words()
    def pause(self, job: str | None = None, *, host: str | None = None) -> dict[str, Any]:
        return self._client.post("pause", job=job, host=host)

    @in_python_words()
    def resume(self, job: str | None = None, *, host: str | None = None) -> dict[str, Any]:
        return self._client.post("resume", job=job, host=host)

    @in_python_words()
    def run(self, job: str) -> dict[str, Any]:
        return self._client.post("run", job=job)

    @in_python_words()
    def wait(self, job: str, run: int) -> Summary:
        """Returns when that run is over, as `crawld run --wait` does."""
        return cast(Summary, self._client.wait_for(job, run))

    @in_python_words()
    def cancel(self, job: str) -> dict[str, Any]:
        return self._client.post("cancel", job=job)

    @in_python_words()
    def retry(self, job: str | None = None) -> dict[str, Any]:
        return self._client.post("retry", job=job)

    @in_python_words()
    def accept(self, job: str) -> dict[str, Any]:
        """Applies what the job's runs have held back."""
        return self._client.post("accept", job=job)

    @in_python_words()
    def set(self, job: str, **settings: Unpack[JobSettings]) -> dict[str, Any]:
        """Changes a job that no config has. The settings are spelled as for `crawl`, and paths must be absolute."""
        return self._client.post("set", job=job, settings=arguments.spelled(settings))

    @in_python_words()
    def rename(self, job: str, name: str) -> dict[str, Any]:
        return self._client.post("rename", job=job, name=name)

    @in_python_words()
    def reload(self) -> dict[str, Any]:
        return self._client.post("reload")

    @in_python_words()
    def stop(self) -> dict[str, Any]:
        """Returns when the stop has begun."""
        return self._client.post("stop")
