"""What `crawld sync` does. It may work beside a daemon: each follows the log to its end, which undoes any race."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from crawld.engine.commands import MoveCursor
from crawld.model.findings import EXAMPLES
from crawld.model.records import Cursor
from crawld.outputs.sync.engine import KEYS, SearchEngine
from crawld.outputs.sync.syncer import Syncer
from crawld.store.reader import Reader


def catch_up(
    store: Reader, syncer: Syncer, name: str, *, rebuild: bool, commit: Callable[[MoveCursor], None]
) -> dict[str, Any]:
    with store.snapshot():
        job, _ = syncer.comparison(store)
        cursor = store.cursors(job.id).get(name) or Cursor(job.id, name)
    if rebuild:
        cursor.state["basis"], syncer.rewrites = "", True
    while progress := syncer.step(lambda: nullcontext(store), cursor):
        cursor = progress.cursor
        syncer.rewrites &= "sweep" in cursor.state
        commit(MoveCursor(job.name, cursor, delivered=progress.delivered, failed=progress.failed))
    counts = {key: syncer.counts[key] for key in ("sent", "deleted", "refused")}
    return counts | {"refusal": cursor.state["refusal"] if counts["refused"] else None}


def check(store: Reader, syncer: Syncer, engine: SearchEngine) -> dict[str, Any]:
    """Writes nothing. It compares the documents themselves, and so finds one that was edited in the index."""
    counts, examples = Counter[str](), dict[str, None]()

    def note(url: str, **found: int) -> None:
        counts.update(found)
        if any(found.values()) and len(examples) < EXAMPLES:
            examples[url] = None

    with store.snapshot():
        job, comparison = syncer.comparison(store)
        for rows in store.batches(job, "pages", 2000):
            for each in comparison.of(rows, with_content=True):
                outdated = each.outdated(by_content=True)
                missing = sum(document["id"] not in each.held for document in outdated)
                counts["documents"] += len(each.wanted)
                note(
                    each.row.url,
                    missing=missing,
                    different=len(outdated) - missing + bool(each.problem),
                    surplus=len(each.surplus),
                )
        for stray in comparison.strays(engine.held(comparison.owner, None, KEYS)):
            note(stray.get("url") or stray["id"], surplus=1)
    figures = {key: counts[key] for key in ("documents", "missing", "different", "surplus")}
    return {"equal": not examples, **figures, "examples": list(examples)}
