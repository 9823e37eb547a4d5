"""Prepares texts and queries for a search alike, and cuts snippets."""

import re
import unicodedata

UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"

_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_STOP_IN_A_RUN = re.compile(f"(?<=[{UNSPACED}])[,.;:!?、。]+(?=[{UNSPACED}])")
_STOP = " ǀ "  # a letter, so that it takes a place between two others
_ACCENTS = re.compile(r"[\u0300-\u036f\u00ad\u200b]")
_TERM = re.compile(r'["“]([^"”]+)["”]|(\S+)')
_MOST_TERMS = 50
_SNIPPET = 200
_BEFORE = 50


def folded(said: str) -> str:
    """Without case, accents and full-width forms. It keeps its lines."""
    if said.isascii():
        return said.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", said).casefold()))


def for_the_index(said: str) -> str:
    """In scripts without spaces each character is a token, and a word of any length is a phrase of them."""
    said = folded(said)
    if said.isascii() or not _UNSPACED_RUN.search(said):
        return said
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", _STOP_IN_A_RUN.sub(_STOP, said))


def terms(query: str) -> list[str]:
    """Its words, and its phrases in quotes."""
    found = [phrase or word for phrase, word in _TERM.findall(query)]
    return [term for term in found if re.search(r"[^\W_]", term)][:_MOST_TERMS]


def snippet(said: str, wanted: list[str]) -> str:
    """From where the longest of the terms first stands."""
    plain = folded(said)
    patterns = (_pattern(term) for term in sorted(wanted, key=len, reverse=True))
    match = next(filter(None, (re.search(pattern, plain) for pattern in patterns)), None)
    start = 0
    if match:
        # Folding changes the length of lines, and not their number.
        line, column = plain.count("\n", 0, match.start()), match.start() - plain.rfind("\n", 0, match.start()) - 1
        start = len(said) - len(said.split("\n", line)[-1]) + max(column - _BEFORE, 0)
    is_cut = start > 0 and said[start - 1 : start] != "\n"
    return "…" * is_cut + " ".join(said[start : start + _SNIPPET].split()) + "…" * (start + _SNIPPET < len(said))


def _pattern(term: str) -> str:
    tokens = re.findall(r"[^\W_]+", folded(term))
    edge = "" if _UNSPACED_RUN.search(term) else "(?![a-z0-9])"
    return r"[\W_]*".join(map(re.escape, tokens)) + edge
