"""A daemon that recrawls a changing web, run after run, until all that it uses has levelled off."""

import argparse
import contextlib
import json
import os
import random
import statistics
import sys
import time
from pathlib import Path

from tests.bench import rig
from tests.support.running import Crawld, children_of
from tests.support.service import Service
from tests.support.sites import Site, page, response

PAGES = 400
RUNS_IN_A_ROUND = 50
FEWEST_ROUNDS = 12
LEVEL_ROUNDS = 3
RISE_ALLOWED = 2.0  # kB a run, which is less than a byte for each page
# The others move with the pace of the runs and with the moment of the sample.
GROWTH_ALLOWED = {"memory MB": 1.01, "threads": 1.1, "open files": 1.1, "WAL MB": 1.1, "store MB": 1.1}


def _change(site, edition):
    """A third of the pages change, and twenty that are new replace twenty others."""
    routes = {path: reply for path, reply in site.routes.items() if not path.startswith("/news")}
    for number in range(PAGES):
        if edition == 0 or number % 3 == edition % 3:
            links = [f"/{child}" for child in range(4 * number + 1, min(4 * number + 5, PAGES))]
            # New links out of the scope fill the caches of links, so that their limits are reached early.
            links += [f"http://127.0.0.9/{site.address}/{number}/{edition}/{each}" for each in range(4)]
            text = random.Random(f"{site.address} {number} {edition}").randbytes(2000).hex()
            text += f"<i data-v-{text[:8]}></i>"  # a name that the parser has never met
            routes[f"/{number}"] = page(*links, text=text, Set_Cookie=f"visit={edition}")
    news = [f"/news-{edition}-{number}" for number in range(20)]
    routes |= {path: page(text=path) for path in news}
    site.routes = routes | {"/": page("/0", "/failing", *news), "/failing": response(status=500)}
    site.log.clear()


def _allocated_bytes(pid):
    """Without the pages of mapped files. The system takes those back at will, which could hide a leak."""
    _, resident, of_files, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
    return (resident - of_files) * os.sysconf("SC_PAGESIZE")


def _sample(pid, state):
    _, files = rig.usage(pid)
    threads = allocated = 0
    for each in (pid, *children_of(pid)):
        with contextlib.suppress(OSError):
            allocated += _allocated_bytes(each)
            threads += len(os.listdir(f"/proc/{each}/task"))
    wal, store = (round((state / name).stat().st_size / 1e6, 1) for name in ("crawld.db-wal", "crawld.db"))
    megabytes = round(allocated / 1e6, 1)
    return {"memory MB": megabytes, "threads": threads, "open files": files, "WAL MB": wal, "store MB": store}


def _samples_of_a_run(service):
    before = service.wait_idle("web")["run"]
    service.call("POST", "/run", json.dumps({"job": "web"}))
    while True:
        time.sleep(0.25)
        yield _sample(service.process.pid, service.crawld.state)
        if (job := service.job("web"))["state"] == "idle" and job["run"] > before:
            return


def _rise(peaks):
    """In kB a run: the slope of mean memory through the later half of the rounds. A slow leak hides among peaks."""
    means = [peak["mean MB"] for peak in peaks[len(peaks) // 2 :]]
    return statistics.linear_regression(range(len(means)), means).slope * 1000 / RUNS_IN_A_ROUND


def _growing(peaks):
    """What is on the rise, or what the latest rounds have raised over the peak of all rounds before them."""
    earlier, latest = peaks[:-LEVEL_ROUNDS], peaks[-LEVEL_ROUNDS:]
    raised = [
        key
        for key, factor in GROWTH_ALLOWED.items()
        if max(peak[key] for peak in latest) > factor * max((peak[key] for peak in earlier), default=0)
    ]
    return [*raised, "mean MB"] if _rise(peaks) > RISE_ALLOWED else raised


def soak(folder, most_rounds):
    """Returns the peaks of each round, with its mean memory."""
    sites, crawld, peaks = [Site(f"127.0.0.{number}") for number in range(1, 7)], Crawld(folder), []
    *web, hook = sites
    hook.otherwise = response()
    job = {"seeds": [site.url() for site in web], "schedule": "every 1m", "keep_versions": 2, "keep_history": "1m"}
    service = Service(crawld)
    service.configure("processes = 2", web=job | {"output": "files", "warc": "warc", "webhook": hook.url()})
    with contextlib.closing(crawld):
        for site in web:
            _change(site, 0)
        service.start()
        edition = 0
        for _ in range(most_rounds):
            samples = []
            for _ in range(RUNS_IN_A_ROUND):
                edition += 1
                for site in web:
                    _change(site, edition)
                samples += _samples_of_a_run(service)
            peaks.append({key: max(sample[key] for sample in samples) for key in GROWTH_ALLOWED})
            peaks[-1]["mean MB"] = round(statistics.fmean(sample["memory MB"] for sample in samples), 2)
            print(edition, peaks[-1], service.job("web")["pages"], "pages", flush=True)
            if len(peaks) >= FEWEST_ROUNDS and not _growing(peaks):
                break
        crawld.run("stop")
        assert crawld.problems() == [] and len(hook.log) >= edition
    return peaks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30, help=f"at most, each of {RUNS_IN_A_ROUND} runs")
    most_rounds = parser.parse_args().rounds
    if most_rounds < FEWEST_ROUNDS:
        parser.error(f"it takes {FEWEST_ROUNDS} rounds to tell a slow rise")
    with rig.scratch() as folder:
        peaks = soak(folder, most_rounds)
    print(f"memory moved by {_rise(peaks):+.1f} kB a run in the later half")
    if growing := _growing(peaks):
        sys.exit(f"still growing: {', '.join(growing)}")


if __name__ == "__main__":
    main()
