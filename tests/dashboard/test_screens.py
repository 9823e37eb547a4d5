"""A screen tells the truth, in words, and its download has all of it."""

import re
import threading
from pathlib import Path

import pytest
from selenium.webdriver.common.keys import Keys

from crawld import Client
from tests.support.nights import article, fill, word
from tests.support.running import wait_for
from tests.support.screens import idle
from tests.support.showcase import fill_showcase, screens
from tests.support.sites import page, redirect, response

pytestmark = pytest.mark.slow

AXE = Path(__file__).parents[2] / ".cache/node_modules/axe-core/axe.min.js"


def test_the_job_in_trouble_comes_first_and_does_not_look_like_the_others(user, crawld, site):
    user.open()
    client = Client(state=crawld.state)
    for number in range(60):
        site.routes[f"/{number}"] = response(status=404) if number == 46 else article(word(number), word(number))
        client.add([site.url(f"/{number}")], job=f"job{number:02}")
    idle(crawld, "job59")
    user.see("1 of 60 jobs needs attention")
    wait_for(lambda: user.texts("tbody .badge") == ["failing"] + ["healthy"] * 59)
    assert re.search(r"job46.*\d+ s ago", user.texts("tbody tr")[0], re.S)
    user.press("Job")
    wait_for(lambda: user.texts("tbody th a")[:1] == ["job00"])
    user.choose(show="Need attention")
    assert [(row["job"], row["health"]) for row in user.table("Download")] == [("job46", "failing")]


def test_held_pages_stand_beside_what_came_and_a_button_accepts_only_its_own(user, crawld, site):
    fill(site, 20)
    crawld.crawl(*map(site.url, site.routes))
    site.routes |= {f"/{number}": article("Maintenance", "We are back soon.") for number in range(5, 14)}
    site.routes |= {f"/{number}": response("<body></body>") for number in (14, 15)}
    crawld.recrawl()
    user.open("/ui/job")
    user.press("Review 9 pages")
    user.see("What came instead")
    assert f"All about {word(5)}." in "".join(user.texts(".kept"))
    assert all("We are back soon." in text for text in user.texts(".came")) and len(user.texts(".came")) == 9
    user.press("Keep the good copies")
    user.press("Review 2 pages")
    user.press("Replace the copies of 2 pages with what came")
    user.see("Accepted what came for 2 pages")
    assert sum(row["title"] == "Maintenance" for row in crawld.rows("title")) == 0
    user.see("Review 9 pages")


def test_a_table_comes_back_with_its_own_rows_and_columns(user, crawld, site):
    site.routes |= {"/a": article("甲", "One.", ["/b"]), "/b": page(), "/old": redirect("/c"), "/c": article("丙", "2")}
    cells = [("1", site.url("/a")), ("2", "nonsense"), ("3", site.url("/a")), ("4", site.url("/old"))]
    (crawld.folder / "mine.csv").write_text("编号,网址\n" + "\n".join(map(",".join, cells)), "gbk")
    user.open("/ui/new", purpose="list")
    user.type(file=str(crawld.folder / "mine.csv"), name="default")
    user.press("Make the job and start it")
    idle(crawld)
    rows = user.table("Your list with its results")
    assert [(row["input.编号"], row["input.网址"]) for row in rows] == cells
    assert [row["title"] for row in rows] == ["甲", "", "甲", "丙"] and not site.requests("/b")


def test_links_to_pages_that_are_held_back_are_not_called_sound(user, crawld, site):
    fill(site, 31)
    site.routes["/"] = article("Home", "All of them.", [f"/{number}" for number in range(1, 31)])
    crawld.crawl(site.url())
    site.routes |= {f"/{number}": response(status=404) for number in range(11, 31)}
    crawld.recrawl()
    user.open("/ui/links")
    user.see("20 pages failed in the last run")
    wait_for(lambda: "Working it out" not in user.text)
    assert "No link is broken" not in user.text


