"""The places at which features join the engine. `wiring.py` fills them, so the engine imports no feature.

A page is checked in the worker, by the table in parse/checks.py.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from crawld.engine.commands import Command
from crawld.engine.dispatch.after_fetch import AfterFetch, Services
from crawld.engine.handlers.table import FeatureHandler
from crawld.engine.record.embeds import Embeds
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.phases import ClosingStep


@dataclass(frozen=True)
class Features:
    after_fetch: Callable[[Services], AfterFetch]  # what may come between a page's response and its record
    embeds: Callable[[JobWriter], Embeds]  # records, within a transaction, the URLs that pages embed
    closing_steps: Sequence[ClosingStep]  # end a run, in this order
    handlers: Mapping[type[Command], FeatureHandler]
