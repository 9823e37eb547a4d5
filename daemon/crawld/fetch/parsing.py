"""Decides where a body is parsed: in the worker's thread, or in a helper if that could take long or much memory."""

import os
from collections.abc import Callable, Hashable
from typing import IO, Any

import msgspec
from msgspec.structs import replace

from crawld.content import compression, media, packing, versions
from crawld.fetch import deriving, reader
from crawld.fetch.room import LARGE, Room
from crawld.model.tasks import Compare, Comparison, Fetch, FetchError, Profile, Recipe, Result
from crawld.sandbox.helpers import FOR_CONTENT, FOR_PAGES, Helpers

# Of a sitemap or a style sheet. Python code reads those, which would keep the engine's thread waiting.
_LONG_TO_READ = 1 << 16


def _rules_in(comparison: Comparison) -> Hashable:
    return comparison if comparison.watch or comparison.ignore or comparison.ignore_text else None


def _call(room: Room, kind: Hashable, function: Callable[..., Result], *args: Any, pool: Helpers = FOR_PAGES) -> Result:
    """With no `kind` of work for a helper, it is done here."""
    if kind is None:
        return function(*args)
    with room.queueing():
        return pool.run(kind, function, *args)


def read(task: Fetch, result: Result, body: IO[bytes], room: Room) -> Result:
    """The result, with what the body holds."""
    size = body.seek(0, os.SEEK_END)
    body.seek(0)
    with room.taken(size):
        data = body.read()
        result = _read(task, result, data, room)
        page = None if task.is_asset or result.unchanged or result.location or result.suspicion else result.page
        if page and page.content_type not in media.HTML_TYPES:
            with room.queueing():
                deriving.add_to_file(page, task, data)
        return result


def _read(task: Fetch, result: Result, body: bytes, room: Room) -> Result:
    kind, pool = _kind_of_reading(task, result, body), FOR_CONTENT if task.profile.kept_fields else FOR_PAGES
    try:
        return _call(room, kind, reader.read, task, result, body, pool=pool)
    except FetchError as error:
        # A rule that only a later night needs must not cost a page its first copy.
        if task.has_copy or not task.profile.keep_bodies or error.fault.subject not in ("ignore_text", "content"):
            raise
    return _call(room, kind, reader.read, replace(task, may_hash=False), result, body, pool=pool)


def _kind_of_reading(task: Fetch, result: Result, body: bytes) -> Hashable:
    if reader.is_read_as_sitemap(task, body):
        is_small = len(body) < _LONG_TO_READ and not body.startswith(compression.GZIP_MAGIC)
        return None if is_small else "large"
    if (kind := reader.type_of(task, result, body)) not in media.HTML_TYPES:
        if kind == "text/css" and task.profile.finds_assets and len(body) >= _LONG_TO_READ:
            return "large"
        if (task.profile.json_links or task.profile.has_items) and media.is_text(kind):
            return task.profile
        is_parsed = media.is_text(kind) and not task.profile.keep_bodies
        return "large" if is_parsed and len(body) >= LARGE else None
    if may_need_a_helper(task.profile):
        return task.profile
    return "large" if len(body) >= LARGE else None


def may_need_a_helper(profile: Profile) -> bool:
    """For a small page: whether the job has rules of its own, which only a helper can put a time limit on."""
    has_selectors = profile.selectors or profile.has_items or (profile.login and profile.login.signed_in)
    return bool(
        profile.suspect_patterns or has_selectors or _rules_in(profile.comparison) or not deriving.is_quick(profile)
    )


def compared(task: Compare, room: Room) -> Result:
    size = max(packing.unpacked_size(body.packed) for body in (task.old, task.new) if body)
    has_recipe = msgspec.json.decode(task.recipe, type=Recipe) != Recipe()
    rules = (task.comparison, task.recipe) if has_recipe else _rules_in(task.comparison)
    with room.taken(size):
        return _call(room, rules or ("large" if size >= LARGE else None), versions.compared, task)
