"""crawld beside Scrapy, Scrapling, Crawlee and wget2: the same work, in turns, in one sitting."""

import argparse
import contextlib
import json
import shutil
import statistics
import sys
from functools import partial
from pathlib import Path

from tests.bench import rig, web
from tests.support import nginx, programs

OURS = ("crawld", "crawld, curl")


def write_secure_seeds(folder, addresses, port):
    (folder / "seeds.txt").write_text("".join(f"https://{address}:{port}/\n" for address in addresses))


@contextlib.contextmanager
def made_up(folder, **shape):
    with rig.serving(folder, **shape) as seen:
        yield seen
    seen["wanted"] = shape["hosts"] * shape["pages"]


@contextlib.contextmanager
def behind_nginx(folder, **shape):
    port, addresses = nginx.free_port(), list(map(web.address, range(shape["hosts"])))
    with made_up(folder, public_port=port, **shape) as seen:
        passing = f"location / {{ proxy_pass http://$server_addr:{seen['port']}; }}"
        with nginx.serving(folder / "nginx", addresses, port, passing):
            write_secure_seeds(folder, addresses, port)
            yield seen


@contextlib.contextmanager
def manuals(folder, hosts):
    """Each host has Python's manual. robots.txt keeps crawlers to its pages."""
    port, addresses, seen = nginx.free_port(), list(map(web.address, range(hosts))), {}
    site = f'root {programs.PYTHON_MANUAL}; location = /robots.txt {{ return 200 "User-agent: *\\nDisallow: /_\\n"; }}'
    with nginx.serving(folder / "nginx", addresses, port, site):
        write_secure_seeds(folder, addresses, port)
        yield seen
    served = {(host, path) for _, status, _, host, path in nginx.requests_in(folder / "nginx") if status == "200"}
    seen |= {"pages": sum(path.endswith(".html") for _, path in served), "wanted": hosts * 525}


# Each has its web, and the requests at once of each crawler that takes part.
WORK = {
    "no latency": (
        partial(made_up, hosts=50, pages=200),
        dict.fromkeys((*OURS, "Scrapy", "Scrapling", "Crawlee", "wget2"), 32),
    ),
    "200 ms": (partial(made_up, hosts=200, pages=50, latency=0.2), dict.fromkeys((*OURS, "wget2"), 256)),
    "a long tail": (partial(made_up, hosts=200, pages=50, latency=0.1, tail=1), dict.fromkeys((*OURS, "wget2"), 256)),
    "5,000 hosts": (
        partial(behind_nginx, hosts=5000, pages=3, latency=1.0),
        {"crawld": 500, "crawld, curl": 650, "wget2": 2000},
    ),
    "real pages": (partial(manuals, hosts=4), dict.fromkeys((*OURS, "Scrapy", "wget2"), 32)),
}


def command_of(crawler, python, at_once, ca_file):
    crawl = [*rig.CRAWLD, "crawl", "--seeds=seeds.txt", "--delay=0", f"--threads={at_once}"]
    crawl += [f"--set=ca_file={ca_file}"] * ca_file.exists()
    wget2 = ["wget2", "--no-config", "-q", "-r", "-l", "inf", f"--max-threads={at_once}", "-i", "seeds.txt"]
    return {
        "crawld": crawl,
        "crawld, curl": [*crawl, "--set=transport=curl"],
        "wget2": wget2 + [f"--ca-certificate={ca_file}", "--no-ocsp", "--no-ocsp-stapling"] * ca_file.exists(),
    }.get(crawler) or [python, rig.HERE / f"with_{crawler.lower()}.py", "seeds.txt", str(at_once)]


def measure(serving, crawler, python, at_once):
    with rig.scratch() as folder:
        with serving(folder) as seen:
            before = rig.spent()
            seconds, samples = rig.run(command_of(crawler, python, at_once, folder / "nginx/ca.pem"), folder)
            spent = rig.spent() - before
        if seen["pages"] < seen["wanted"]:
            print(f"{crawler} got {seen['pages']} of {seen['wanted']} pages:", file=sys.stderr)
            print((folder / "log").read_text()[-1000:], file=sys.stderr)
    return {
        "pages_per_second": round(seen["pages"] / seconds, 1),
        "milliseconds_a_page": round(1000 * spent / max(seen["pages"], 1), 2),
        "megabytes": max(samples, default=(0, 0))[0],
        "missed": max(seen["wanted"] - seen["pages"], 0),
        "most_at_once": seen.get("most_at_once", 0),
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
    parser.add_argument("--python", default=sys.executable, help="one that has the other crawlers")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="CRAWLER")
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK))
    parser.add_argument("--at-once", type=int, help="for all crawlers, to find their best")
    parser.add_argument("--chart", type=Path, metavar="SVG")
    options = parser.parse_args()
    if not options.only and not shutil.which("wget2"):
        sys.exit("wget2 is not installed")

    results = {}
    for _ in range(options.rounds):
        for name in options.work:
            serving, crawlers = WORK[name]
            for crawler, at_once in crawlers.items():
                if not options.only or crawler in options.only:
                    result = measure(serving, crawler, options.python, options.at_once or at_once)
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
    print("| Work | Crawler | Pages a second | Processor ms a page | Peak MB | Most at once on a host | Pages missed |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name, by_crawler in results.items():
        for crawler, runs in by_crawler.items():
            cost = statistics.median(run["milliseconds_a_page"] for run in runs)
            worst = " | ".join(str(max(run[key] for run in runs)) for key in ("megabytes", "most_at_once", "missed"))
            print(f"| {name} | {crawler} | {paces[name][crawler]:.0f} | {cost:.2f} | {worst} |")


if __name__ == "__main__":
    main()
