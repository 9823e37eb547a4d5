"""A stock wiki, crawled as a newcomer would: by the verdict's advice."""

import json
import time

import pytest

from tests.support import dokuwiki, offline
from tests.support.nights import codes, only
from tests.support.running import wait_for

NAMES = [*(f"topic{number}" for number in range(8)), *(f"team:member{number}" for number in range(6))]


@pytest.fixture
def wiki(need, tmp_path):
    need("php", "php-cli")
    need(str(dokuwiki.UNPACKED), "dokuwiki, which .ci/run unpacks")
    wiki = dokuwiki.DokuWiki(tmp_path)
    yield wiki
    wiki.close()


@pytest.mark.parametrize("days_old", [0, 30], ids=["just written", "a month old"])
@pytest.mark.slow
def test_the_first_verdict_gives_the_settings_for_quiet_nights(crawld, wiki, days_old):
    wiki.write("start", "====== Start ======\n" + "".join(f"  * [[:{name}]]\n" for name in NAMES), days_old)
    for name in NAMES:
        wiki.write(name, f"====== {name} ======\nAll about {name}. See [[:topic1]].", days_old)
    [first] = crawld.json("crawl", wiki.url("start"), "--delay=0", status=0 if days_old else 1)
    advised = {key: value for each in first["warnings"] + first["hints"] for key, value in each.get("set", {}).items()}
    exclude = ["[?&]do=", "/lib/exe/detail.php|/_detail/"]
    assert advised == {"robots_meta": False, "exclude": exclude, "ignore": ["div.breadcrumbs"]}

    options = [f"--set={key}={json.dumps(value)}" for key, value in advised.items()]
    crawld.run("crawl", "--strict", *options)
    assert crawld.pages() == {f"{wiki.origin}/", *map(wiki.url, ["start", *NAMES])}

    [quiet] = crawld.json("crawl", "--recrawl", "--strict")
    assert (crawld.get("changes"), codes(quiet, "hints"), quiet["last_run"]["requests"]) == ([], ["feeds"], 16)

    wiki.write("topic3", "====== topic3 ======\nA new sentence. See [[:topic1]].")
    crawld.run("crawl", "--recrawl", "--strict")
    assert [(change["url"], change["change"]) for change in crawld.get("changes")] == [(wiki.url("topic3"), "changed")]


def test_taking_the_advice_drops_the_pages_about_images_without_a_warning(crawld, wiki):
    wiki.write("start", "====== Start ======\n" + "".join(f"  * [[:{name}]]\n" for name in NAMES), 30)
    for name in NAMES:
        wiki.write(name, f"====== {name} ======\n" + "{{wiki:dokuwiki-128.png}}", 30)
    advised = only(crawld.crawl(wiki.url("start")), "known_software")["set"]
    assert sum("detail.php" in url for url in crawld.pages()) == len(NAMES)
    assert crawld.crawl(**advised)["warnings"] == [] and not any("detail.php" in url for url in crawld.pages())
    assert codes(crawld.crawl(**advised | {"exclude": [*advised["exclude"], "topic"]})) == ["excluded"]


def test_the_pixel_that_tells_the_time_rewrites_no_file(crawld, wiki):
    wiki.write("start", "====== Start ======", 30)
    copy = crawld.folder / "copy"
    crawld.crawl(wiki.url("start"), max_depth=0, offline=True, output=str(copy))
    written, second = offline.stamps(copy), int(time.time())
    wait_for(lambda: int(time.time()) > second)
    assert crawld.recrawl() == {} and offline.stamps(copy) == written
    assert any("taskrunner.php" in url for url in written)


def test_the_trail_of_visited_pages_is_found_to_be_restless(crawld, wiki):
    wiki.write("start", "====== Start ======\n" + "".join(f"  * [[:{name}]]\n" for name in NAMES), 30)
    for name in NAMES:
        wiki.write(name, f"====== {name} ======\nAll about {name}.", 30)
    seeds = [wiki.url("start")]
    for day in ("monday", "tuesday", "wednesday", "thursday", "friday"):
        # Seeds are visited first, so each night's new one shows in the trail of the pages after it.
        wiki.write(day, f"====== {day} ======\nWhat happened.", 30)
        seeds.append(wiki.url(day))
        summary = crawld.crawl(*seeds, recrawl=True, exclude="[?&]do=", robots_meta=False, per_host=1)
    fix = only(summary, "restless_part")["set"]
    assert crawld.recrawl(**fix) == {} and list(fix) == ["ignore"]


