"""Makes a page or a sitemap of a complete body."""

import zlib
from contextlib import suppress

from msgspec.structs import astuple

from crawld.compare import files, outline, placeholders, views
from crawld.extract import documents, matches, selectors
from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.records import (
    COMPARED_WHOLE,
    IS_DATA,
    LOGIN_FORM,
    MATCHED_BITS,
    MAY_NEED_SCRIPTS,
    NEEDS_SCRIPTS,
    NO_JSON_LINKS,
    NOFOLLOW,
    WIKI_TOPIC,
)
from crawld.model.tasks import Body, Comparison, Fetch, FetchError, Page, Result, Sitemap
from crawld.parse import (
    checks,
    compression,
    decompression,
    dokuwiki,
    heuristics,
    html,
    links,
    login_page,
    media,
    routes,
    sitemap,
    suspect,
)
from crawld.parse.document import Document
from crawld.parse.embeds import references
from crawld.rules import page_kinds, referrers, robots, traps, urls
from crawld.sandbox.pools import seconds_for
from crawld.sandbox.process import time_limit
from crawld.workers import kept_fields

_SMALL_PAGE = 16_000
_SAMPLED_BYTES = 2000  # so one page of 32 KB in 16 is searched, and fewer of the larger ones


def header_directives(result: Result, agent_token: str) -> set[str]:
    return robots.directives(result.values("x-robots-tag"), agent_token)


def read_sitemap(url: str, body: bytes) -> Sitemap:
    if body.startswith(decompression.GZIP_MAGIC):
        return sitemap.read(decompression.chunks(body, "gzip", limits.SITEMAP_BYTES), url)
    return sitemap.read((body[start : start + 65536] for start in range(0, len(body), 65536)), url)


def is_html_document(body: bytes) -> bool:
    return media.sniff(body) in media.HTML_TYPES and not sitemap.is_markup_sitemap(body)


def is_sitemap(url: str, body: bytes) -> bool:
    """Whether a seed's body is one. A list of URLs is, if its name says so."""
    if body.startswith(decompression.GZIP_MAGIC):
        body = next(decompression.chunks(body[:65536], "gzip", None), b"")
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
    """Returns the result, since in a worker process it is a copy."""
    if is_read_as_sitemap(task, body):
        result.sitemap = read_sitemap(task.url, body)
    else:
        _read_page(task, result, body)
    return result


def _read_page(task: Fetch, result: Result, body: bytes) -> None:
    fetch_settings = task.fetch_settings
    declared, label = ("text/html", "utf-8") if task.is_rendered else media.declared_type(result)
    kind = declared if task.is_rendered else media.true_type(declared, label, body)
    media.require_wanted(task, kind)

    page = result.page = Page(compression.digest(body), len(body), kind)
    directives = header_directives(result, fetch_settings.agent_token)
    reading = repr((kind, label, sorted(directives), result.header("refresh")))
    in_headers = _with_headers(links.NONE, task, result)
    named = [
        *in_headers.targets,
        *fetch_settings.json_links,
        *["assets"] * fetch_settings.finds_assets,
    ]
    of_the_headers = "".join([reading, *named]).encode()
    page.fingerprint = compression.digest(page.digest + of_the_headers)
    if page.fingerprint == task.known_digest:
        result.unchanged = True
        return
    if task.is_asset:
        _read_asset(task, page, body, label)
        directives = set()
    elif kind in media.HTML_TYPES:
        document = Document.received(task.url, body, kind, label)
        document.agent_token, page.encoding = fetch_settings.agent_token, document.encoding
        headers_hash = compression.digest(of_the_headers)[:8]
        if _needs_no_parse(task, document, headers_hash):
            result.unchanged = True
            return
        found = _with_headers(document.links, task, result) if in_headers.targets else document.links
        directives |= _read_html(task, result, page, document, found)
        page.content_hash = page.content_hash and page.content_hash + headers_hash
    else:
        _read_file(task, result, page, body, label)
    page.noindex, page.nofollow = "noindex" in directives, "nofollow" in directives
    if page.nofollow and page.links:
        page.traits |= NOFOLLOW
    if result.shell and not page.kind:
        result.page = None
    elif fetch_settings.keep_bodies:
        page.compressed = result.shell.compressed if result.shell else compression.compress(body)
    if task.wants_body:
        result.compressed_body = page.compressed or compression.compress(body)


def _needs_no_parse(task: Fetch, document: Document, headers_hash: bytes) -> bool:
    """Whether it differs from the last response only in noise, of which the job reads and archives nothing."""
    settings = task.fetch_settings
    reads_noise = settings.extracts or settings.suspect_patterns or settings.keeps_exchanges or settings.login
    if not task.known_content or reads_noise or settings.render != "never":
        return False
    digest = document.without_noise
    return digest.value + headers_hash == task.known_content and not digest.has_tokens_in_urls


def _with_headers(found: links.Links, task: Fetch, result: Result) -> links.Links:
    return links.with_headers(found, task.url, result.values("link"), result.header("refresh"))


