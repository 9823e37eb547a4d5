"""DokuWiki answers 200 for a topic that is missing or forbidden, and says so only in its template's classes."""

from itertools import islice

from crawld.model.reasons import Reason
from crawld.model.tasks import Fault, Fetch
from crawld.parse.document import Document
from crawld.parse.html import Element

_MISSING = Fault(Reason.SOFT_404, "the wiki says that this topic does not exist, under a status of success", "dokuwiki")
_DENIED = Fault(Reason.LOGIN_WALL, "the wiki denies this visitor the permission to read it")


def _classes(root: Element) -> set[str]:
    """A template puts them on the body, or on one of the first elements in it."""
    frames = list(islice(root.iterchildren("body"), 1))
    frames += [div for body in frames for div in islice(body.iterchildren("div"), 2)]
    frames += [inner for div in frames[1:] for inner in islice(div.iterchildren("div"), 1)]
    lists = (frame.get("class", "").split() for frame in frames)
    return next((set(classes) for classes in lists if "dokuwiki" in classes), set())


def shows_a_topic(root: Element) -> bool:
    classes = _classes(root)
    return "mode_show" in classes and "notFound" not in classes


def missing_topic(document: Document, task: Fetch) -> Fault | None:
    if not task.fetch_settings.soft_404 or task.may_lack_a_topic:
        return None
    return _MISSING if {"mode_show", "notFound"} <= _classes(document.tree) else None


def denial(document: Document, _: Fetch) -> Fault | None:
    return _DENIED if "mode_denied" in _classes(document.tree) else None
