"""How often a page is parsed, in all of crawld's processes together."""

import itertools

import pytest

from tests.support.nights import NOT_MODIFIED, article

COUNTING = """
import os
from lxml import etree

def fromstring(data, *args, real=etree.fromstring, **options):
    if isinstance(data, bytes) and b"The kettle" in data:
        with open(os.environ["PARSES"], "a") as file:
            file.write(".")
    return real(data, *args, **options)

etree.fromstring = fromstring
"""
JOBS = {
    "plain": [],
    "selectors": [
        "watch=['main']",
        "ignore=['.ad']",
        "ignore_text=['Viewed']",
        "extract.price='.price'",
        "content=main",
    ],
    "no bodies": ["keep_bodies=false", "keep_fields=['summary', 'published', 'main_text']"],
}


@pytest.mark.parametrize("job", JOBS)
def test_a_page_is_parsed_once_and_its_old_copy_only_if_it_has_changed(crawld, site, job):
    counter, tokens = crawld.folder / "parses", itertools.count()
    (crawld.folder / "sitecustomize.py").write_text(COUNTING)

    def parses(reply, *arguments):
        site.routes["/"] = reply
        counter.write_text("")
        env = {"PYTHONPATH": str(crawld.folder), "PARSES": str(counter)}
        crawld.run("crawl", "--delay=0", "--strict", *(arguments or ["--recrawl"]), env=env)
        return len(counter.read_text()), [change["change"] for change in crawld.get("changes")]

    def kettle(price):
        token = next(tokens)
        design = (
            f"<main>{{}}<b class=price>{price}</b><input type=hidden name=csrf value={token}></main><i class=ad></i>"
        )
        return article("The kettle", "It boils water.", design=design, ETag=f'"{token}"')

    assert parses(kettle(10), site.url(), *(f"--set={setting}" for setting in JOBS[job])) == (1, ["new"])
    assert parses(NOT_MODIFIED) == (0, [])
    assert parses(kettle(10)) == (1, [])
    assert parses(kettle(12)) == (1 if job == "no bodies" else 2, ["changed"])
    assert parses(kettle(12)) == (0 if job == "plain" else 1, [])


def test_a_site_without_validators_needs_no_parse_on_its_second_night(crawld, site):
    counter, tokens = crawld.folder / "parses", itertools.count()
    (crawld.folder / "sitecustomize.py").write_text(COUNTING)
    site.routes["/"] = lambda _: article("The kettle", "It boils water.", design=f"{{}}<script>{next(tokens)}</script>")
    env = {"PYTHONPATH": str(crawld.folder), "PARSES": str(counter)}
    for arguments in (site.url(), "--recrawl"):
        crawld.run("crawl", "--delay=0", "--strict", arguments, env=env)
    assert (counter.read_text(), len(site.requests("/")), crawld.get("changes")) == (".", 2, [])