def test_a_download_follows_the_choice_on_the_screen_and_is_whole(user, crawld, site):
    for night in range(3):
        fill(site, 8, design=f"{{}}<p>The office is in room {word(min(night, 1))}.</p>")
        crawld.crawl(site.url(), site.url("/missing"), recrawl=True)
    user.open("/ui/report")
    user.find("option[value='2']").click()
    report = user.download("Download").read_text()
    assert "default, run 2" in report and not re.search(r"crawld \w+ ", report.partition("</style>")[2])
    assert all(f'"{url}"' in report for url in crawld.pages())
    user.press("Pages")
    user.choose(outcome="Failed or suspect")
    assert [row["url"] for row in user.table("Download CSV")] == [site.url("/missing")]


def test_any_two_versions_are_compared_and_each_opens_as_it_was(user, crawld, site):
    long = "The walls of the hall, which is very long and was built in the old days, are painted {} and white. " * 2
    for colour in ("red", "blue", "green"):
        site.routes["/"] = article("Hall", long.format(colour, "black") + "Nothing else has changed here. " * 20)
        crawld.crawl(site.url(), recrawl=True)
    user.open("/ui/report")
    assert "painted green and white" in user.find("ins").text
    user.open("/ui/page", url=site.url())
    user.find("[aria-label='from run 1']").click()
    user.find("[aria-label='to run 3']").click()
    user.press("Compare these two")
    user.see("What changed from run 1 to run 3")
    assert user.texts("#diff mark") == ["red", "green"]
    user.browser.get(user.find("[aria-label='Open the copy of run 2']").get_attribute("href"))
    assert "painted blue" in user.browser.page_source


def test_a_search_of_the_text_shows_marks_and_downloads_every_hit(user, crawld, site):
    site.routes = {f"/{n}": article(word(n), f"{word(n)} {'发布招标公告' * (n < 44)}") for n in range(50)}
    crawld.crawl(*map(site.url, site.routes))
    user.open("/ui/pages")
    user.type(q="招标" + Keys.ENTER)
    user.see("44 pages with these words in the text")
    assert user.texts("#matches mark") == ["招标"] * 44 and "Nothing matches" not in user.text
    assert len(user.table("Download CSV")) == 44


def test_a_cancelled_run_has_a_button_and_an_address_without_a_scheme_can_be_asked_about(user, crawld, site):
    is_cancelled = threading.Event()
    site.routes |= {"/": page("/hangs"), "/hangs": lambda _: is_cancelled.wait(60) and page(title="At last")}
    user.open()
    crawld.run("add", site.url())
    wait_for(lambda: site.requests("/hangs"))
    crawld.run("cancel", "default")
    is_cancelled.set()
    user.open("/ui/job")
    user.press("Ask again for the 1 URL without a page")
    wait_for(lambda: len(crawld.pages()) == 2)
    user.press("Pages")
    user.type(q=site.url("/unknown").removeprefix("http://") + Keys.ENTER)
    user.press("Ask why")
    user.see("not crawled")


def test_no_screen_names_a_command_or_a_code_or_has_a_serious_fault_of_accessibility(user, crawld, new_site, need):
    axe, faults = Path(need(str(AXE), "npm, for axe-core")).read_text(), []
    sites = fill_showcase(crawld, new_site)
    for name in screens(user, sites):
        assert not re.findall(r"crawld (?:accept|errors|retry|why|diff|changes|set)\b|held_back|http_\d|`", user.text)
        for scheme in ("light", "dark"):
            features = [{"name": "prefers-color-scheme", "value": scheme}]
            user.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
            found = user.browser.execute_async_script(axe + ";axe.run({iframes: false}).then(arguments[0])")
            serious = [each for each in found["violations"] if each["impact"] in ("serious", "critical")]
            faults += [(name, scheme, each["id"], each["nodes"][0]["html"]) for each in serious]
    assert faults == []
