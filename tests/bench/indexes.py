"""How fast `sync` is beside the export, and what Parquet costs: `python -m tests.bench.indexes [WORK]...`."""

import contextlib
import json
import statistics
import sys

import duckdb

from crawld.service import logs
from tests.bench import daemon, rig
from tests.support import engines, programs
from tests.support.running import Crawld, as_toml


def sync(crawld, turns=3):
    """Seconds for Python's manual. The engine's own are for the same documents in one request."""
    with programs.serving_folder(programs.PYTHON_MANUAL) as url:
        crawld.crawl(url)
    figures = {}

    def timed(*command):
        return rig.run([*rig.CRAWLD, *command], crawld.folder)[0]

    for kind in (engines.Meilisearch, engines.OpenSearch):
        with contextlib.closing(kind()) as engine:
            engine.start()
            for rows, option in (("pages", "--fields=id,url,title,description,main_text"), ("chunks", "--chunks")):
                rounds = []
                for turn in range(turns):
                    target = as_toml([engine.target(index := f"{rows}{turn}", rows=rows)])
                    synced = timed("sync", "default", f"--set=sync={target}")
                    rounds.append((timed("export", option, "-o", "out"), synced, engine.seconds_to_copy(index)))
                medians = (round(statistics.median(each), 1) for each in zip(*rounds, strict=True))
                figures[f"{engine.name} {rows}"] = dict(zip(("export", "sync", "engine"), medians, strict=True))
    return figures


def parquet(crawld):
    daemon.fill(crawld.state, 1_000_000, 1)
    seconds, samples = rig.run([*rig.CRAWLD, "export", "-o", "pages.parquet"], crawld.folder, every=0.1)
    table = duckdb.read_parquet(str(crawld.folder / "pages.parquet"))
    types = dict(zip(table.columns, map(str, table.types), strict=True))
    return {"seconds": round(seconds), "megabytes": max(samples)[0], "rows": len(table), "types": types}


if __name__ == "__main__":
    logs.configure("error", "text")
    works = {work.__name__: work for work in (sync, parquet)}
    for name in sys.argv[1:] or works:
        with rig.scratch() as folder, contextlib.closing(Crawld(folder)) as runner:
            print(name, json.dumps(works[name](runner)), flush=True)
