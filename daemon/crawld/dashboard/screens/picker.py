"""Picks a part of a page by a click on its stored copy."""

from collections.abc import Callable
from typing import Any, TypeVar

from flask import Blueprint, Response
from werkzeug.wrappers import Response as AnyResponse

from crawld.dashboard import picking, preview
from crawld.dashboard.context import Context, number, typed
from crawld.dashboard.form_results import FieldError, FormResult, blaming
from crawld.dashboard.templating import address
from crawld.exceptions import UsageError
from crawld.model.tasks import FetchError
from crawld.sandbox.pools import FOR_PAGES
from crawld.settings import extraction, values
from crawld.settings.values import as_list

T = TypeVar("T")

# The dashboard's own script listens for clicks in the frame, so that keeps its origin.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'; "
_POLICY += "sandbox allow-same-origin"
_DONE = {
    "watch": "Changes count only in the watched parts, and {} is one now.",
    "ignore": "Changes in {} no longer count.",
    "content": "The main content is {} now.",
    "extract": "Added the field, from {}.",
}


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("picker", __name__, url_prefix="/ui")

    def of_the_copy(function: Callable[..., T], *args: Any) -> T:
        with context.reading() as (store, job):
            document = preview.stored_html(store, job, typed("url"))
        try:
            return FOR_PAGES.run("preview", function, document, *args)
        except FetchError as error:
            raise UsageError(str(error)) from None

    @screen.get("/pick")
    def show() -> str:
        with context.reading() as (store, job):
            url = preview.stored_html(store, job, typed("url")).url
        return context.show("pick.html", job=job.name, url=url, is_declared=job.declared)

    @screen.get("/pick/copy")
    def copy() -> Response:
        return Response(of_the_copy(picking.inert_copy), headers={"Content-Security-Policy": _POLICY})

    @screen.get("/pick/selector")
    def selector() -> dict[str, str]:
        return of_the_copy(picking.selector_of, number("element") or 0)

    @screen.post("/pick")
    def use() -> AnyResponse:
        return context.results.after(lambda: _use(context), address("/ui/pick", job=typed("job"), url=typed("url")))

    return screen


def _use(context: Context) -> FormResult:
    job, key, selector = context.job(), typed("use"), typed("selector")
    try:
        values.selector(selector)
    except ValueError as error:
        raise FieldError("selector", str(error) if selector else "click on a part of the page first") from None
    if key not in _DONE:
        raise UsageError("choose what the part is for")
    changed: Any = selector
    if key == "extract":
        with blaming("field"):
            extraction.table(changed := job.settings.get(key, {}) | {typed("field"): selector})
    elif key != "content":
        changed = list(dict.fromkeys([*as_list(job.settings.get(key, [])), selector]))
    context.change(job, {key: changed})
    return FormResult(_DONE[key].format(selector))
