"""Crawls in the calling program."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, cast

from crawld.api import arguments
from crawld.api.arguments import PathLike, in_python_words
from crawld.api.keywords import CrawlSettings
from crawld.api.results import Summary

if TYPE_CHECKING:
    from crawld.settings.config import Config


@in_python_words()
def crawl(
    urls: str | Iterable[str] = (),
    *,
    seed_file: PathLike | None = None,
    recrawl: bool = False,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
    **settings: Unpack[CrawlSettings],
) -> Summary:
    """Runs or resumes a crawl, as `crawld crawl` does, and returns its summary.

    `settings` are spelled as in a config, and None lifts a limit. An interruption loses nothing.
    """
    from crawld.service import foreground
    from crawld.settings import config as configs

    path, overrides = arguments.located(state, config, system_wide=False)
    function = given if callable(given := settings.get("processor")) else None
    overrides |= arguments.spelled(settings) | ({"processor": configs.GIVEN_FUNCTION} if function else {})
    loaded = replace(configs.load(path, overrides), function=function)
    configure_logs(loaded)
    request = foreground.Request(loaded, job, arguments.as_list(urls), Path(seed_file) if seed_file else None, recrawl)
    with foreground.prepared(request) as daemon:
        return cast(Summary, daemon.crawl(None))


def configure_logs(config: "Config") -> None:
    import structlog

    from crawld.service import logs

    if not structlog.is_configured():  # it would print everything to standard output
        logs.configure(config.daemon_given.get("log_level", "warning"), config.daemon.log_format)
