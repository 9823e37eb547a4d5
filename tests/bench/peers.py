"""crawld beside Scrapy, Crawlee and wget2: the same work, in turns, in one sitting."""

import argparse
import json
import shutil
import statistics
import sys
from pathlib import Path

from tests.bench import rig

WORK = {
    "no latency": {"hosts": 50, "pages": 200, "latency": 0.0, "at_once": 32},
    "200 ms latency": {"hosts": 200, "pages": 50, "latency": 0.2, "at_once": 256},
}


def commands(python, at_once):
    crawl = [*rig.CRAWLD, "crawl", "--seeds=seeds.txt", "--delay=0", f"--threads={at_once}"]
    return {
        "crawld": crawl,
        "crawld, one process": [*crawl, "--set=processes=1"],
        "Scrapy": [python, rig.HERE / "with_scrapy.py", "seeds.txt", str(at_once)],
        "Crawlee": [python, rig.HERE / "with_crawlee.py", "seeds.txt", str(at_once)],
        "wget2": ["wget2", "--no-config", "-q", "-r", "-l", "inf", f"--max-threads={at_once}", "-i", "seeds.txt"],
    }


def measure(command, hosts, pages, latency, at_once):
    with rig.scratch() as folder:
        with rig.serving(folder, hosts, pages, latency) as seen:
            seconds, samples = rig.run(command, folder)
        if seen["pages"] != hosts * pages:
            sys.exit(f"{command} got {seen['pages']} of {hosts * pages} pages:\n{(folder / 'log').read_text()[-2000:]}")
    return {
        "pages_per_second": round(seen["pages"] / seconds, 1),
        "megabytes": max(samples, default=(0, 0))[0],
        **{key: seen[key] for key in ("most_at_once", "forbidden", "repeats")},
    }


def chart(paces):
    shapes, y = [], 8
    for name, pace in paces.items():
        shapes.append(f'<text x="12" y="{y + 18}" font-weight="bold">Pages a second, {name}</text>')
        y += 28
        for crawler, value in sorted(pace.items(), key=lambda pair: -pair[1]):
            width, colour = 440 * value / max(pace.values()), "#0f766e" if "crawld" in crawler else "#9aa6b4"
            shapes.append(f'<text x="160" y="{y + 14}" text-anchor="end">{crawler}</text>')
            shapes.append(f'<rect x="168" y="{y}" width="{width:.0f}" height="18" rx="2" fill="{colour}"/>')
            shapes.append(f'<text x="{174 + width:.0f}" y="{y + 14}">{value:,.0f}</text>')
            y += 24
        y += 8
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" width="670" height="{y}" font-family="sans-serif" font-size="13">'
    return "\n".join([frame, '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="one that has Scrapy and Crawlee")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="CRAWLER")
    parser.add_argument("--chart", type=Path, metavar="SVG")
    options = parser.parse_args()
    if not options.only and not shutil.which("wget2"):
        sys.exit("wget2 is not installed")

    results = {}
    for _ in range(options.rounds):
        for name, work in WORK.items():
            for crawler, command in commands(options.python, work["at_once"]).items():
                if not options.only or crawler in options.only:
                    result = measure(command, **work)
                    results.setdefault(name, {}).setdefault(crawler, []).append(result)
                    print(name, crawler, json.dumps(result), sep=": ", file=sys.stderr, flush=True)

    paces = {
        name: {
            crawler: statistics.median(run["pages_per_second"] for run in runs) for crawler, runs in by_crawler.items()
        }
        for name, by_crawler in results.items()
    }
    if options.chart:
        options.chart.write_text(chart(paces))
    print("| Work | Crawler | Pages a second | crawld's ratio | Most at once on a host | Peak MB |")
    print("|---|---|--:|--:|--:|--:|")
    for name, by_crawler in results.items():
        pace = paces[name]
        for crawler, runs in by_crawler.items():
            most, megabytes = (max(run[key] for run in runs) for key in ("most_at_once", "megabytes"))
            ratio = pace.get("crawld", 0) / pace[crawler]
            print(f"| {name} | {crawler} | {pace[crawler]:.0f} | {ratio:.2f} | {most} | {megabytes} |")


if __name__ == "__main__":
    main()
