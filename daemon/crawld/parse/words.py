"""Prepares texts and queries for a search alike, and cuts snippets."""

import itertools
import re
import unicodedata

_THAI_LAO_BURMESE_KHMER = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
UNSPACED = _THAI_LAO_BURMESE_KHMER + r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
TOKEN = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*"  # in the syntax of the index's tokenizer

_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_MARKS = "".join(chr(code) for code in range(0x0E00, 0x1800) if unicodedata.category(chr(code)).startswith("M"))
_CHARACTER = re.compile(f".[{_MARKS}]*")  # with its vowel and tone marks, which make it another word
_STOP_IN_A_RUN = re.compile(f"(?<=[{UNSPACED}])[,.;:!?、。]+(?=[{UNSPACED}])")
_STOP = " ǀ "  # a letter, so that it takes a place between two others
_ACCENTS = re.compile(
    r"[\u0300-\u036f"
    r"\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew points
    r"\u0640\u064b-\u065f\u0670"  # Arabic vowel marks, and the stroke that stretches a word
    r"\u00ad\u200b\u20d0-\u20f0\ufe00-\ufe0f\U000e0100-\U000e01ef]"  # hints for breaks and for glyphs
)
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
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(_CHARACTER.findall(run[0]))} ", _STOP_IN_A_RUN.sub(_STOP, said))


def terms(query: str) -> list[str]:
    """Its words, and its phrases in quotes."""
    found = [phrase or word for phrase, word in _TERM.findall(query.encode(errors="replace").decode())]
    return [term for term in found if re.search(r"[^\W_]", term)][:_MOST_TERMS]


def lines_beside(content: str, page: str) -> str:
    """The lines of a page that have a word which its content lacks."""
    whole_lines = set(content.split("\n"))
    others = [line for line in page.split("\n") if line not in whole_lines]
    lacking = set(" ".join(others).split()).difference(content.split())
    return "\n".join(line for line in others if not lacking.isdisjoint(line.split()))


def snippet(texts: list[str], wanted: list[str]) -> str:
    """Of the first text that has one of the terms, from where the longest first stands."""
    patterns = [_pattern(term) for term in sorted(wanted, key=len, reverse=True)]
    for said in texts:
        plain = folded(said)
        if match := next(filter(None, (re.search(pattern, plain) for pattern in patterns)), None):
            # Folding changes the length of lines, and not their number.
            line, column = plain.count("\n", 0, match.start()), match.start() - plain.rfind("\n", 0, match.start()) - 1
            return _cut(said, len(said) - len(said.split("\n", line)[-1]) + max(column - _BEFORE, 0))
    return _cut(texts[0], 0)


def _cut(said: str, start: int) -> str:
    is_cut = start > 0 and said[start - 1 : start] != "\n"
    return "…" * is_cut + " ".join(said[start : start + _SNIPPET].split()) + "…" * (start + _SNIPPET < len(said))


def _pattern(term: str) -> str:
    tokens = re.findall(r"[^\W_]+", folded(term))
    edge = "" if _UNSPACED_RUN.search(term) else "(?![a-z0-9])"
    return r"[\W_]*".join(map(re.escape, tokens)) + edge


def marked(said: str, wanted: list[str]) -> list[tuple[str, bool]]:
    """Its pieces, each with whether it is one of the terms."""
    plain = "".join((folded(character) or " ")[0] for character in said)  # of the same length
    places = (
        [found.span() for found in re.finditer("|".join(map(_pattern, wanted)), plain) if found[0]] if wanted else []
    )
    bounds = [0, *(bound for place in places for bound in place), len(said)]
    return [(said[start:end], number % 2 == 1) for number, (start, end) in enumerate(itertools.pairwise(bounds))]
