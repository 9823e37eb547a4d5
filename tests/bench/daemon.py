"""What the daemon, the dashboard and the readers cost."""

import argparse
import contextlib
import http.client
import json
import random
import resource
import statistics
import subprocess
import threading
import time
import zlib
from urllib.parse import urlencode, urlsplit

import crawld
from crawld import wiring
from crawld.engine.handlers import apply_plans
from crawld.engine.jobs import plans
from crawld.engine.runs import seeding
from crawld.model.lifecycles import UrlStep
from crawld.model.records import SEED_ADDED
from crawld.model.tasks import Page, Result
from crawld.parse import compression
from crawld.service import logs
from crawld.settings import config
from tests.bench import rig, strain
from tests.support.running import wait_for
from tests.support.sites import Site, response, stall


@contextlib.contextmanager
def serving(folder, *options):
    with (folder / "serve.log").open("wb") as log:
        process = subprocess.Popen([*rig.CRAWLD, "serve", "--state=crawld-state", *options], cwd=folder, stderr=log)
    try:
        wait_for(lambda: "serving" in (folder / "serve.log").read_text())
        yield process, crawld.Client(state=folder / "crawld-state")
    finally:
        process.terminate()
        process.wait()


def fetcher(folder):
    link = subprocess.check_output([*rig.CRAWLD, "dashboard"], cwd=folder, text=True).strip()

    def get(target):
        with contextlib.closing(http.client.HTTPConnection(urlsplit(link).netloc)) as connection:
            started = time.monotonic()
            connection.request("GET", target, headers={"Authorization": f"Bearer {link.partition('token=')[2]}"})
            response = connection.getresponse()
            assert response.read() and response.status == 200, target
        return time.monotonic() - started

    return get


def control():
    """An idle daemon with a schedule, a pause under full load, and a stop with hung fetches."""
    with rig.scratch() as folder:
        with (
            rig.serving(folder, 50, 5000) as seen,
            serving(folder, "--set=delay=0", "--set=schedule=@yearly") as (process, client),
        ):
            client.add([], job="idle")
            before = rig.cpu_seconds(process.pid)
            time.sleep(30)
            idle = (rig.cpu_seconds(process.pid) - before) / 30
            client.add((folder / "seeds.txt").read_text().split(), job="busy")
            time.sleep(6)
            typed = time.time()
            rig.run([*rig.CRAWLD, "pause"], folder)
            time.sleep(2)
        return {
            "idle_percent": round(100 * idle, 2),
            "last_response_after_pause": round(seen["last_at"] - typed, 2),
        } | _stop()


def _stop():
    site = Site()
    site.otherwise = stall()
    with rig.scratch() as folder, serving(folder, "--set=stop_grace=3", "--set=processes=2") as (process, client):
        client.add(site.url())
        wait_for(lambda: site.log)
        seconds = rig.run([*rig.CRAWLD, "stop"], folder)[0]
        assert process.wait(1) == 0
    site.stop()
    return {"stop_beyond_grace": round(seconds - 3, 2)}


def watched():
    """A crawl's pace in turns of four seconds with and without an overview that refreshes as a browser's does."""
    with (
        rig.scratch() as folder,
        rig.serving(folder, 50, 5000),
        serving(folder, "--set=delay=0", "--dashboard=127.0.0.1:0") as (_, client),
    ):
        get, is_open, has_ended = fetcher(folder), threading.Event(), threading.Event()

        def watch():
            while not has_ended.wait(1):
                if is_open.is_set():
                    get("/")

        get("/")
        client.add((folder / "seeds.txt").read_text().split())
        threading.Thread(target=watch, daemon=True).start()
        time.sleep(8)
        paces = {True: [], False: []}
        for turn in range(24):
            (is_open.set if turn % 4 in (1, 2) else is_open.clear)()
            before, started = client.status()["jobs"]["default"]["ok"], time.monotonic()
            time.sleep(4)
            paces[is_open.is_set()].append(
                (client.status()["jobs"]["default"]["ok"] - before) / (time.monotonic() - started)
            )
        has_ended.set()
    return {("open" if is_on else "closed"): round(statistics.mean(values)) for is_on, values in paces.items()}


