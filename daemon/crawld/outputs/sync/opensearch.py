"""OpenSearch and Elasticsearch, whose bulk API answers 200 and tells of each document apart."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from crawld.outputs.alerts.delivery import UndeliveredError
from crawld.outputs.sync.engine import DIGEST, KEYWORDS, OWNER, PAGE, SearchEngine, in_words, json_lines
from crawld.outputs.updates.documents import Document

_OWN = {name: {"type": "keyword"} for name in (OWNER, PAGE, DIGEST)}
# Chinese is indexed by characters and by pairs of them, and searched by pairs, so a word of any length is found.
_ANALYSIS = {
    "filter": {"pairs": {"type": "cjk_bigram", "output_unigrams": True}},
    "analyzer": {
        "crawld_index": {"tokenizer": "standard", "filter": ["cjk_width", "lowercase", "asciifolding", "pairs"]},
        "crawld_search": {"tokenizer": "standard", "filter": ["cjk_width", "lowercase", "asciifolding", "cjk_bigram"]},
    },
}
_TEXT = {"type": "text", "analyzer": "crawld_index", "search_analyzer": "crawld_search"}
_TYPES: dict[str, Any] = {
    **{name: {"type": "keyword", "ignore_above": 8191} for name in (*KEYWORDS, "published")},
    "jsonld": {"type": "object", "enabled": False},  # no two sites agree on its types
}


class OpenSearch(SearchEngine):
    def prepare(self, fields: Sequence[str]) -> None:
        index = f"/{self.target.index}"
        known = self.call("GET", f"{index}/_mapping", may_be_missing=True)
        if known is None:
            mappings = {
                "date_detection": False,
                "dynamic_templates": [{"text": {"match_mapping_type": "string", "mapping": _TEXT}}],
                "properties": _OWN | _TYPES,
            }
            self.call("PUT", index, {"settings": {"analysis": _ANALYSIS}, "mappings": mappings})
        elif not all(_OWN.keys() <= each["mappings"].get("properties", {}).keys() for each in known.values()):
            self.call("PUT", f"{index}/_mapping", {"properties": _OWN})

    def held(
        self, owner: str, pages: Collection[str] | None, fields: Sequence[str], step: int = 1000
    ) -> Iterator[Document]:
        filters = [{"term": {OWNER: owner}}, *([] if pages is None else [{"terms": {PAGE: list(pages)}}])]
        query = {"query": {"bool": {"filter": filters}}, "_source": fields, "size": step, "sort": [DIGEST]}
        while True:
            hits = self.call("POST", f"/{self.target.index}/_search?allow_partial_search_results=false", query)["hits"][
                "hits"
            ]
            yield from (hit["_source"] | {"id": hit["_id"]} for hit in hits)
            if len(hits) < step:
                return
            query["search_after"] = hits[-1]["sort"]

    def _write(self, documents: Sequence[Document]) -> dict[str, str]:
        return self._bulk([line for each in documents for line in ({"index": {"_id": each["id"]}}, each)])

    def delete(self, ids: Sequence[str]) -> None:
        self._bulk([{"delete": {"_id": each}} for each in ids])

    def _bulk(self, lines: list[Any]) -> dict[str, str]:
        """With a refresh, since what the index holds is asked by a search."""
        refused = {}
        for item in self.call("POST", f"/{self.target.index}/_bulk?refresh=true", json_lines(lines))["items"]:
            [(action, outcome)] = item.items()
            if error := outcome.get("error"):
                problem = f"{self.target.to} says: {in_words(error)}"
                if outcome["status"] != 400 or action == "delete" or error.get("type", "").startswith("index_"):
                    raise UndeliveredError(problem)
                refused[outcome["_id"]] = problem
        return refused