def test_a_topic_that_is_missing_or_denied_is_no_page(crawld, wiki):
    wiki.write("start", "====== Start ======\n[[:tea]] [[:secret]] [[:unwritten]]")
    wiki.write("tea", "====== Tea ======\nThe kettle boils water.")
    wiki.write("secret", "====== Secret ======\nNot for all.")
    wiki.deny("secret")
    crawld.crawl(wiki.url("start"), exclude="[?&]do=", robots_meta=False, ignore="div.breadcrumbs")
    assert crawld.pages() == {f"{wiki.origin}/", wiki.url("start"), wiki.url("tea")}
    assert [crawld.why(wiki.url(name))["reason"] for name in ("secret", "unwritten")] == ["login_wall", "soft_404"]
    wiki.delete("tea")
    assert crawld.recrawl() == {"/doku.php?id=tea": "gone"}


def test_a_members_session_token_is_no_change(crawld, wiki):
    wiki.write("start", "====== Start ======\n[[:tea]]")
    wiki.write("tea", "====== Tea ======\nThe kettle boils water.")
    wiki.deny("*", but_to=("bot", "sesame"))
    login = {"url": wiki.url("start&do=login"), "fields": {"u": "bot", "p": "sesame"}, "signed_in": "a[href*=logout]"}
    settings = {"login": login, "exclude": "[?&]do=", "robots_meta": False, "ignore": "div.breadcrumbs"}
    assert crawld.crawl(wiki.url("start"), **settings)["warnings"] == [] and wiki.url("tea") in crawld.pages()
    wiki.end_sessions()
    assert crawld.recrawl(**settings) == {} and "sesame" not in str(crawld.rows_by_table())


def test_a_closed_namespace_is_not_taken_for_the_end_of_the_session(crawld, wiki):
    closed = [f"board:minutes{number}" for number in range(25)]
    wiki.write("start", "====== Start ======\n" + " ".join(f"[[:{name}]]" for name in closed))
    wiki.deny("*", but_to=("bot", "sesame"))
    wiki.deny_members("board:*")
    login = {"url": wiki.url("start&do=login"), "fields": {"u": "bot", "p": "sesame"}, "signed_in": "a[href*=logout]"}
    summary = crawld.crawl(wiki.url("start"), login=login, exclude="[?&]do=", robots_meta=False)
    assert [(each["code"], each["count"]) for each in summary["warnings"]] == [("login_wall", 25)]


def test_a_wiki_without_a_start_topic_is_entered_by_its_sidebar(crawld, wiki):
    wiki.write("sidebar", "[[:tea]] " + " ".join(f"[[:unwritten{number}]]" for number in range(6)))
    wiki.write("tea", "====== Tea ======\nThe kettle boils water.")
    summary = crawld.crawl(f"{wiki.origin}/", exclude="[?&]do=", robots_meta=False)
    assert wiki.url("tea") in crawld.pages() and summary["warnings"] == []


def test_a_night_without_the_wikis_data_leaves_the_start_topic_too(crawld, wiki):
    names = [f"tea{number}" for number in range(6)]
    topics = {name: f"====== {name} ======\nAll about {name}." for name in names}
    topics["start"] = "====== Start ======\n" + " ".join(f"[[:{name}]]" for name in names)
    for name, text in topics.items():
        wiki.write(name, text)
    crawld.crawl(f"{wiki.origin}/", exclude="[?&]do=", robots_meta=False, ignore="div.breadcrumbs")
    for name in topics:
        wiki.delete(name)
    assert crawld.recrawl() == {} and crawld.why(f"{wiki.origin}/")["held_back"]
