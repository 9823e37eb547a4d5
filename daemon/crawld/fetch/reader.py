"""Makes a page or a sitemap of a complete body."""

from contextlib import suppress

import msgspec
from msgspec.structs import astuple

from crawld.content import (
    checks,
    compare,
    compression,
    dokuwiki,
    html,
    links,
    login_page,
    media,
    outline,
    packing,
    placeholders,
    routes,
    signs,
    sitemap,
    suspect,
    versions,
)
from crawld.content.derived import documents, extract, matches
from crawld.content.document import Document
from crawld.content.embeds import finding
from crawld.fetch import deriving
from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.records import IS_DATA, LOGIN_FORM, MATCHED_BITS, NEEDS_SCRIPTS, NO_JSON_LINKS, NOFOLLOW, WIKI_TOPIC
from crawld.model.tasks import Body, Fetch, FetchError, Page, Recipe, Result, Sitemap
from crawld.rules import referrers, robots, traps, urls
from crawld.sandbox.helper import time_limit
from crawld.sandbox.helpers import seconds_for


def header_directives(result: Result, agent_token: str) -> set[str]:
    return robots.directives(result.values("x-robots-tag"), agent_token)


def read_sitemap(url: str, body: bytes) -> Sitemap:
    if body.startswith(compression.GZIP_MAGIC):
        return sitemap.read(compression.chunks(body, "gzip", limits.SITEMAP_BYTES), url)
    return sitemap.read((body[start : start + 65536] for start in range(0, len(body), 65536)), url)


def is_html_document(body: bytes) -> bool:
    return media.sniff(body) in media.HTML_TYPES and not sitemap.is_markup_sitemap(body)


def is_sitemap(url: str, body: bytes) -> bool:
    """Whether a seed's body is one. A list of URLs is, if its name says so."""
    if body.startswith(compression.GZIP_MAGIC):
        body = next(compression.chunks(body[:65536], "gzip", None), b"")
    if sitemap.is_markup_sitemap(body):
        return True
    return "sitemap" in urls.target(url).lower() and body.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"http")


def is_read_as_sitemap(task: Fetch, body: bytes) -> bool:
    # A sitemap's URL may redirect to the home page.
    could_be_sitemap = (task.is_seed or task.purpose == "sitemap") and not is_html_document(body)
    return could_be_sitemap and (task.purpose == "sitemap" or is_sitemap(task.url, body))


def type_of(task: Fetch, result: Result, body: bytes) -> str:
    return "text/html" if task.is_rendered else media.true_type(*media.declared_type(result), body)


def read(task: Fetch, result: Result, body: bytes) -> Result:
    """Returns the result, since in a helper it is a copy."""
    if is_read_as_sitemap(task, body):
        result.sitemap = read_sitemap(task.url, body)
    else:
        _read_page(task, result, body)
    return result


def _read_page(task: Fetch, result: Result, body: bytes) -> None:
    profile = task.profile
    kind, label = type_of(task, result, body), "utf-8" if task.is_rendered else media.declared_type(result)[1]
    media.require_wanted(task, kind)

    page = result.page = Page(packing.digest(body), len(body), kind)
    directives = header_directives(result, profile.agent_token)
    reading = repr((kind, label, sorted(directives), result.header("refresh")))
    named = [*_with_headers(links.NONE, task, result).targets, *profile.json_links, *["assets"] * profile.finds_assets]
    page.stamp = packing.digest(page.digest + "".join([reading, *named]).encode())
    if page.stamp == task.known_digest:
        result.unchanged = True
        return
    if task.is_asset:
        _read_asset(task, page, body, label)
        directives = set()
    elif kind in media.HTML_TYPES:
        document = Document.received(task.url, body, kind, label)
        document.agent_token, page.encoding = profile.agent_token, document.encoding
        directives |= _read_html(task, result, page, document)
    else:
        _read_file(task, result, page, body, label)
    page.noindex, page.nofollow = "noindex" in directives, "nofollow" in directives
    if page.nofollow and page.links:
        page.traits |= NOFOLLOW
    if result.shell:
        result.page = None
    elif profile.keep_bodies:
        page.packed = packing.pack(body)


def _with_headers(found: links.Links, task: Fetch, result: Result) -> links.Links:
    return links.with_headers(found, task.url, result.values("link"), result.header("refresh"))


def _keep_links(task: Fetch, page: Page, found: links.Links) -> None:
    page.canonical = found.canonical if found.canonical and len(found.canonical) <= limits.URL_LENGTH else ""
    if task.profile.keep_links:
        page.links, page.packed_links = found.targets, packing.pack_links(found.targets)


def _keep_assets(page: Page, assets: list[str]) -> None:
    if len(assets) > limits.ASSETS_PER_FILE:
        raise FetchError(Reason.TOO_MANY_LINKS, f"it embeds more than {limits.ASSETS_PER_FILE:,} files")
    page.assets, page.packed_assets = assets, packing.pack_links(assets)


def _read_asset(task: Fetch, page: Page, body: bytes, label: str | None) -> None:
    """Only for what it embeds in turn."""
    if page.content_type in media.HTML_TYPES:
        document = Document.received(task.url, body, page.content_type, label)
        page.encoding = document.encoding
        _keep_assets(page, finding.of_page(document.tree, task.url, page.encoding or "utf-8"))
    elif grammar := finding.grammar_of(page.content_type):
        source, page.encoding = finding.decode(body, label)
        _keep_assets(page, finding.of_text(source, grammar, task.url))


