"""What can be told from a text alone: its opening sentences and its language."""

import re
from collections.abc import Iterable

_SUMMARY = 240  # in characters, of which a Chinese one counts twice
_SHORTEST_PARAGRAPH = 40
_SENTENCE = re.compile(r""".+?(?:[。！？…]+[”’」』）]*|[.!?]+["”’)]*(?=\s+[^a-z]|$)|$)""")
_ENDS_A_SENTENCE = re.compile(r"[。！？]|[.!?](?:\s|$)")
_HAN = re.compile(r"[\u3400-\u9fff]")
_SCRIPTS = {"ja": re.compile(r"[\u3040-\u30ff]"), "ko": re.compile(r"[\uac00-\ud7af]")}
_LETTER = re.compile(r"[^\W\d_]")
_SAMPLE = 2000
_FEWEST_LETTERS = 20


def _weight(said: str) -> int:
    return len(said) + len(_HAN.findall(said))


def opening(paragraphs: Iterable[str]) -> str | None:
    """Whole sentences from the first paragraphs of running text or, if there is none, from the first line."""
    sentences: list[str] = []
    first = None
    for paragraph in paragraphs:
        paragraph = paragraph[: 4 * _SUMMARY]
        first = first or paragraph
        if _ENDS_A_SENTENCE.search(paragraph) and (sentences or _weight(paragraph) >= _SHORTEST_PARAGRAPH):
            sentences += _SENTENCE.findall(paragraph if not sentences or _HAN.search(paragraph) else f" {paragraph}")
        if _weight("".join(sentences)) >= _SUMMARY / 2:
            break
    while len(sentences) > 1 and _weight("".join(sentences)) > _SUMMARY:
        sentences.pop()
    said = "".join(sentences) or first
    return said and (said if len(said) <= 2 * _SUMMARY else f"{said[:_SUMMARY]}…")


def language(said: str, declared: str | None) -> str | None:
    """An ISO 639 code. Themes declare English whatever is written in them, so the text can overrule that."""
    sample = said[:_SAMPLE]
    letters, han = len(_LETTER.findall(sample)), len(_HAN.findall(sample))
    for code, script in _SCRIPTS.items():
        if 10 * len(script.findall(sample)) > letters:
            return code
    if 5 * han > letters:
        return declared if declared in ("ja", "yue") else "zh"
    if letters < _FEWEST_LETTERS or (declared not in (None, "en", "zh", "ja", "ko")):
        return declared
    if declared == "en" and (letters < 10 * _FEWEST_LETTERS or sample.count(" the ") > 3):
        return declared
    import py3langid

    return str(py3langid.classify(sample)[0])
