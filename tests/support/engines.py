"""Real search engines, from the conda environment that .ci/run makes."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import requests

from crawld.outputs.sync.syncer import engine_for
from crawld.settings.sync import targets
from tests.support.running import wait_for

HOME = Path("/var/tmp/crawld-test-engines")
OWN_FIELDS = ("crawld_owner", "crawld_page", "crawld_digest", "crawld_words")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Engine:
    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="engine-")), free_port()
        self.url, self.process = f"http://127.0.0.1:{self.port}", None
        self.http = requests.Session()
        self.http.trust_env = False

    def call(self, method, path, body=None):
        response = self.http.request(method, self.url + path, json=body, timeout=60)
        response.raise_for_status()
        return response.json()

    def _spawn(self, command, health, **options):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **options)

        def is_up():
            assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]
            try:
                return self.call("GET", health)
            except requests.RequestException:
                return False

        wait_for(is_up, 240)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)

    def target(self, index, **more):
        return {"to": self.name, "url": self.url, "index": index} | more

    def seconds_to_copy(self, index):
        """Into a new index, with nothing else at work."""
        [target] = targets(self.target(f"{index}-copy"))
        documents, client, started = self.documents(index), engine_for(target, None), time.monotonic()
        client.prepare([name for name in documents[0] if name not in OWN_FIELDS])
        assert client.write(documents) == {}
        return time.monotonic() - started

    def contents(self, index):
        """By id, without crawld's own fields."""
        return {each["id"]: {k: v for k, v in each.items() if k not in OWN_FIELDS} for each in self.documents(index)}


class Meilisearch(Engine):
    name, key = "meilisearch", "a-key-of-at-least-sixteen-bytes"

    def start(self):
        self.http.headers["Authorization"] = f"Bearer {self.key}"
        options = ["--no-analytics", f"--http-addr=127.0.0.1:{self.port}", f"--master-key={self.key}"]
        self._spawn([HOME / "bin/meilisearch", *options, "--log-level=WARN"], "/health")

    def target(self, index, **more):
        return super().target(index, auth={"token": self.key}) | more

    def _done(self, task):
        wait_for(lambda: self.call("GET", f"/tasks/{task['taskUid']}")["status"] == "succeeded")

    def documents(self, index):
        return self.call("GET", f"/indexes/{index}/documents?limit=1000000")["results"]

    def search(self, index, words):
        return [hit["url"] for hit in self.call("POST", f"/indexes/{index}/search", {"q": words})["hits"]]

    def put(self, index, document):
        self._done(self.call("POST", f"/indexes/{index}/documents?primaryKey=id", [document]))

    def remove(self, index, key):
        self._done(self.call("DELETE", f"/indexes/{index}/documents/{key}"))

    def drop(self, index):
        self._done(self.call("DELETE", f"/indexes/{index}"))

    def writes(self, index):
        tasks = self.call("GET", f"/tasks?indexUids={index}&types=documentAdditionOrUpdate&limit=100000")["results"]
        return sum(task["details"]["receivedDocuments"] for task in tasks)

    def be_strict(self, index):
        """From now on it refuses a document whose `_geo` is text."""
        self._done(self.call("PUT", f"/indexes/{index}/settings/sortable-attributes", ["_geo"]))


class OpenSearch(Engine):
    name = "opensearch"

    def start(self):
        home, config = HOME / "libexec/opensearch", self.folder / "config"
        user = {"user": "nobody", "group": "nogroup"} if os.geteuid() == 0 else {}  # it will not run as root
        if not config.exists():
            shutil.copytree(home / "config", config)
            options = (config / "jvm.options").read_text().splitlines()
            (config / "jvm.options").write_text("\n".join(line for line in options if "Xlog" not in line))
            for name in ("plugins", "extensions"):
                (home / name).mkdir(exist_ok=True)
            for path in [self.folder, *self.folder.rglob("*")] if user else ():
                shutil.chown(path, **user)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": free_port(),
            "path.data": self.folder / "data",
            "path.logs": self.folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        environment = {
            "PATH": os.environ["PATH"],
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_JAVA_HOME": str(HOME / "lib/jvm"),
            "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
            "OPENSEARCH_TMPDIR": str(self.folder),
        }
        command = [home / "bin/opensearch", *(f"-E{key}={value}" for key, value in settings.items())]
        self._spawn(
            command,
            "/_cluster/health?wait_for_status=yellow&wait_for_no_initializing_shards=true",
            env=environment,
            **user,
        )

    def documents(self, index):
        return [hit["_source"] for hit in self.call("GET", f"/{index}/_search?size=10000")["hits"]["hits"]]

    def search(self, index, words):
        query = {"query": {"multi_match": {"query": words, "operator": "and", "lenient": True}}}
        return [hit["_source"]["url"] for hit in self.call("POST", f"/{index}/_search", query)["hits"]["hits"]]

    def put(self, index, document):
        self.call("PUT", f"/{index}/_doc/{document['id']}?refresh=true", document)

    def remove(self, index, key):
        self.call("DELETE", f"/{index}/_doc/{key}?refresh=true")

    def drop(self, index):
        self.call("DELETE", f"/{index}")

    def writes(self, index):
        return self.call("GET", f"/{index}/_stats/indexing")["_all"]["primaries"]["indexing"]["index_total"]

    def be_strict(self, index):
        self.call("PUT", f"/{index}/_mapping", {"properties": {"_geo": {"type": "integer"}}})
