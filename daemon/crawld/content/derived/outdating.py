"""Whether a stored copy is out of date for its job, though the page reads the same as before."""

from contextlib import suppress

from lxml import etree

from crawld.content import packing, text
from crawld.content.derived import fields
from crawld.content.derived.facts import Facts
from crawld.content.derived.template import Template
from crawld.content.html import Element
from crawld.model.tasks import Body, Recipe
from crawld.sandbox.helper import time_limit
from crawld.sandbox.helpers import seconds_for


def yield_of(body: Body, root: Element, url: str, recipe: Recipe, *, has_styles: bool) -> list[object]:
    """What a job gets from a page beside its visible text. `root` is its tree without what is ignored."""
    found: list[object] = [Facts(root, url, None).declarations]
    if has_styles:  # today's style sheets are written for today's classes
        found.append({name for names in root.xpath("//@class", smart_strings=False) for name in names.split()})
    if recipe.content:
        with time_limit(seconds_for(packing.unpacked_size(body.packed)), "content"):
            found.append(bool(text.select(root, [recipe.content])))
    if names := [*recipe.extract, *(fields.ITEMS + kind for kind in recipe.items)]:
        source = fields.Source(url, body.content_type, body.encoding, None, packing.unpack(body.packed))
        with suppress(etree.XPathError):  # an export tells of that
            found.append(fields.work_out(source, names, recipe, Template()))
    return found
