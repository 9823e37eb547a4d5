"""Reads what a page says of a session: its login form, or the signs of being signed in."""

import re

import lxml.html
from lxml import etree

from crawld.model.tasks import Form, LoginPage, LoginSelectors
from crawld.parse import charset, heuristics, html, text
from crawld.parse.document import Document
from crawld.parse.html import Element
from crawld.rules import sessions, urls
from crawld.sandbox.pools import seconds_for
from crawld.sandbox.process import time_limit
from crawld.settings.selectors import evaluate

_MOST_TEXT_IN_A_REFUSAL = 500
_SUBMITS = re.compile(r"\.submit\(\)|\.click\(\)|requestSubmit")
_REFUSAL = re.compile(
    r"invalid|incorrect|wrong|failed|denied|locked|falsch|错误|錯誤|失败|失敗|不正确|有误|不存在", re.IGNORECASE
)


def read(body: bytes, label: str | None, url: str, wanted: LoginSelectors) -> LoginPage:
    document = Document.received(url, body, "text/html", label)
    root, encoding, page = document.tree, document.encoding or "utf-8", LoginPage()
    with time_limit(seconds_for(len(body)), "login"):
        forms = _forms_at(evaluate(root, wanted.form)) if wanted.form else list(root.iter("form"))
    for form in forms:
        names = [name for control in form.iter("input", "select", "textarea") if (name := control.get("name"))]
        if set(wanted.fields) <= set(names):
            page.form = page.form or _as_sent(form, url, html.base_of(root, url), encoding)
        elif any(field.get("type", "").lower() == "password" for field in form.iter("input")):
            page.other_fields = names[:20]
    if page.form is None and (relay := _self_submitting(root)) is not None:
        page.relay = _as_sent(relay, url, html.base_of(root, url), encoding)
    if wanted.signed_in:
        page.is_signed_in = is_signed_in(root, len(body), wanted.signed_in)
    else:
        page.is_signed_in = page.form is None and _offers_to_log_out(root, url, encoding)
    said = " ".join(text.blocks(root))
    page.says_it_failed = len(said) <= _MOST_TEXT_IN_A_REFUSAL and _REFUSAL.search(said) is not None
    return page


def is_signed_in(root: Element, size: int, xpath: str) -> bool:
    with time_limit(seconds_for(size), "login"):
        return bool(evaluate(root, xpath))


def _self_submitting(root: Element) -> Element | None:
    """The only form of a page that shows next to nothing else, if it has no field to fill in and a script sends it."""
    forms = list(root.iter("form"))
    if len(forms) != 1 or forms[0].get("method", "").lower() != "post":
        return None
    kinds = {field.get("type", "").lower() for field in forms[0].iter("input", "select", "textarea")}
    code = " ".join(root.xpath("descendant::script/text() | descendant::*/@onload"))
    is_bare = len(" ".join(text.blocks(root))) <= _MOST_TEXT_IN_A_REFUSAL
    return forms[0] if is_bare and {"hidden"} <= kinds <= {"hidden", "submit"} and _SUBMITS.search(code) else None


def _forms_at(elements: list[Element]) -> list[Element]:
    return [form for element in elements for form in element.iter("form")]


def _offers_to_log_out(root: Element, url: str, encoding: str) -> bool:
    references = root.xpath("/descendant::a/@href | /descendant::form/@action", smart_strings=False)
    return bool(heuristics.logout_links(root, url, encoding)) or any(
        map(sessions.logs_out, urls.resolve_all(url, references))
    )


def _as_sent(form: Element, url: str, base: str, encoding: str) -> Form | None:
    markup = etree.tostring(form, method="html", encoding="unicode", with_tail=False)
    values = [(name, value or "") for name, value in lxml.html.document_fromstring(markup).forms[0].form_values()]
    # Enter presses the first button.
    buttons = form.xpath(".//input[@type='submit'] | .//button[not(@type) or @type='submit']")
    if buttons and (name := buttons[0].get("name")):
        values.append((name, buttons[0].get("value", "")))
    reference = (buttons and buttons[0].get("formaction")) or form.get("action", "").strip()
    if (action := urls.resolve(base, reference) if reference else urls.without_route(url)) is None:
        return None
    is_posted, is_multipart = form.get("method", "").lower() == "post", "multipart" in form.get("enctype", "").lower()
    accepted = charset.encoding_named(form.get("accept-charset", "").replace(",", " ").partition(" ")[0])
    return Form(action, is_posted, is_multipart, charset.of_queries(accepted or encoding), values)