def fill(state, pages, links_each):
    """Writes a finished-looking crawl straight into a store. Its URLs are never fetched."""
    logs.configure("error", "json")
    settings, dice = config.load(None, {"state": str(state)}), random.Random(1)
    urls = [f"http://127.0.0.{1 + number % 200}:9/doc/{number}.html" for number in range(pages)]
    body = b"<title>A page</title><p>Some text"
    with wiring.opened(settings) as opened:
        with opened.committer.transaction() as work:
            plan = plans.plan(settings, "default", None, overrides={}, fetching=False)
            apply_plans.apply(work, plan).job.record.paused = True
        for start in range(0, pages, 10_000):
            with opened.committer.transaction() as work:
                writer = work.writer("default")
                for row in writer.load(seeding.add(writer, urls[start : start + 10_000], SEED_ADDED)[0]).values():
                    page = Page(compression.digest(body), len(body), "text/html", compressed=compression.compress(body))
                    page.encoding, page.title = "utf-8", f"Page {row.id}"
                    page.compressed_links = compression.pack_links(dice.sample(urls, links_each))
                    writer.settle(row, UrlStep.CONFIRM)
                    row.version, row.fetched_at = writer.log(row, "new"), writer.now
                    writer.keep(row, row.version, Result(0, status=200, page=page))
    return urls


def large():
    """A million pages with ten million links: their rank, and each page of the dashboard."""
    with rig.scratch() as folder:
        urls = fill(folder / "crawld-state", 1_000_000, 10)
        seconds, samples = rig.run([*rig.CRAWLD, "links", "rank", "--limit=1", "--json"], folder)
        assert json.loads((folder / "log").read_text())["inlinks"]
        figures = {"rank_seconds": round(seconds), "rank_megabytes": max(samples)[0]}
        figures["export_megabytes"] = max(rig.run([*rig.CRAWLD, "export", "-o", "pages.csv"], folder)[1])[0]
        targets = ["/", "/ui/report", "/ui/pages", "/ui/pages?q=nowhere", "/ui/pages?outcome=gone"]
        targets += ["/ui/job", "/ui/settings", "/ui/activity"]
        targets += [f"/ui/page?{urlencode({'url': url})}" for url in (urls[-1], "http://127.0.0.1:9/unknown")]
        with serving(folder, "--dashboard=127.0.0.1:0"):
            get = fetcher(folder)
            return figures | {
                target: round(max(get(target) for _ in range(3)), 2) for target in [*targets, "/ui/links"]
            }


def triage():
    """The dashboard's first screen with 500 jobs, each with 14 runs."""
    site = Site()
    site.otherwise = lambda request: response(f"<p>{request.target} is at {len(site.log)}")
    with rig.scratch() as folder, serving(folder, "--set=delay=0", "--dashboard=127.0.0.1:0") as (_, client):
        for run in range(14):
            for name in (f"job{number}" for number in range(500)):
                client.run(name) if run else client.add([site.url(f"/{name}")], job=name)
            wait_for(lambda: not any(job["unfinished"] for job in client.status()["jobs"].values()), 300)
        get = fetcher(folder)
        figures = {target: [round(get(target), 2) for _ in range(5)] for target in ("/", "/?more=5")}
    site.stop()
    return figures


def bomb():
    """Ten gigabytes of zeros as one gzip body, beside an ordinary page."""
    packer = zlib.compressobj(9, wbits=31)
    start, block = (packer.compress(bytes(10_000_000)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    site = Site()
    site.routes = {"/plain": response("<p>ok"), "/bomb": response(start + block * 999, Content_Encoding="gzip")}
    figures = {}
    for path in site.routes:
        with rig.scratch() as folder:
            seconds = rig.run([*rig.CRAWLD, "crawl", site.url(path), "--delay=0"], folder)[0]
        figures[path] = {
            "seconds": round(seconds, 2),
            "megabytes": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000,
        }
    site.stop()
    return figures


def main():
    strained = (strain.idle_jobs, strain.jobs_on_one_host, strain.large_pages, strain.turns, strain.diff, strain.year)
    works = {work.__name__: work for work in (bomb, control, watched, triage, large, *strained, strain.flipped_bytes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=", ".join(works))
    for name in parser.parse_args().work or works:
        print(name, json.dumps(works[name]()), flush=True)


if __name__ == "__main__":
    main()
