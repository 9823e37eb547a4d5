"""The URLs that a job polls, as the store knows them."""

from crawld.rules import traps, urls
from crawld.settings.schema import JobSettings


def urls_of(settings: JobSettings) -> dict[str, int]:
    """Each in its stored form, with its key."""
    return {url: key_of(url) for url in map(urls.from_user, settings.poll)}


def key_of(url: str) -> int:
    return traps.text_hash(url)
