"""The content of sites that other people's software has made."""

from collections import Counter
from datetime import date, timedelta

import pytest

from tests.support import manuals, programs, wordpress
from tests.support.magazine import Magazine
from tests.support.nights import word

pytestmark = pytest.mark.slow


def check(counts, lost):
    lost_of = Counter(kind for _, kind, _ in lost)
    print(counts, lost_of, *lost[:: len(lost) // 25 + 1], sep="\n")
    assert counts and not lost_of["menus"]
    assert [kind for kind in counts if lost_of[kind] > 0.005 * counts[kind]] == []


@pytest.mark.parametrize("name", manuals.MANUALS)
def test_a_manual_keeps_its_cells_code_items_and_headings(crawld, need, name):
    need(str(manuals.MANUALS[name].folder), f"the {name}, which .ci/run provides")
    check(*manuals.measure(crawld, manuals.MANUALS[name]))


def test_hugo_keeps_its_parts_and_dates(crawld, need):
    need("hugo", "hugo")
    check(*manuals.measure(crawld, manuals.build_hugo(crawld.folder / "hugo", map(word, range(12)))))
    [short] = crawld.rows("markdown", "published", match="/short/")
    assert (short["markdown"], short["published"][:10]) == ("# Closed\n\n- Back in May", "2024-04-01")
    [long] = crawld.rows("markdown", match=f"/{word(1)}/")
    assert "1\n2" not in long["markdown"] and long["markdown"].endswith("/buy)")


def test_vitepress_has_each_tab_under_its_label(crawld, need):
    with programs.serving_folder(need(str(programs.VITEPRESS_MANUAL), "npm, and `make test-slow`")) as url:
        crawld.crawl(f"{url}saw.html", max_depth=0)
    [row] = crawld.rows("markdown", "main_text")
    assert "**npm**\n\n```sh\nnpm add saw\n```\n\n**yarn**\n\n```sh\nyarn add saw\n```\n\n```js" in row["markdown"]
    assert 'yarn\nyarn add saw\nconst saw = new Saw();\nsaw.cut("oak");\nBlades' in row["main_text"]


def post(writer, number):
    """Its HTML, and the lines of its text."""
    if number == 7:
        return "<p>Closed on Monday</p>", ["Closed on Monday"]
    intro, rest, item = writer.sentence(40), writer.sentence(30), writer.sentence(3)
    source = f"<p>{intro}</p><h2>Steps</h2><ul><li>{item}</li><li>Sweep up</li></ul><h2>Results</h2><p>{rest}</p>"
    lines = [intro, "Steps", item, "Sweep up", "Results", rest]
    if number % 4 == 0:
        source += f"<pre class=wp-block-code><code>cut({number})</code></pre>"
        lines += [f"cut({number})"]
    if number % 5 == 0:
        source += f"<figure class=wp-block-table><table><tr><th>Cut<th>Time<tr><td>Rip<td>{number}</table></figure>"
        lines += ["Cut\tTime", f"Rip\t{number}"]
    if number % 9 == 1:
        source += (
            "<figure><img src=/a.png alt=''><figcaption>The bench</figcaption></figure><p><a href=/a.pdf>Plans</a></p>"
        )
        lines += ["The bench", "Plans"]
    return source, lines


@pytest.mark.parametrize("is_chinese", [False, True])
@pytest.mark.parametrize("theme", wordpress.THEMES)
def test_a_wordpress_post_is_the_post_alone_with_its_date_and_author(crawld, site, blog, theme, is_chinese):
    writer, days = Magazine(site, 1, is_chinese=is_chinese), [date(2025, 1, 6) + timedelta(weeks=n) for n in range(36)]
    written = [post(writer, number) for number in range(36)]
    blog.start(theme)
    urls = blog.publish(
        [
            {"post_title": writer.sentence(4), "post_name": word(number), "post_content": source}
            | {"post_date": f"{days[number]} 09:00:00", "category": "Wood", "tags_input": [word(number % 6)]}
            | {"comments": [writer.sentence(50) for _ in range(3 * (number % 3 == 1))]}
            for number, (source, _) in enumerate(written)
        ]
    )
    crawld.crawl(blog.origin)
    rows = {row["url"]: row for row in crawld.rows("url", "html", "main_text", "markdown", "published", "author")}
    for url, day, (_, lines) in zip(urls, days, written, strict=True):
        row = rows[url]
        assert (row["main_text"].splitlines(), row["published"][:10], row["author"]) == (lines, str(day), "editor")
        assert manuals.losses(row["html"], row["markdown"], "//h1 | //*[contains(@class, 'entry-content')]")[1] == []
