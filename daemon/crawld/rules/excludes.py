"""Finds `exclude` patterns that would save requests which give no page."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from crawld.rules import urls

_CANDIDATES = 200
_MOST_PATTERNS = 5
_FEWEST_SAVED = 5
_FOLDERS = 3
_MOST_NOTED = 100_000
_ACTION = re.compile(r"[_+]?(edit|history|revisions|diff|source|raw|print|backlinks|info|talk|feed|embed|amp)", re.I)


def escaped(text: str) -> str:
    """Less than `re.escape` escapes, since people read and keep these patterns."""
    return re.sub(r"([.^$*+?{}\[\]\\|()])", r"\\\1", text)


def parameter_names(url: str) -> frozenset[str]:
    return frozenset(pair.partition("=")[0] for pair in url.partition("?")[2].split("&") if pair)


def _parts(url: str) -> list[str]:
    return [part for part in urls.target(url).partition("?")[0].split("/") if part]


class Views:
    """Tells the URLs that only show a page in another way: to edit, to print or to sort it, or what links to it."""

    def __init__(self) -> None:
        self._parameters: set[frozenset[str]] = {frozenset()}
        self._names: set[str] = set()

    def note_pages(self, pages: Iterable[str]) -> None:
        for url in pages if len(self._names) + len(self._parameters) < _MOST_NOTED else ():
            self._parameters.add(parameter_names(url))
            self._names.update(_parts(url)[-1:])

    def __contains__(self, url: str) -> bool:
        """A view has parameters that no page has, or a page's name with one more part before or behind it."""
        if parameter_names(url) not in self._parameters:
            return True
        *_, before, last = ["", "", *_parts(url)]
        return last in self._names or (before in self._names and _ACTION.fullmatch(last) is not None)


def _patterns_of(url: str) -> Iterator[str]:
    path, _, query = urls.target(url).partition("?")
    for pair in query.split("&")[:10]:
        name, equals, value = pair.partition("=")
        if equals and len(pair) < 100:
            yield f"[?&]{escaped(name)}="
            yield f"[?&]{escaped(name)}={escaped(value)}(&|$)"
    *folders, name = path[1:].split("/")
    for count in range(1, min(len(folders), _FOLDERS) + 1):
        yield f"://[^/]+/{escaped('/'.join(folders[:count]))}/"
    if last := name or (folders and f"{folders[-1]}/"):
        yield rf"/{escaped(last)}(\?|$)"
    if namespace := re.match(r"\w+:", name):  # such as a wiki's Special:
        yield f"/{namespace[0]}"
    if ending := re.search(r"\.\w{1,5}$", name):
        yield rf"\{ending[0]}(\?|$)"


class Savings:
    """Starts with every pattern that the wasted URLs have in common, and strikes out those that would cost a page."""

    def __init__(self, wasted: list[str]) -> None:
        self._wasted = wasted
        counts = Counter(pattern for url in wasted for pattern in dict.fromkeys(_patterns_of(url)))
        common = [pattern for pattern, count in counts.most_common(_CANDIDATES) if count >= _FEWEST_SAVED]
        self._candidates = list(map(re.compile, common))

    @property
    def has_candidates(self) -> bool:
        return bool(self._candidates)

    def protect(self, wanted: Iterable[str]) -> None:
        for url in wanted:
            self._candidates = [pattern for pattern in self._candidates if not pattern.search(url)]

    def best(self) -> tuple[list[str], list[str]]:
        """A few patterns, and the wasted URLs that they match."""
        left, chosen = self._wasted, list[str]()
        while self._candidates and len(chosen) < _MOST_PATTERNS:
            pattern = max(self._candidates, key=lambda pattern: sum(1 for url in left if pattern.search(url)))
            rest = [url for url in left if not pattern.search(url)]
            if len(left) - len(rest) < _FEWEST_SAVED:
                break
            chosen.append(pattern.pattern)
            left = rest
        unsaved = set(left)
        return chosen, [url for url in self._wasted if url not in unsaved]
