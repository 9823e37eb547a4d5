"""Puts the engine together for a state: its lock, its store, its clock, its coordinator and its features."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import structlog

from crawld.cluster.peers import Peers
from crawld.engine.clock import Clock
from crawld.engine.commands import Accept, NotePoll, PollNow, TakePoll
from crawld.engine.committer import Committer
from crawld.engine.coordinator import Coordinator
from crawld.engine.dispatch.in_flight import MakeWorkers
from crawld.engine.loop import Engine
from crawld.engine.seams import Features
from crawld.features.assets import unused_assets
from crawld.features.assets.asset_queue import AssetQueue
from crawld.features.changes import moves
from crawld.features.history import manifest
from crawld.features.holdback import accept_command, expiry, review
from crawld.features.polls import news
from crawld.features.revisits import freshness, sitemap_dates, validators
from crawld.features.stages import Stages
from crawld.features.verdict import verdict
from crawld.settings.config import Config
from crawld.store import connection, formats
from crawld.store.folder import Lock
from crawld.store.writer import Store
from crawld.workers.pool import Pool

log = structlog.get_logger()

FEATURES = Features(
    after_fetch=Stages,
    embeds=AssetQueue,
    closing_steps=(
        validators.check,
        sitemap_dates.audit,
        review.review_pending_changes,
        sitemap_dates.judge,
        expiry.expire,
        unused_assets.withdraw,
        moves.pair,
        freshness.measure,
        manifest.write,
        verdict.give,
    ),
    handlers={Accept: accept_command.accept, TakePoll: news.take, NotePoll: news.note, PollNow: news.hasten},
)


@dataclass(frozen=True)
class State:
    """A state that this process is the writer of."""

    store: Store
    committer: Committer
    clock: Clock
    coordinator: Coordinator

    def engine(self, make_workers: MakeWorkers | None = None) -> Engine:
        make_workers = make_workers or partial(Pool, scratch=self.committer.jobs.config.daemon.state)
        return Engine(self.store, self.committer, self.clock, self.coordinator, make_workers)


def log_upgrade(**facts: object) -> None:
    log.warning("upgrading_store", **facts)


@contextmanager
def opened(
    config: Config,
    socket: Path | None = None,
    *,
    is_serving: bool = False,
    clock: Clock | None = None,
    on_upgrade: formats.Progress = log_upgrade,
) -> Iterator[State]:
    """It has a `socket` if it is going to fetch."""
    clock = clock or Clock()
    with ExitStack() as held:
        held.callback(Lock(config.daemon.state, socket).close)
        store = held.enter_context(Store(connection.for_writing(config.daemon, on_upgrade)))
        clock.start(store.meta("clock_skew", 0.0))
        if store.db.is_shared and socket:
            from crawld.cluster.node import Node  # it needs the `postgres` extra

            node = Node(store, clock, config.daemon)
            committer = Committer(store, config, clock, node, FEATURES, is_serving=is_serving)
            held.callback(node.leave)
            node.join()
            yield State(store, committer, clock, node)
        else:
            coordinator = Peers(store, clock) if store.db.is_shared else Coordinator()
            committer = Committer(store, config, clock, coordinator, FEATURES, is_serving=is_serving)
            yield State(store, committer, clock, coordinator)
