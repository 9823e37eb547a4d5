"""What recording needs of the feature that fetches embedded files."""

from collections.abc import Sequence
from typing import Protocol

from crawld.model.records import Url


class Embeds(Protocol):
    """Collects what a batch of pages embeds, so that `finish` looks it up together."""

    def collect(self, page: Url, assets: Sequence[str]) -> None: ...

    def collect_stored(self, page: Url) -> None:
        """What its copy embeds."""

    def finish(self) -> None: ...

    def redirect(self, row: Url, location: str) -> Url:
        """Follows an asset's redirect, and returns its target."""

    def make_page(self, row: Url, depth: int, *, insist: bool = False) -> bool:
        """For an asset that a link leads to. False if the rules for pages keep it out."""

    def keep_if_embedded(self, row: Url) -> None:
        """A URL that has just been turned away as a page may still be wanted as an asset."""
