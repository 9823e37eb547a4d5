"""Recognises a "not found" page that comes with the status 200."""

import re
from itertools import islice

from crawld.model.reasons import Reason
from crawld.model.tasks import Fault, Fetch
from crawld.parse import text
from crawld.parse.document import Document

PLACEHOLDER = Fault(Reason.SOFT_404, "it shows the placeholder page that was accepted for pages that are gone")
AT_ANY_DEPTH = Fault(Reason.SOFT_404, "the site gives this same page at any depth, so its relative links never end")

_MOST_OWN_TEXT = 600  # characters outside links. A page with more is about such errors
_LONGEST_HEADING = 120
_TINY_PAGE = 500  # bytes. It may say it in a bare paragraph
_TITLE_PARTS = re.compile(r"\s+[-–—·:»|/]+\s+|[|｜_]|(?<=[^\x00-\x7f])[-—]+")
_FILLER = (
    r"(?:\W*(?:oops|whoops|sorry|error|http|404|fehler|erreur|ошибка|[很非常]*抱歉|对不起|對不起|错误|出错了))*\W*"
)
_THING = r"(?:page|file|document|article|post|product|item|content|resource|url)"
_PHRASES = (
    rf"(?:(?:the|this|that) )?(?:requested )?{_THING}(?: (?:that )?you[\w '’]{{1,30}})?"
    r" (?:(?:was |is )?not found|(?:could ?n[o'’]t|can ?n?[o'’]t) be found|does ?n[o'’]t exist|no longer exists)",
    rf"(?:we )?(?:could ?n[o'’]t|can ?n?[o'’]t) find (?:that|this|the) {_THING}[\w '’]{{0,30}}",
    r"not found|no such page",
    r"[您你]?所?(?:要?(?:访问|查找|请求|查看|浏览|訪問|找)的|该|此)?(?:页面|网页|頁面|網頁|文章|内容|文件)"
    r"(?:不存在|未找到|没有?找到|找不到了?|无法找到|走丢了|不见了)(?:或已?[被经]*(?:删除|移除|刪除))?",
    r"(?:找不到|未找到|没有?找到|无法找到)[该此]?(?:页面|网页|頁面|網頁|文件)",
    r"(?:お探しの)?ページ[がは]見つかりません(?:でした)?|페이지를 찾을 수 없습니다|страница не найдена",
    r"seite (?:wurde )?nicht gefunden|page (?:introuvable|non trouvée)|p[áa]gina (?:no|não|non) (?:encontrada|trovata)",
    r"pagina niet gevonden",
)
_NOT_FOUND = re.compile(rf"{_FILLER}(?:{'|'.join(_PHRASES)}){_FILLER}", re.IGNORECASE)


def soft_404(document: Document, task: Fetch) -> Fault | None:
    if not task.fetch_settings.soft_404:
        return None
    root, title = document.tree, document.title
    headings = ["".join(heading.itertext()) for heading in islice(root.iter("h1", "h2"), 2)]
    lines = [*_TITLE_PARTS.split(title or ""), *headings, *(document.blocks[:2] if document.size <= _TINY_PAGE else ())]
    short = (" ".join(line.split()) for line in lines if len(line) <= _LONGEST_HEADING)
    saying = next(filter(_NOT_FOUND.fullmatch, short), None)
    if saying is None or text.length_outside_links(root) > _MOST_OWN_TEXT:
        return None
    return Fault(Reason.SOFT_404, f"it says {saying!r} under a status of success")
