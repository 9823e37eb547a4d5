"""A daemon that recrawls a changing web each minute. What it uses must level off."""

import argparse
import contextlib
import os
import random
import sys
import time

from tests.bench import rig
from tests.support.running import Crawld, children_of
from tests.support.service import Service
from tests.support.sites import Site, answer, page

PAGES = 400
GROWTH_ALLOWED = 1.1


def _change(site, minute):
    """A third of the pages change, and twenty that are new replace twenty others."""
    for number in range(PAGES):
        if minute == 0 or number % 3 == minute % 3:
            links = [f"/{child}" for child in range(4 * number + 1, min(4 * number + 5, PAGES))]
            text = random.Random(f"{site.address} {number} {minute}").randbytes(2000).hex()
            site.routes[f"/{number}"] = page(*links, text=text, Set_Cookie=f"visit={minute}")
    news = [f"/news-{minute}-{number}" for number in range(20)]
    site.routes = {path: reply for path, reply in site.routes.items() if not path.startswith("/news")}
    site.routes |= {path: page(text=path) for path in news}
    site.routes |= {"/": page("/0", "/failing", *news), "/failing": answer(status=500)}
    site.log.clear()


def _sample(pid, state):
    megabytes, files = rig.usage(pid)
    threads = 0
    for each in (pid, *children_of(pid)):
        with contextlib.suppress(OSError):
            threads += len(os.listdir(f"/proc/{each}/task"))
    wal, store = (round((state / name).stat().st_size / 1e6, 1) for name in ("crawld.db-wal", "crawld.db"))
    return {"memory MB": megabytes, "threads": threads, "open files": files, "WAL MB": wal, "store MB": store}


def soak(folder, minutes):
    """Returns the peaks of each minute."""
    sites, crawld, peaks = [Site(f"127.0.0.{number}") for number in range(1, 7)], Crawld(folder), []
    *web, hook = sites
    hook.otherwise = answer()
    job = {"seeds": [site.url() for site in web], "schedule": "every 1m", "keep_versions": 2, "keep_history": "3m"}
    service = Service(crawld)
    service.configure("processes = 2", web=job | {"output": "files", "warc": "warc", "webhook": hook.url()})
    with contextlib.closing(crawld):
        for site in web:
            _change(site, 0)
        service.start()
        started = time.monotonic()
        for minute in range(1, minutes + 1):
            samples = []
            while time.monotonic() < started + 60 * minute - 5:
                time.sleep(0.5)
                samples.append(_sample(service.process.pid, crawld.state))
            peaks.append({key: max(sample[key] for sample in samples) for key in samples[0]})
            print(minute, peaks[-1], service.wait_idle("web", minute)["pages"], "pages", file=sys.stderr, flush=True)
            for site in web:
                _change(site, minute)
        crawld.run("stop")
        assert crawld.problems() == [] and len(hook.log) >= minutes
    return peaks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    minutes = parser.parse_args().minutes
    with rig.scratch() as folder:
        peaks = soak(folder, minutes)
    thirds = [peaks[minutes * n // 3 : minutes * (n + 1) // 3] for n in range(3)]
    table = {key: [max(peak[key] for peak in third) for third in thirds] for key in peaks[0]}
    for key, figures in table.items():
        print(key, *figures, sep=" | ")
    if growing := [key for key, (_, middle, last) in table.items() if last > GROWTH_ALLOWED * middle]:
        sys.exit(f"still growing: {', '.join(growing)}")


if __name__ == "__main__":
    main()
