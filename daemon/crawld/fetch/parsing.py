"""Decides where a body is parsed: in the worker's thread, or in a helper if that could take long or much memory."""

import os
from collections.abc import Callable, Hashable
from functools import partial
from typing import IO, Any

import msgspec

from crawld.content import compare, compression, edits, media, outline, packing
from crawld.content.derived import outdating
from crawld.fetch import deriving, reader
from crawld.fetch.room import LARGE, Room
from crawld.model.tasks import Compare, Comparison, Fetch, Profile, Recipe, Result
from crawld.sandbox.helpers import FOR_PAGES

_LONG_TO_READ = (
    1 << 16
)  # of a sitemap or a style sheet. Python code reads those, which would keep the engine's thread waiting


def _rules_in(comparison: Comparison) -> Hashable:
    return comparison if comparison.watch or comparison.ignore or comparison.ignore_text else None


def _call(room: Room, kind: Hashable, function: Callable[..., Result], *args: Any) -> Result:
    """With no `kind` of work for a helper, it is done here."""
    if kind is None:
        return function(*args)
    with room.queueing():
        return FOR_PAGES.run(kind, function, *args)


def read(task: Fetch, result: Result, body: IO[bytes], room: Room) -> Result:
    """The result, with what the body holds."""
    size = body.seek(0, os.SEEK_END)
    body.seek(0)
    with room.taken(size):
        data = body.read()
        result = _call(room, _kind_of_reading(task, result, data), reader.read, task, result, data)
        if result.page and not (task.is_asset or result.unchanged or result.location or result.suspicion):
            with room.queueing():
                deriving.add_to(result.page, task, data)
        return result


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
    if _has_own_rules(task.profile):
        return task.profile
    return "large" if len(body) >= LARGE else None


def _has_own_rules(profile: Profile) -> bool:
    has_selectors = profile.selectors or profile.has_items or (profile.login and profile.login.signed_in)
    return bool(
        profile.suspect_patterns or has_selectors or (_rules_in(profile.comparison) and not profile.keep_bodies)
    )


def may_need_a_helper(profile: Profile) -> bool:
    """For a small page."""
    return _has_own_rules(profile) or bool(profile.kept_fields)


def compared(task: Compare, room: Room) -> Result:
    size = max(packing.unpacked_size(body.packed) for body in (task.old, task.new) if body)
    recipe = msgspec.json.decode(task.recipe, type=Recipe)
    rules = _rules_in(task.comparison) if recipe == Recipe() else (task.comparison, task.recipe)
    with room.taken(size):
        return _call(room, rules or ("large" if size >= LARGE else None), _compare, task, recipe)


def _compare(task: Compare, recipe: Recipe) -> Result:
    result = Result(task.id)
    if task.old and {task.old.content_type, task.new.content_type} <= set(media.HTML_TYPES):
        before, old_root = compare.view_of(task.old, task.url, task.comparison)
        after, root = compare.view_of(task.new, task.url, task.comparison)
        result.unchanged = before.digest() == after.digest()
        if result.unchanged:
            yield_of = partial(outdating.yield_of, url=task.url, recipe=recipe, has_styles=task.has_styles)
            result.outdates_copy = yield_of(task.old, old_root) != yield_of(task.new, root)
        elif found := edits.between(before, after, root, edits.unpack(task.earlier_edits)):
            result.edits = edits.pack(found)
    elif task.old:
        result.unchanged = compare.are_files_alike(task.old, task.new)
    if not result.unchanged:
        new = outline.of_body(task.new, task.url)
        old = task.old and outline.of_body(task.old, task.url)
        result.overlap = outline.between(old, new) if old else outline.alone(new, has_copy=True)
    return result