def _read_file(task: Fetch, result: Result, page: Page, body: bytes, label: str | None) -> None:
    kind, found = page.content_type, links.NONE
    if media.is_text(kind):
        document = Document.received(task.url, body, kind, label)
        source, page.encoding = document.source, document.encoding
        if documents.is_prose(kind):
            page.title = documents.title_of_text(source, is_markdown=documents.is_markdown(kind, task.url))
        if task.profile.finds_assets:  # a style sheet may be linked to as well
            _read_asset(task, page, body, label)
        if task.profile.json_links and extract.may_be_data(kind):
            with time_limit(seconds_for(len(body)), "json_links"):
                references = _read_json_links(task, page, extract.data_of(source, kind))
            found = found._replace(targets=urls.resolve_all(task.url, references))
        if task.profile.has_items and extract.may_be_data(kind):
            _read_items_of_data(task, page, source)
        if not task.profile.keep_bodies:
            page.view_digest = compare.data_digest(source, page.content_type)
        if task.placeholders:
            page.placeholder = placeholders.shown_by(outline.of(document), task.placeholders)
    if not body or body.isspace():
        result.overlap = outline.BLANK
    _keep_links(task, page, _with_headers(found, task, result))


def _read_json_links(task: Fetch, page: Page, data: object) -> list[str]:
    references = extract.references_in_data(data, task.profile.json_links)
    if data is not None and not references:
        with suppress(RecursionError):
            page.traits |= 0 if extract.has_any_field(data, task.profile.json_links) else NO_JSON_LINKS
    return references


def _read_items_of_data(task: Fetch, page: Page, source: str) -> None:
    data = None
    with suppress(FetchError):  # broken JSON has no items
        data = extract.data_of(source, page.content_type)
    page.traits |= IS_DATA
    _note_items(task, page, data)


def _note_items(task: Fetch, page: Page, content: object) -> None:
    tables = msgspec.json.decode(task.profile.recipe, type=Recipe).items
    bits = matches.matched_items(content, page.size, tables) << len(task.profile.selectors)
    page.matched = (page.matched or 0) | bits % (1 << MATCHED_BITS)


def _read_html(task: Fetch, result: Result, page: Page, document: Document) -> set[str]:
    """Returns the directives of its meta tags."""
    root, head, profile = document.tree, document.head, task.profile
    found = _with_headers(document.links, task, result)
    page.title, page.description = head.title, head.description
    page.traits |= referrers.traits([*result.values("referrer-policy"), head.referrer_policy])
    result.suspicion = suspect.challenge(document, result.status)
    if not result.suspicion and (location := links.sole_redirect(root, found, task.url)):
        result.location = location
        return set()
    if not result.suspicion and _must_be_rendered(task, document, found):
        result.shell = Body(packing.pack(document.body), page.content_type, page.encoding)
        return set()
    if profile.render != "never":
        found = found._replace(targets=[*found.targets, *routes.of_page(root, html.base_of(root, task.url))])
    _read_signs(task, page, document, found)
    result.suspicion = result.suspicion or checks.first_fault(document, task)
    if result.suspicion and result.suspicion.reason == Reason.SOFT_404:
        fault, result.suspicion = result.suspicion, None
        raise FetchError(*astuple(fault))
    if task.wants_overlap or task.placeholders:
        shown = outline.of(document)
        result.overlap = outline.alone(shown, has_copy=not profile.keep_bodies)
        page.placeholder = placeholders.shown_by(shown, task.placeholders) if task.placeholders else None
    _keep_links(task, page, found)
    if profile.finds_assets:
        _keep_assets(page, finding.of_page(root, task.url, page.encoding or "utf-8"))
    if task.trap_kind:
        page.marks = traps.marks(task.url, task.trap_kind, document.blocks)
    if not profile.keep_bodies:
        page.view_digest = compare.view_digest(document, profile.comparison)
    elif not result.suspicion and (task.has_copy or (task.may_hash and versions.may_have_a_token(document))):
        _prepare_comparison(task, page, document)
    if profile.kept_fields and not result.suspicion:
        deriving.add_to_page(page, profile, document)
    return head.directives


def _prepare_comparison(task: Fetch, page: Page, document: Document) -> None:
    profile = task.profile
    version = versions.Version(document, profile.comparison, profile.recipe, has_styles=profile.finds_assets)
    page.content_hash = version.content_hash
    page.is_as_known = page.content_hash == task.known_content
    if task.has_copy and not page.is_as_known:
        page.summary = version.summary()


def _must_be_rendered(task: Fetch, document: Document, found: links.Links) -> bool:
    if task.is_rendered or task.profile.render == "never":
        return False
    return task.profile.render == "always" or "#" in task.url or signs.may_need_scripts(document, len(found.targets))


def _read_signs(task: Fetch, page: Page, document: Document, found: links.Links) -> None:
    root = document.tree
    if task.is_start:
        page.software = signs.generator(root)
        page.traits |= WIKI_TOPIC if dokuwiki.shows_a_topic(root) else 0
    if suspect.is_login_form(document):
        page.traits |= LOGIN_FORM
    if signs.needs_scripts(document, len(found.targets)):
        page.traits |= NEEDS_SCRIPTS
    if task.profile.selectors:
        page.matched = matches.matched(root, page.size, task.profile.selectors)
    if task.profile.has_items:
        _note_items(task, page, root)
    if task.profile.has_credentials:
        page.logout_links = signs.logout_links(root, task.url, page.encoding or "utf-8")
        page.asking_links = signs.asking_links(root, task.url, page.encoding or "utf-8")
    if task.profile.login and (xpath := task.profile.login.signed_in):
        page.shows_signed_in = login_page.is_signed_in(root, page.size, xpath)
    page.repeats_its_path = links.repeats_its_path(task.url, found.targets)


def read_refusal(task: Fetch, result: Result, body: bytes) -> None:
    """Looks for a bot challenge in the body of an error."""
    document = Document.received(task.url, body, "text/html", media.declared_type(result)[1])
    result.suspicion = suspect.challenge(document, result.status)
