"""Any past night, and how a page has changed."""

import json
import time
import zipfile
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import lxml.html
import pytest

import crawld as api
from crawld.exceptions import UsageError
from crawld.outputs import moments
from tests.support import offline
from tests.support.magazine import Magazine
from tests.support.nights import article, fill, word
from tests.support.running import wait_for
from tests.support.sites import page, redirect, response


def saw(price, notice="", hidden=""):
    return response(
        f"<title>Saw</title><p>The saw cuts wood, and has done so for years.</p><p data-price={price}>Buy it</p>"
        f"<div {hidden}><p>Good to know</p><p>{notice}</p></div><script>served = {time.time()}</script>"
    )


def nights(crawld, site, calendar, replies, **settings):
    for calendar.days, reply in enumerate(replies, -len(replies)):
        site.routes |= {"/": page("/saw"), "/saw": reply}
        crawld.crawl(site.url(), recrawl=True, **settings)
    calendar.days = 0
    crawld.post("prune")
    return site.url("/saw")


def days_ago(days):
    return str(date.today() - timedelta(days))


@pytest.mark.each_store
@pytest.mark.slow
def test_a_page_at_any_time(crawld, site, calendar):
    gone = response(status=404)
    url = nights(crawld, site, calendar, [gone, saw(10, "On sale"), saw(10, "On sale"), gone, saw(12, "Sold out")])
    assert "On sale" in crawld.run("show", url, "--at", days_ago(3), "--text").stdout
    assert "On sale" in crawld.run("show", url, "--at=60h").stdout
    assert "its outcome was gone" in crawld.run("show", url, "--at", days_ago(2), status=1).stderr
    assert "no copy" in crawld.run("show", url, "--at", days_ago(30), status=1).stderr
    rows = crawld.json("history", url)
    assert [(row["run"], row["change"]) for row in rows] == [(2, "new"), (4, "gone"), (5, "new")]
    assert [crawld.json("show", url, "--at", row["at"])[0]["run"] for row in rows[::2]] == [2, 5]
    for start, end in (("2", "5"), (days_ago(4), "1m"), (" 3 ", None)):
        lines = crawld.get("diff", url=url, to=end, **{"from": start})["lines"]
        assert lines[-2:] == ["-On sale", "+Sold out"]
    assert "+On sale" in crawld.run("diff", url, "--from=5", "--to=2").stdout
    assert "--from" in crawld.run("diff", url, "--to=2", status=2).stderr
    assert "no run 9" in crawld.run("diff", url, "--from=9", status=1).stderr
    assert "is no time" in crawld.run("export", "--at=yesterday", status=2).stderr
    assert "had not run by then" in crawld.run("export", "--at=30d", status=1).stderr


def test_values_and_texts_over_time(crawld, site, calendar):
    sale = "锯子 <b>半</b>价，On&nbsp;SALE"
    replies = [saw(10), saw(10, sale), saw(12, sale), saw(12, sale, "hidden"), saw(10, sale), response(status=410)]
    url = nights(crawld, site, calendar, replies)
    rule = "--set=extract.price='[data-price]::attr(data-price)'"
    assert [(row["run"], row["price"]) for row in crawld.json("history", url, "--field=price", rule)] == [
        *((1, "10"), (3, "12"), (5, "10"))
    ]
    for text in ("on sale", "锯子半价"):
        found = [(row["run"], row["present"]) for row in crawld.json("history", url, "--grep", text)]
        assert found == [(2, True), (4, False), (5, True), (6, False)]
    assert [line.split()[-1] for line in crawld.run("history", url, "--grep=on sale").stdout.splitlines()] == [
        *("came", "went", "came", "gone")
    ]
    assert crawld.json("history", url, "--grep=served") == []
    assert "did you mean 'title'" in crawld.run("history", url, "--field=titel", status=2).stderr
    assert [row["change"] for row in crawld.json("history", url)] == [
        *("new", "changed", "restated", "changed", "changed", "gone")
    ]


def test_the_socket_and_python_give_what_the_commands_do(crawld, site, calendar):
    url = nights(crawld, site, calendar, [saw(10, "One"), saw(10, "Two"), saw(10, "Three")])
    alone = crawld.json("history", url), crawld.json("diff", url, "--from=1", "--to=2")[0]
    exported = list(map(json.loads, crawld.run("export", "--run=2").stdout.splitlines()))
    assert (list(api.history(url, state=crawld.state)), api.diff(url, start=1, end=2, state=crawld.state)) == alone
    assert list(api.pages(run=2, state=crawld.state)) == exported
    assert list(api.pages(at=date.today() - timedelta(2), state=crawld.state)) == exported
    crawld.start("serve")
    wait_for(lambda: "serving" in crawld.log)
    socket = api.Client(state=crawld.state)._client
    assert (list(socket.get("history", url=url)), crawld.json("diff", url, "--from=1", "--to=2")[0]) == alone
    assert list(socket.get("export", at=days_ago(2))) == exported


