"""A stock blog through the nights that its owner gives it, with default settings."""

from datetime import date, timedelta

import pytest

from tests.support import wordpress
from tests.support.magazine import Magazine
from tests.support.nights import codes, word

pytestmark = pytest.mark.slow


@pytest.fixture
def blog(need, tmp_path):
    need("php", "php-cli")
    need(str(wordpress.UNPACKED), "wordpress, which .ci/run unpacks")
    blog = wordpress.WordPress(tmp_path)
    yield blog
    blog.close()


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
