"""Milliseconds for each reader through each interface, on a small store and on a large one, after two nights."""

import argparse
import statistics
import subprocess
import time
from functools import partial
from urllib.parse import urlencode

import crawld
from crawld.control.client import Client
from crawld.settings import config
from tests.bench import daemon, rig, web


def readers(url):
    """Each one's command, route and parameters, Python function and arguments, and page of the dashboard."""
    page, word = {"url": url}, web.RARE_WORD
    return {
        "status": (["status"], ("status", {}), None, "/"),
        "runs": (["runs"], ("runs", {}), None, None),
        "hosts": (["hosts"], ("hosts", {}), None, "/ui/activity"),
        "errors": (["errors"], ("errors", {}), None, "/ui/pages?outcome=failed"),
        "changes": (["changes"], ("changes", {}), (crawld.changes,), None),
        "report": (["report", "-o", "report.html"], None, None, "/ui/report"),
        "why": (["why", url], ("why", page), None, f"/ui/page?{urlencode(page)}"),
        "show": (["show", url], None, None, None),
        "diff": (["diff", url], ("diff", page), (crawld.diff, url), None),
        "history": (["history", url], ("history", page), (crawld.history, url), None),
        "search": (["search", word], ("search", {"q": word}), (crawld.search, word), f"/ui/pages/matches?q={word}"),
        "export": (["export"], None, (crawld.pages,), "/ui/pages.jsonl"),
        "links broken": (["links", "broken"], None, None, None),
        "verify": (["verify"], None, None, None),
    }


def milliseconds(action, rounds):
    times = []
    for _ in range(rounds):
        started = time.monotonic()
        action()
        times.append(time.monotonic() - started)
    return f"{1000 * statistics.median(times):,.0f}"


def measure(hosts, pages, rounds):
    with rig.scratch() as folder:
        run = partial(subprocess.run, cwd=folder, capture_output=True, check=True)
        with rig.serving(folder, hosts, pages, changing=1, sections=4):
            for night in range(2):
                rig.run([*rig.CRAWLD, "crawl", "--seeds=seeds.txt", "--delay=0", *["--recrawl"] * night], folder)
        url, state = (folder / "seeds.txt").read_text().split()[0], folder / "crawld-state"
        run([*rig.CRAWLD, "search", web.RARE_WORD])  # which builds the index
        with daemon.serving(folder, "--dashboard=127.0.0.1:0"):
            client, browse = Client(config.locate(None, {"state": str(state)}), None), daemon.fetcher(folder)
            for name, (command, route, function, target) in readers(url).items():
                actions = (
                    partial(run, [*rig.CRAWLD, *command]),
                    route and (lambda route=route: list(client.get(route[0], **route[1]))),
                    function and (lambda function=function: list(function[0](*function[1:], state=state))),
                    target and partial(browse, target),
                )
                cells = (milliseconds(action, rounds) if action else "" for action in actions)
                print(f"| `{name}` | {hosts * pages:,} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pages", type=int, default=20_000, help="of the large store")
    options = parser.parse_args()
    print("| Reader | Pages | Command | Socket | Python | Dashboard |")
    measure(2, 10, options.rounds)
    measure(50, options.pages // 50, options.rounds)