def _keep_links(task: Fetch, page: Page, found: links.Links) -> None:
    page.canonical = found.canonical if found.canonical and len(found.canonical) <= limits.URL_LENGTH else ""
    if task.fetch_settings.keep_links:
        page.links, page.compressed_links = found.targets, compression.pack_links(found.targets)


def _keep_assets(page: Page, assets: list[str]) -> None:
    if len(assets) > limits.ASSETS_PER_FILE:
        raise FetchError(Reason.TOO_MANY_LINKS, f"it embeds more than {limits.ASSETS_PER_FILE:,} files")
    page.assets, page.compressed_assets = assets, compression.pack_links(assets)


def _read_asset(task: Fetch, page: Page, body: bytes, label: str | None) -> None:
    """Only for what it embeds in turn."""
    if page.content_type in media.HTML_TYPES:
        document = Document.received(task.url, body, page.content_type, label)
        page.encoding = document.encoding
        _keep_assets(page, references.of_page(document.tree, task.url, page.encoding or "utf-8"))
    elif grammar := references.grammar_of(page.content_type):
        source, page.encoding = references.decode(body, label)
        _keep_assets(page, references.of_text(source, grammar, task.url))


def _read_file(task: Fetch, result: Result, page: Page, body: bytes, label: str | None) -> None:
    kind, found, comparison, matched = page.content_type, links.NONE, task.fetch_settings.comparison, None
    if media.is_text(kind):
        document = Document.received(task.url, body, kind, label)
        source, page.encoding = document.source, document.encoding
        if documents.is_prose(kind):
            page.title = documents.title_of_text(source, is_markdown=documents.is_markdown(kind, task.url))
        if task.fetch_settings.finds_assets:  # a style sheet may be linked to as well
            _read_asset(task, page, body, label)
        if task.fetch_settings.json_links and selectors.may_be_data(kind):
            with time_limit(seconds_for(len(body)), "json_links"):
                references = _read_json_links(task, page, selectors.data_of(source, kind))
            found = found._replace(targets=urls.resolve_all(task.url, references))
        if task.fetch_settings.has_items and selectors.may_be_data(kind):
            _read_items_of_data(task, page, source)
        if comparison.watch or comparison.ignore:
            matched = files.matched(document, comparison)
        if not task.fetch_settings.keep_bodies:
            page.view_digest = files.view_digest(source, kind, comparison)
        elif task.has_copy and kind.endswith("xml"):
            _prepare_comparison(task, page, document)
        if task.placeholders:
            page.placeholder = placeholders.shown_by(outline.of(document), task.placeholders)
        _note_watched(task, page, document)
    if comparison.watch or comparison.ignore:
        _note_selectors_of_file(page, matched, comparison)
    if not body or body.isspace():
        result.overlap = outline.BLANK
    _keep_links(task, page, _with_headers(found, task, result))


def _note_selectors_of_file(page: Page, matched: int | None, comparison: Comparison) -> None:
    watch_bits = (1 << len(comparison.watch)) - 1
    if matched:
        page.matched = (page.matched or 0) | matched % (1 << MATCHED_BITS)
        page.traits |= IS_DATA
    if not matched or (watch_bits and not matched & watch_bits):
        page.traits |= COMPARED_WHOLE


def _read_json_links(task: Fetch, page: Page, data: object) -> list[str]:
    references = selectors.references_in_data(data, task.fetch_settings.json_links)
    if data is not None and not references:
        with suppress(RecursionError):
            page.traits |= 0 if selectors.has_any_field(data, task.fetch_settings.json_links) else NO_JSON_LINKS
    return references


def _read_items_of_data(task: Fetch, page: Page, source: str) -> None:
    data = None
    with suppress(FetchError):  # broken JSON has no items
        data = selectors.data_of(source, page.content_type)
    page.traits |= IS_DATA
    _note_items(task, page, data)


def _note_items(task: Fetch, page: Page, content: object) -> None:
    tables = task.fetch_settings.extraction_rules.items
    bits = matches.matched_items(content, page.size, tables) << len(task.fetch_settings.selectors)
    page.matched = (page.matched or 0) | bits % (1 << MATCHED_BITS)


