"""A stock blog through the nights that its owner gives it, with default settings."""

from datetime import date, timedelta

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.support import wordpress
from tests.support.browser import chromium
from tests.support.browsing import browsing
from tests.support.magazine import Magazine
from tests.support.nights import codes, word
from tests.support.running import wait_for

pytestmark = pytest.mark.slow

GREEN = "rgba(209, 228, 221, 1)"  # of the classic theme


def posts(writer):
    """Long ones, some with comments, and one of a single line."""
    for number in range(36):
        paragraphs = writer.text() if number else [writer.sentence(8)]
        yield {
            "post_title": writer.sentence(4),
            "post_name": word(number),
            "post_content": "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs),
            "post_date": f"{date(2025, 1, 6) + timedelta(weeks=number)} 09:00:00",
            "category": ("Wood", "Metal", "Glass")[number % 3],
            "tags_input": [word(100 + number % 6), "craft"],
            "comments": [writer.sentence(25) for _ in range(2 * (number % 3 == 0))],
        }


def texts(crawld):
    return {row["url"]: row["text"] for row in crawld.rows("url", "text")}


@pytest.mark.parametrize(("theme", "is_chinese"), [(wordpress.THEMES[0], False), (wordpress.THEMES[1], True)])
def test_a_new_theme_is_no_loss_and_a_dead_database_costs_no_copy(crawld, site, blog, theme, is_chinese):
    writer, [other_theme] = Magazine(site, 1, is_chinese=is_chinese), set(wordpress.THEMES) - {theme}
    blog.start(theme)
    urls = blog.publish(list(posts(writer)))
    crawld.run("crawl", blog.origin, "--delay=0", "--strict")
    assert crawld.pages() >= set(urls)

    for url, name in zip(urls[5:], (other_theme, theme), strict=False):
        blog.switch_theme(name)
        blog.edit(url, news := writer.sentence(60))
        [summary] = crawld.json("crawl", "--recrawl", "--strict", "--delay=0")
        assert (summary["warnings"], summary["stale"]) == ([], 0) and news in texts(crawld)[url]
        assert all(name in row["html"] for row in crawld.rows("url", "html") if row["url"] in urls)

    good = texts(crawld)
    blog.stop_database()
    summary = crawld.crawl(recrawl=True)
    assert codes(summary) and summary["stale"] == len(good)
    assert (texts(crawld), crawld.get("changes")) == (good, [])

    blog.start_database()
    summary = crawld.crawl(recrawl=True)
    assert (summary["warnings"], summary["stale"], texts(crawld), crawld.problems()) == ([], 0, good, [])


def test_three_nights_in_a_browser(crawld, site, blog, calendar, has_chromium, need):
    blog.start(wordpress.THEMES[1])
    [url] = blog.publish(list(posts(Magazine(site, 1)))[:1])
    for calendar.days, night in enumerate((1, 2, 3), -3):
        picture = blog.upload("bench.svg", f'<svg xmlns="http://www.w3.org/2000/svg" width="{night}00" height="50"/>')
        blog.edit(url, f'<p>The bench after {night} days of work.</p><img id="bench" src="{picture}">')
        crawld.crawl(blog.origin, recrawl=True, assets=True, private_addresses="seeds", exclude=r"^https?://(?!127\.)")
    calendar.days = 0
    blog.close()

    with browsing(crawld) as link, chromium(has_chromium, need("chromedriver", "chromium-driver")) as browser:
        browser.get(link)
        browser.find_element(By.PARTIAL_LINK_TEXT, blog.origin).click()
        browser.find_element(By.CSS_SELECTOR, f'h2 a[href$="{url}"]').send_keys(Keys.ENTER)
        wait_for(lambda: browser.current_url.endswith(url))
        for night in (3, 2, 1):
            assert f"after {night} days of work" in browser.find_element(By.TAG_NAME, "article").text
            assert browser.find_element(By.ID, "bench").get_property("naturalWidth") == night * 100
            assert browser.find_element(By.TAG_NAME, "body").value_of_css_property("background-color") == GREEN
            loaded = browser.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
            assert loaded and all(name.startswith(link.partition("?")[0]) for name in loaded)
            for earlier in browser.find_elements(By.CSS_SELECTOR, "crawld-bar [rel=prev]"):
                earlier.click()
