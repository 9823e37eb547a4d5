"""What a start knows of how the last process ended, and what follows from that."""

from crawld.engine.crawl import Crawl

_BARREN_STARTS = 2


class Session:
    """After two crashes that came between sending and any progress, a page may be what kills the process.

    Then claims commit before they are sent, one at a time, and count as attempts.
    """

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        last = crawl.store.meta(crawl.own("session"), {"stage": "stopped", "barren": 0})
        self.was_unclean = last["stage"] != "stopped"
        self._barren: int = last["barren"] + (last["stage"] == "sending")
        self._careful_left = 2 * crawl.config.daemon.threads if self._barren >= _BARREN_STARTS else 0
        self._stage = "started"
        if self.was_unclean:
            crawl.hosts.unclean_start = crawl.clock.now()
        with crawl.transaction():
            self._save()

    @property
    def is_careful(self) -> bool:
        return self._careful_left > 0

    def before_sending(self) -> None:
        if self._stage == "started":
            self._stage = "sending"
            with self._crawl.transaction():
                self._save()

    def note_progress(self, results: int) -> None:
        """Within the transaction that commits them."""
        self._careful_left -= results
        if results and self._stage != "working":
            self._stage, self._barren = "working", 0
            self._save()

    def end(self) -> None:
        self._stage, self._barren = "stopped", 0
        with self._crawl.transaction():
            self._save()

    def _save(self) -> None:
        self._crawl.store.set_meta(self._crawl.own("session"), {"stage": self._stage, "barren": self._barren})