def test_every_format_of_a_past_night(crawld, site, calendar):
    for calendar.days, colour in enumerate(("red", "blue"), -2):
        site.routes = {
            "/": page(f"/{colour}", "/old", text=f"<img src=/a.gif>All is {colour}"),
            f"/{colour}": page(title=colour),
            "/old": redirect(f"/{colour}"),
            "/a.gif": response(offline.IMAGE + colour.encode(), kind="image/gif"),
        }
        crawld.crawl(site.url(), recrawl=True, offline=True, output=str(crawld.folder / "live"))
        if colour == "red":
            that_morning = offline.contents(crawld.folder / "live")
    calendar.days = 0
    crawld.run("export", "--at", days_ago(2), "--format=files", "-o", "then")
    assert offline.contents(crawld.folder / "then") == that_morning
    assert "another folder" in crawld.run("export", "--run=1", "--format=files", "-o", "live", status=2).stderr
    crawld.run("export", "--run=1", "-o", "then.wacz")
    index = zipfile.ZipFile(crawld.folder / "then.wacz").read("indexes/index.cdx").decode()
    assert {json.loads(line.split(" ", 2)[2])["url"] for line in index.splitlines()} == {
        *map(site.url, ("/", "/red", "/old", "/a.gif"))
    }
    assert "All is red" in crawld.run("export", "--run=1", "--format=csv", "--fields=text").stdout
    assert "blue" not in crawld.run("export", "--run=1", "--format=tsv", "--all").stdout
    seq = json.loads(crawld.run("export", "--run=1", "-o", "then.sqlite").stderr)["seq"]
    assert crawld.get("changes", since=seq) == crawld.get("changes", run=2)


@pytest.mark.each_store
def test_a_partial_run_and_a_time_within_a_run(crawld, site):
    urls = fill(site, 6)
    crawld.crawl(site.url())
    site.routes["/added"] = page()
    crawld.crawl(site.url("/added"))
    mornings = crawld.rows(everything=True)
    fill(site, 6, design="{}<p>A new footer")
    crawld.crawl(recrawl=True, per_host=1, delay=0.003)
    assert {row["url"] for row in crawld.rows(run=1)} == urls and crawld.rows(run=2, everything=True) == mornings
    first_change = crawld.get("changes")[0]
    texts = {row["url"]: row["text"] for row in crawld.rows("url", "text", at=first_change["at"])}
    assert texts.keys() == urls | {site.url("/added")} and "new footer" in texts[first_change["url"]]


@pytest.mark.each_store
def test_a_version_stays_for_400_days_after_it_was_replaced(crawld, site, calendar):
    for calendar.days in (0, 100, 200, 450, 520):
        site.routes["/"] = page(text=f"Day {calendar.days}")
        crawld.crawl(site.url(), recrawl=True)
        crawld.post("prune")
        if calendar.days == 450:
            assert [row["run"] for row in crawld.get("history", url=site.url())] == [1, 2, 3, 4]
            assert crawld.get("changes", run=2)[0]["change"] == "changed"
            assert crawld.rows("text", run=2) == [{"text": "Day 100"}]
    assert [row["run"] for row in crawld.get("history", url=site.url())] == [2, 3, 4, 5] and crawld.problems() == []
    assert "was pruned, by the setting" in crawld.run("export", "--run=1", status=1).stderr
    assert "was pruned, by the setting keep_versions" in crawld.run("show", site.url(), "--run=1", status=1).stderr


def test_what_a_count_has_pruned_is_called_so(crawld, site, calendar):
    url = nights(crawld, site, calendar, [saw(10, word(night)) for night in range(5)], keep_versions=2)
    asked = [("diff", url, "--run=2"), ("diff", url, "--run=4"), ("diff", url, "--from=1"), ("show", url, "--at=84h")]
    for command in (*asked, ("show", url, "--run=2"), ("export", "--run=2")):
        assert "was pruned, by the setting keep_versions" in crawld.run(*command, status=1).stderr


def test_a_damaged_manifest_is_reported_and_costs_no_page(crawld, site, calendar):
    nights(crawld, site, calendar, [saw(10, "One"), response(status=404), saw(10, "Three"), saw(10, "Four")])
    before = [crawld.rows("url", "text", run=run) for run in (1, 2, 3)]
    with crawld.writer() as store, store.write() as tx:
        tx.db.execute("UPDATE manifests SET compressed = substr(compressed, 2)")
    assert [crawld.rows("url", "text", run=run) for run in (1, 2, 3)] == before
    assert len(crawld.problems()) == 4 and "4 parts" in crawld.run("rescue", "saved").stdout


def report(crawld, *args):
    crawld.run("report", "-o", "report.html", *args)
    cards = lxml.html.parse(crawld.folder / "report.html").xpath("//section[@data-kind]")
    return {card.get("data-kind"): " ".join(card.find("ul").text_content().split()) for card in cards}


