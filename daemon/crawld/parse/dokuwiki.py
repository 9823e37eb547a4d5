"""DokuWiki answers 200 for a topic that is missing or forbidden, and says so only in its template's classes."""

from lxml import etree

from crawld.model.reasons import Reason
from crawld.model.tasks import Fault, Fetch
from crawld.parse.document import Document
from crawld.parse.html import Element

_MISSING = Fault(Reason.SOFT_404, "the wiki says that this topic does not exist, under a status of success", "dokuwiki")
_FRAMES_CLASSES = etree.XPath(
    "(body[1] | body/div[1] | body/div[2] | body/div[1]/div[1] | body/div[2]/div[1])/@class", regexp=False
)
_DENIED = Fault(Reason.LOGIN_WALL, "the wiki denies this visitor the permission to read it")


def _classes(root: Element) -> set[str]:
    """A template puts them on the body, or on one of the first elements in it."""
    names = (classes.split() for classes in _FRAMES_CLASSES(root))
    return next((set(classes) for classes in names if "dokuwiki" in classes), set())


def shows_a_topic(root: Element) -> bool:
    classes = _classes(root)
    return "mode_show" in classes and "notFound" not in classes


def missing_topic(document: Document, task: Fetch) -> Fault | None:
    if not task.fetch_settings.soft_404 or task.may_lack_a_topic:
        return None
    return _MISSING if {"mode_show", "notFound"} <= _classes(document.tree) else None


def denial(document: Document, _: Fetch) -> Fault | None:
    return _DENIED if "mode_denied" in _classes(document.tree) else None