def _read_html(task: Fetch, result: Result, page: Page, document: Document, found: links.Links) -> set[str]:
    """Returns the directives of its meta tags."""
    root, head, fetch_settings = document.tree, document.head, task.fetch_settings
    page.title, page.description = head.title, head.description
    page.traits |= referrers.traits([*result.values("referrer-policy"), head.referrer_policy])
    result.suspicion = suspect.challenge(document, result.status)
    if not result.suspicion and (location := links.sole_redirect(root, found, task.url)):
        result.location = location
        return set()
    if not result.suspicion and _may_be_rendered(task, document):
        result.shell = Body(compression.compress(document.body), page.content_type, page.encoding)
        if _must_be_rendered(task, document, found):
            return set()
        page.kind = page_kinds.kind_of(task.url, heuristics.scripted_markup(root))
    if task.plain:
        from crawld.compare import rendering_gain  # which most jobs never need

        page.gain = rendering_gain.gain(Document.stored(task.url, task.plain), document)
    if fetch_settings.render != "never":
        found = found._replace(targets=[*found.targets, *routes.of_page(root, html.base_of(root, task.url))])
    _read_traits(task, page, document, found)
    result.suspicion = result.suspicion or checks.first_fault(document, task)
    if result.suspicion and result.suspicion.reason == Reason.SOFT_404:
        fault, result.suspicion = result.suspicion, None
        raise FetchError(*astuple(fault))
    if task.wants_overlap or task.placeholders:
        shown = outline.of(document)
        result.overlap = outline.alone(shown, has_copy=not fetch_settings.keep_bodies)
        page.placeholder = placeholders.shown_by(shown, task.placeholders) if task.placeholders else None
    _keep_links(task, page, found)
    if fetch_settings.finds_assets:
        _keep_assets(page, references.of_page(root, task.url, page.encoding or "utf-8"))
    if task.trap_kind:
        page.text_hashes = traps.text_hashes(task.url, task.trap_kind, document.blocks)
    if not fetch_settings.keep_bodies:
        page.view_digest = views.view_digest(document, fetch_settings.comparison, fetch_settings.extraction_rules)
    elif not result.suspicion and (task.has_copy or fetch_settings.extracts):
        _prepare_comparison(task, page, document)
    elif not result.suspicion and _may_come_with_new_noise(result, document):
        page.content_hash = document.without_noise.value
    _note_watched(task, page, document)
    if fetch_settings.kept_fields and not result.suspicion:
        kept_fields.add_to_page(page, fetch_settings, document)
    return head.directives


def _note_watched(task: Fetch, page: Page, document: Document) -> None:
    """A poll sees only the plain response, so a rendered one says nothing to it."""
    settings = task.fetch_settings
    if task.is_polled and not task.is_rendered and (settings.comparison.watch or settings.extracts):
        from crawld.compare import watched  # which most jobs never need

        page.watched = watched.digest(document, settings)


def _may_come_with_new_noise(result: Result, document: Document) -> bool:
    """Then its hash, made now, spares the next night a parse."""
    if result.header("etag") or result.header("last-modified"):
        return False
    return next(document.tree.iter("script", "input"), None) is not None


def _prepare_comparison(task: Fetch, page: Page, document: Document) -> None:
    from crawld.compare import versions  # which most first crawls never need

    settings = task.fetch_settings
    page.content_hash = versions.content_hash(document, settings.extraction_rules)
    page.is_noise = (task.known_content or b"").startswith(page.content_hash)
    if task.has_copy and document.is_html and not page.is_noise:
        page.summary = versions.summary(document, settings.comparison, settings.extraction_rules)


def _may_be_rendered(task: Fetch, document: Document) -> bool:
    if task.is_rendered or task.fetch_settings.render == "never":
        return False
    return task.fetch_settings.render == "always" or "#" in task.url or heuristics.has_scripts(document.tree)


def _must_be_rendered(task: Fetch, document: Document, found: links.Links) -> bool:
    """Otherwise it is read as it is, and the evidence on its kind decides."""
    count = len(found.targets)
    if task.fetch_settings.render == "always" or "#" in task.url or heuristics.needs_scripts(document, count):
        return True
    return heuristics.may_need_scripts(document, count) and checks.first_fault(document, task) is not None


def _is_searched_for_hollows(task: Fetch, page: Page) -> bool:
    """For a hint, a sample of the large pages will do."""
    if task.fetch_settings.render != "never":
        return not task.is_rendered
    return task.is_start or page.size < _SMALL_PAGE or zlib.crc32(task.url.encode()) % page.size < _SAMPLED_BYTES


def _read_traits(task: Fetch, page: Page, document: Document, found: links.Links) -> None:
    root = document.tree
    if task.is_start:
        page.software, page.feeds = heuristics.generator(root), links.feeds(root, task.url)
        page.traits |= WIKI_TOPIC if dokuwiki.shows_a_topic(root) else 0
    if suspect.is_login_form(document):
        page.traits |= LOGIN_FORM
    if heuristics.needs_scripts(document, len(found.targets)):
        page.traits |= NEEDS_SCRIPTS
    elif _is_searched_for_hollows(task, page) and heuristics.may_need_scripts(document, len(found.targets)):
        page.traits |= MAY_NEED_SCRIPTS
    if task.fetch_settings.selectors:
        page.matched = matches.matched(root, page.size, task.fetch_settings.selectors)
    if task.fetch_settings.has_items:
        _note_items(task, page, root)
    if task.fetch_settings.has_credentials:
        page.logout_links = heuristics.logout_links(root, task.url, page.encoding or "utf-8")
        page.asking_links = heuristics.asking_links(root, task.url, page.encoding or "utf-8")
    if task.fetch_settings.login and (xpath := task.fetch_settings.login.signed_in):
        page.shows_signed_in = login_page.is_signed_in(root, page.size, xpath)
    page.repeats_its_path = links.repeats_its_path(task.url, found.targets)


def read_refusal(task: Fetch, result: Result, body: bytes) -> None:
    """Looks for a bot challenge in the body of an error."""
    document = Document.received(task.url, body, "text/html", media.declared_type(result)[1])
    result.suspicion = suspect.challenge(document, result.status)
