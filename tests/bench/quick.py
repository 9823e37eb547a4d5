"""Processor time a page, as a multiple of wget2's, for first crawls and second nights. Then a profile by stage."""

import argparse
import re
import statistics
import sys
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from tests.bench import peers, rig

_WEB = partial(rig.serving, hosts=50, pages=200)
# Each has its web, its pages, and what its nights are called. wget2 has only a first night.
WORK = {
    "tokens": (partial(_WEB, tokens=1), 10_000, (None, "A recrawl in which each page has only a new token")),
    "etags": (partial(_WEB, etags=1), 10_000, ("A first crawl, 50 hosts of 200 pages", "A recrawl of 304s")),
    "real": (partial(peers.manuals, hosts=4), 2100, ("A first crawl of real pages over HTTPS",)),
    "changing": (partial(_WEB, changing=1, sections=1), 10_000, ("Small pages, first", "Small pages, all changed")),
}
_WAITING = re.compile(r"wait|batches|_PoolProcess._receive|Clock.wait_for|\S*_work_until_recycled|\S*_next_work")
_USUAL = ("tokens", "etags", "real")
# The innermost frame that matches names the stage.
_STAGES = {
    "imports": r"importlib\._bootstrap",
    "noise": r"parse/noise",
    "compression": r"parse/compression|parse/decompression",
    "links": r"parse/links",
    "parse": r"parse/(html|charset)",
    "checks": r"crawld/parse/",
    "comparison": r"crawld/compare/",
    "transport": r"crawld/http/",
    "messages": r"sandbox/wire|workers/(pool|child)",
    "worker": r"crawld/workers/",
    "store": r"crawld/store/",
    "recording": r"engine/record/",
    "frontier": r"engine/frontier/",
    "engine": r"crawld/(engine|features)/",
}


def nights(work, crawler, profile=False):
    """Each night's name, and its milliseconds a page or its stacks."""
    serving, pages, names = WORK[work]
    with rig.scratch() as folder, serving(folder):
        command = peers.command_of(crawler, None, 32, folder / "nginx/ca.pem")
        for night, name in enumerate(names[:1] if crawler == "wget2" else names):
            spy = [Path(sys.executable).with_name("py-spy"), "record", "--subprocesses", "--nonblocking"]
            spy += ["--full-filenames", "--format=raw", "--rate=200", "--output=stacks", "--"]
            before = rig.spent()
            rig.run([*spy * bool(profile and name), *command, *["--recrawl"] * night], folder)
            spent = 1000 * (rig.spent() - before) / pages
            if name or crawler == "wget2":
                yield name, (folder / "stacks").read_text() if profile else spent


def by_stage(stacks):
    samples = Counter()
    for line in stacks.splitlines():
        if _WAITING.match(line.rpartition(";")[2]):
            continue
        stack, _, count = line.rpartition(" ")
        frames = reversed(stack.split(";"))
        stages = (stage for frame in frames for stage, pattern in _STAGES.items() if re.search(pattern, frame))
        samples[next(stages, "other")] += int(count)
    return ", ".join(f"{stage} {count / samples.total():.0%}" for stage, count in samples.most_common(10))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--work", nargs="+", choices=WORK, default=_USUAL)
    parser.add_argument("--only", nargs="+", choices=peers.OURS, default=peers.OURS[::-1])
    parser.add_argument("--no-profile", action="store_true")
    parser.add_argument("--stacks", type=Path, metavar="FOLDER", help="keep the profile's stacks here")
    options = parser.parse_args()

    costs = defaultdict(lambda: defaultdict(list))
    for _ in range(options.rounds):
        for work in options.work:
            [(_, floor)] = nights(work, "wget2")
            for crawler in options.only:
                for name, cost in nights(work, crawler):
                    costs[name][crawler].append((cost, cost / floor))
    print("| Work |", " | ".join(f"{crawler}: ms | times wget2" for crawler in options.only), "|")
    for name, by_crawler in costs.items():
        medians = (map(statistics.median, zip(*runs, strict=True)) for runs in by_crawler.values())
        print(f"| {name} |", " | ".join(f"{cost:.2f} | {ratio:.1f}" for cost, ratio in medians), "|", flush=True)
    for work in () if options.no_profile else options.work:
        for night, (name, stacks) in enumerate(nights(work, options.only[0], profile=True)):
            print(f"{name}: {by_stage(stacks)}", flush=True)
            if options.stacks:
                (options.stacks / f"{work}{night}").write_text(stacks)


if __name__ == "__main__":
    main()
