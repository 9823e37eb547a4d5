"""Many nights of the Python manual, with a new token in every page and some pages edited each night."""

import argparse
import json
import random
import secrets
import statistics
import subprocess
import time
from pathlib import Path

from crawld.outputs import lookup
from crawld.outputs.exports import pages
from crawld.service import logs
from crawld.store.reader import Reader
from tests.bench import rig
from tests.support import programs
from tests.support.nights import word
from tests.support.running import Crawld
from tests.support.sites import Site, response

EDITED_EACH_NIGHT = "/library/json.html"


class Manual:
    def __init__(self, site, every):
        root, self._dice = Path(programs.PYTHON_MANUAL), random.Random(1)
        paths = {f"/{path.relative_to(root)}" for path in sorted(root.rglob("*.html"))[::every]} | {EDITED_EACH_NIGHT}
        self.pages = {path: (root / path[1:]).read_bytes() for path in sorted(paths)}
        site.otherwise = self._serve

    def _serve(self, request):
        if (body := self.pages.get(request.target)) is None:
            return response(status=404)
        token = f'<meta name="csrf-token" content="{secrets.token_hex(16)}"></head>'
        return response(body.replace(b"</head>", token.encode(), 1))

    def edit(self, night, share):
        """One sentence of each page is new."""
        count = int(share * len(self.pages) + self._dice.random())
        for path in {EDITED_EACH_NIGHT, *self._dice.sample(sorted(self.pages), max(count - 1, 0))}:
            parts = self.pages[path].split(b"</p>")
            sentence = f" On night {night}, {' '.join(word(self._dice.randrange(9999)) for _ in range(10))}."
            parts[self._dice.randrange(max(len(parts) - 1, 1))] += sentence.encode()
            self.pages[path] = b"</p>".join(parts)


def megabytes(crawld):
    return round(sum(path.stat().st_size for path in crawld.state.rglob("*") if path.is_file()) / 1e6, 2)


def median_seconds(work):
    def timed():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return round(statistics.median(timed() for _ in range(5)), 4)


def readings(crawld, url):
    def read(run):
        with Reader.open(crawld.place) as store, store.snapshot():
            _, row = lookup.known_url(store, None, url)
            assert pages.body_of(store, *pages.stored_page(store, row, run))

    def command(*words):
        return lambda: subprocess.run([*rig.CRAWLD, *words], cwd=crawld.folder, check=True, capture_output=True)

    oldest = crawld.get("runs")[1]["run"]
    return {
        "versions": len(crawld.get("history", url=url)),
        "oldest version": median_seconds(lambda: read(oldest)),
        "history": median_seconds(command("history", url)),
        "history --grep": median_seconds(command("history", url, "--grep", "on night 100,")),
        "history --field title": median_seconds(command("history", url, "--field=title")),
        "export": median_seconds(command("export", "--fields=url,html")),
        "export --run": median_seconds(command("export", "--fields=url,html", f"--run={oldest}")),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=900)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth page")
    options = parser.parse_args()
    logs.configure("error", "text")
    site, real_time, night = Site(), time.time, 1
    manual = Manual(site, options.every)
    time.time = lambda: real_time() + (night - options.nights) * 86400
    with rig.scratch() as folder:
        crawld = Crawld(folder)
        crawld.crawl(*map(site.url, manual.pages), per_host=4, exclude=r"(?<!\.html)$")
        print(json.dumps({"night": 1, "pages": len(manual.pages), "megabytes": megabytes(crawld)}), flush=True)
        for night in range(2, options.nights + 1):
            manual.edit(night, 0.02)
            summary = crawld.crawl(recrawl=True)["last_finished"]
            crawld.post("prune")
            site.log.clear()
            if night % 50 == 0 or night in (365, options.nights):
                found = readings(crawld, site.url(EDITED_EACH_NIGHT)) if night == min(365, options.nights) else {}
                facts = {"night": night, "changed": summary["changed"], "seconds": summary["seconds"]}
                print(json.dumps(facts | {"megabytes": megabytes(crawld)} | found), flush=True)
    site.stop()


if __name__ == "__main__":
    main()