def test_a_past_report_stays_as_it_was(crawld, site):
    site.routes = {"/": page("/saw", "/down"), "/saw": saw(10, "On sale"), "/down": page()}
    crawld.crawl(site.url(), retries=0)
    site.routes |= {"/saw": saw(10, "Sold out"), "/down": response(status=500)}
    crawld.recrawl()
    that_morning = report(crawld)
    assert "Sold out" in that_morning["changed"] and "500" in that_morning["failed"]
    site.routes["/down"] = page()
    crawld.recrawl(ignore="div")
    assert report(crawld, "--run=2") == that_morning
    assert "+Sold out" in crawld.run("diff", site.url("/saw"), "--run=2").stdout


@pytest.mark.each_store
@pytest.mark.parametrize(("count", "is_chinese"), [(2, False), (12, True)])
def test_a_page_that_moved_without_a_redirect_is_one_move(crawld, site, calendar, count, is_chinese):
    magazine = Magazine(site, 40, is_chinese=is_chinese)
    crawld.crawl(site.url())
    [deleted, *moved] = list(magazine.articles)[: count + 1]
    del magazine.articles[deleted]
    written = magazine.publish()
    magazine.articles |= {f"/new{path}": magazine.articles.pop(path) for path in moved}
    magazine.articles[f"/new{moved[0]}"][1].append(magazine.sentence(3))
    while deleted not in crawld.recrawl():  # a mass loss waits for the next night
        calendar.days += 1
    assert {path: crawld.why(site.url(path))["moved_to"] for path in (deleted, *moved)} == {
        deleted: None,
        **{path: site.url(f"/new{path}") for path in moved},
    }
    assert crawld.why(site.url(written))["moved_from"] is None
    assert f"from {site.url(moved[0])}, without a redirect" in crawld.run("why", site.url(f"/new{moved[0]}")).stdout
    sections = report(crawld)
    assert sections["moved"].count("does not redirect") == count and sections["gone"].count("http") == 1
    assert "/new/" not in sections.get("new", "")
    feed = [change["change"] for change in crawld.get("changes", since=0) if change["run"] > 1]
    assert (feed.count("gone"), feed.count("new"), feed.count("moved")) == (count + 1, count + 1, 0)


def test_pages_that_share_only_the_template_are_no_move(crawld, site):
    design = f"<p>{' '.join(map(word, range(200, 500)))}</p>{{}}"
    fill(site, 10, design=design)
    crawld.crawl(site.url())
    del site.routes["/9"]
    site.routes["/8"] = article(f"On {word(8)}", f"All about {word(8)}.", ["/new"], design=design)
    site.routes["/new"] = article(f"On {word(9)}", "Something else entirely, and at length.", design=design)
    assert crawld.recrawl() == {"/8": "changed", "/9": "gone", "/new": "new"}
    assert crawld.why(site.url("/9"))["moved_to"] is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026-03-05", "2026-03-05 15:59:59"),
        (" 2026/3/5 ", "2026-03-05 15:59:59"),
        ("２０２６年３月５日", "2026-03-05 15:59:59"),
        ("2026-03-05 6:30", "2026-03-04 22:30:00"),
        ("2026-03-05t06:30:10.5z", "2026-03-05 06:30:10"),
        ("2026-03-05T06:30:00-05:00", "2026-03-05 11:30:00"),
    ],
)
def test_times_as_users_type_them(text, expected):
    assert f"{datetime.fromtimestamp(moments.parse_time(text, ZoneInfo('Asia/Shanghai')), UTC):%F %T}" == expected


@pytest.mark.parametrize("text", ["", "3", "05/03/2026", "2026-02-30", "2026-03-05T25:00", "3 months", "-3d"])
def test_what_is_no_time(text):
    with pytest.raises(UsageError, match="is no time"):
        moments.parse_time(text, None)


def test_a_text_comes_and_goes_when_its_box_is_hidden_in_the_place_of_another(crawld, site, calendar):
    boxes = "<div {}><p>Sorry</p><p>Sold out</p></div><div {}><p>In stock</p></div>"
    url = nights(crawld, site, calendar, [response(boxes.format(*each)) for each in (("", "hidden"), ("hidden", ""))])
    assert [(row["run"], row["present"]) for row in crawld.get("history", url=url, grep="Sold out")] == [
        (1, True),
        (2, False),
    ]


def test_a_past_export_has_the_links_that_the_headers_gave_then(crawld, site, calendar):
    replies = [page(Link=f'</{name}>; rel="canonical"') for name in "ab"]
    nights(crawld, site, calendar, replies, exclude="/[ab]$")
    for run, name in enumerate("ab", 1):
        url = site.url(f"/{name}")
        assert crawld.rows("canonical", "links", match="saw", run=run) == [{"canonical": url, "links": [url]}]


def test_the_last_run_before_the_horizon_tells_what_the_job_was_since(crawld, site, calendar):
    for calendar.days in (-900, -420, 0):
        site.routes["/"] = page(text=f"Day {calendar.days}")
        crawld.crawl(site.url(), recrawl=True)
    crawld.post("prune")
    assert crawld.rows("text", at="399d") == [{"text": "Day -420"}] and len(crawld.get("runs")) == 2
