"""Logs in through a form that scripts have built. This is the only place where crawld types."""

import json
import re
from collections.abc import Awaitable, Callable

from playwright.async_api import Locator, Page

from crawld.features.render.browser.tabs import Tab
from crawld.model.browser_messages import Filling, Rendered
from crawld.model.reasons import Reason
from crawld.model.records import Cookie
from crawld.model.tasks import FetchError
from crawld.rules import urls

_GOES_ON = re.compile(
    r"(log|sign)[ -]?(in|on)|continue|next|submit|anmelden|登\s*[录錄入陆]|下一步|ログイン", re.IGNORECASE
)
_STORAGE = "[location.origin, {...localStorage}, {...sessionStorage}]"


async def log_in(tab: Tab, filling: Filling, rendered: Rendered, settle: Callable[[], Awaitable[None]]) -> None:
    """A form may ask for its fields one step after another. Each is filled in once."""
    page, left = tab.page, dict(filling.fields)
    await settle()
    while shown := {name: field for name in left if await (field := _field(page, filling, name)).count()}:
        if (origin := urls.origin(page.url)) not in filling.origins:
            raise FetchError(Reason.LOGIN_FAILED, f"the form is at {origin}; if that is right, name it as login.origin")
        for name, field in shown.items():
            await _fill(field, left.pop(name))
        rendered.was_submitted = True
        await _submit(page, filling, [*shown.values()][-1])
        await settle()
    rendered.has_form = any([await _field(page, filling, name).count() for name in filling.fields])
    if filling.signed_in:
        rendered.is_signed_in = await page.locator(f"css={filling.signed_in}").count() > 0
    if left and not rendered.is_signed_in:
        raise FetchError(Reason.LOGIN_FAILED, f"the page shows no field {', '.join(left)}")
    origin, local, session = await page.evaluate(_STORAGE)
    rendered.url, rendered.storage = page.url, {origin: (local, session)}
    for each in await tab.context.cookies():
        domain, expires_at = each["domain"], each["expires"] if each["expires"] > 0 else None
        scope = (domain.lstrip("."), each["path"], not domain.startswith("."), each["secure"])
        rendered.cookies.append(Cookie(each["name"], each["value"], *scope, expires_at, each["httpOnly"]))


def _form(page: Page, filling: Filling) -> Locator:
    return page.locator(f"css={filling.form or 'body'}")


def _field(page: Page, filling: Filling, name: str) -> Locator:
    """Forms of scripts often have no names."""
    quoted = json.dumps(name, ensure_ascii=False)
    known_by = ", ".join(
        f"[{attribute}={quoted}]" for attribute in ("name", "id", "autocomplete", "type", "placeholder")
    )
    return _form(page, filling).locator(f"css=:is(input, select, textarea):is({known_by}):visible").first


async def _fill(field: Locator, value: str) -> None:
    kind = await field.evaluate("field => field.type")
    if kind in ("checkbox", "radio"):
        await field.check()
    elif kind.startswith("select"):
        await field.select_option(value)
    else:
        await field.fill(value)


async def _submit(page: Page, filling: Filling, last_field: Locator) -> None:
    own = last_field.locator("xpath=ancestor::form").locator("css=:is([type=submit], button:not([type])):visible")
    for button in (own, _form(page, filling).get_by_role("button", name=_GOES_ON)):
        if await button.count():
            await button.first.click()
            return
    await last_field.press("Enter")
