"""Prints all that programs may rely on, a name to a line. It asks a running crawld, so it works with any version."""

import contextlib
import dataclasses
import http.server
import inspect
import json
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import click

import crawld
from crawld.cli.main import build
from crawld.settings import schema

_GET = "status runs errors hosts why diff changes search history updates alerts rehearsal export healthz metrics"
_POST = "pause resume run cancel accept add refresh retry prune purge set rename threads reload"
_PARAMETERS = (
    "job url run since limit q host format fields all outcome match unique items urls dry_run settings unset name "
    "at from to field grep chunks per_input"
)
_EXPORTED = """job url outcome status title description content_type encoding depth fetched_at stale seq html text
    markdown main_text summary published author language jsonld links reason detail final_url size rendered canonical
    duplicate_of id"""


def commands(command, words):
    yield f"command {words}"
    for parameter in command.params:
        yield from (f"flag {words} {flag}" for flag in parameter.opts + parameter.secondary_opts if flag[0] == "-")
        if isinstance(parameter.type, click.Choice):
            yield from (f"choice {words} {parameter.opts[-1]} {choice}" for choice in parameter.type.choices)
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{words} {name}")


def settings():
    for kind in (schema.DaemonSettings, schema.JobSettings, schema.HostSettings):
        yield from (f"setting {kind.__name__} {field.name}" for field in dataclasses.fields(kind))


def python_names():
    named = {name: getattr(crawld, name) for name in crawld.__all__}
    named |= {f"Client.{name}": value for name, value in vars(crawld.Client).items() if not name.startswith("_")}
    for name, value in named.items():
        yield f"python {name}"
        if inspect.isfunction(value) or value is crawld.Client:
            for place, each in enumerate(inspect.signature(value).parameters.values()):
                is_positional = each.kind is each.POSITIONAL_OR_KEYWORD
                yield from [f"python {name}({each.name})"] + [f"python {name}({each.name} at {place})"] * is_positional


def fields(value, path):
    for item in value if isinstance(value, list) else ():
        yield from fields(item, path)
    for key, item in value.items() if isinstance(value, dict) else ():
        yield f"field {path}.{key}"
        yield from fields(item, f"{path}.{key}")


class Site(http.server.BaseHTTPRequestHandler):
    visits = 0

    def do_GET(self):
        Site.visits += self.path == "/"
        body = f"<title>Home</title>Visit {'I' * Site.visits}<a href=/dead>link</a>".encode()
        self.send_response(200 if self.path == "/" else 404)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def call(state, method, target, body=None):
    text = "" if body is None else json.dumps(body)
    with socket.socket(socket.AF_UNIX) as channel:
        channel.connect(str(state / "control.sock"))
        channel.sendall(f"{method} /{target} HTTP/1.0\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode())
        head, _, response = channel.makefile("rb").read().decode().partition("\r\n\r\n")
    return int(head.split()[1]), response


def routes(state):
    """A parameter that no route knows makes each request harmless, and the error names the first that is unknown."""
    for method, names in (("GET", _GET), ("POST", _POST)):
        for route in names.split():
            ask = (
                (lambda keys, route=route: f"{route}?" + "&".join(f"{key}=1" for key in keys))
                if method == "GET"
                else None
            )
            if call(state, method, ask(["zzz"]) if ask else route, None if ask else {"zzz": 1})[0] == 404:
                continue
            yield f"route {method} /{route}"
            for name in _PARAMETERS.split():
                keys = [name, "zzz"]
                status, said = call(state, method, ask(keys) if ask else route, None if ask else dict.fromkeys(keys))
                if status == 400 and "bad request" in said and f"unknown field `{name}`" not in said:
                    yield f"route {method} /{route} {name}"


def responses(state, url):
    def run(*words):
        command = [sys.executable, "-m", "crawld", *words, "--json", f"--state={state}"]
        printed = subprocess.run(command, capture_output=True, text=True).stdout
        return [json.loads(line) for line in printed.splitlines()]

    reading = [["status"], ["runs"], ["hosts"], ["errors"], ["changes"], ["verify"], ["export"], ["links", "broken"]]
    of_a_url = [["why"], ["diff"], ["show"], ["history"], ["links", "out"], ["add"], ["refresh"]]
    for words in [*reading, *of_a_url, ["pause"], ["resume"], ["retry"], ["prune"]]:
        yield from fields(run(*words, *[url] * (words in of_a_url)), " ".join(words))
    for name in _EXPORTED.split():
        yield from [f"exported {name}"] * (call(state, "GET", f"export?fields={name}")[0] == 200)
    for name, labels in re.findall(r"(?m)^(crawld_\w+)(?:\{(.*)\})? ", call(state, "GET", "metrics")[1]):
        yield from (f"metric {name} {label}".strip() for label in re.findall(r'(\w+)="', labels) or [""])


def of_a_daemon():
    with tempfile.TemporaryDirectory() as folder, http.server.HTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        url, state = f"http://127.0.0.1:{site.server_port}/", Path(folder)
        for _ in range(2):
            summary = crawld.crawl(url, state=state, recrawl=True, delay=0, schedule="@yearly")
        yield from fields(summary, "crawl")
        command = [sys.executable, "-m", "crawld", "serve", f"--state={state}"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon:
            try:
                _run_once(state, daemon)
                yield from responses(state, url)
                yield from routes(state)
            finally:
                daemon.terminate()
        site.shutdown()


def _run_once(state, daemon):
    """So that the metrics of requests have values."""
    is_started = False
    while daemon.poll() is None:
        with contextlib.suppress(OSError):
            is_started = is_started or call(state, "POST", "run", {"job": "default"})[0] == 200
            if is_started and json.loads(call(state, "GET", "status")[1])["jobs"]["default"]["state"] == "idle":
                return
        time.sleep(0.05)


if __name__ == "__main__":
    print(*sorted({*commands(build(), "crawld"), *settings(), *python_names(), *of_a_daemon()}), sep="\n")
