"""Polls, `refresh` and sitemap runs with real daemons, through kills, and on real site generators."""

import os
import random
import shutil
import subprocess
import sys
import time

import pytest

import crawld as api
from tests.support import programs, wordpress
from tests.support.cluster import Cluster
from tests.support.dated import Board, DatedSite, stamp
from tests.support.nights import codes, index_from_changes, only, word
from tests.support.running import Crawld, kill, path_of, wait_for
from tests.support.service import Service
from tests.support.sites import endless, most_at_once

pytestmark = pytest.mark.slow


def texts(crawld):
    return {row["url"]: row["text"] for row in crawld.rows("url", "text")}


def test_news_reaches_the_files_and_an_alert_during_a_long_run_and_is_told_once(crawld, site, new_site, mailbox):
    board, service, long = Board(site), Service(crawld), new_site()
    job = {"seeds": [board.list, long.url()], "poll": [board.feed], "poll_every": 0.3, "output": "files"}
    service.configure(news=job | {"notify": [mailbox.url], "notify_on": ["changes"]})
    service.start()
    service.wait_idle("news")
    wait_for(lambda: mailbox.mails)
    endless(long)
    crawld.run("run", "news")
    wait_for(lambda: len(long.targets) > 20)

    url = board.publish()
    wait_for(lambda: len(mailbox.mails) == 2)
    assert mailbox.mails[1]["Subject"] == "crawld: news, during run 2: 1 new" and url in mailbox.mails[1].get_content()
    wait_for(lambda: url in (crawld.folder / "files/index.jsonl").read_text())
    board.edit(3, "Corrected.")
    assert api.Client(state=crawld.state).refresh(site.url(f"/notice/{word(3)}"))["queued"] == {"news": 1}
    wait_for(lambda: len(mailbox.mails) == 3)
    assert "Corrected." in mailbox.mails[2].get_content() and service.job("news")["unfinished"]

    crawld.run("cancel", "news")
    wait_for(lambda: len(mailbox.mails) == 4)
    assert url not in mailbox.mails[3].get_content() and "Corrected" not in mailbox.mails[3].get_content()
    metrics, status = service.call("GET", "/metrics")[1], crawld.run("status").stdout
    for name in ("oldest_confirmation_age_seconds", "last_poll_timestamp_seconds", "last_run_saved_requests"):
        assert f"crawld_{name}{{" in metrics
    assert "last poll" in status and "the oldest copy was confirmed" in status


def test_the_refresh_command_says_what_it_does_not_know(crawld, site):
    board = Board(site)
    crawld.crawl(board.list)
    done = crawld.run("refresh", board.list, site.url("/nowhere"), status=1)
    assert "Queued 1 URL again" in done.stdout + done.stderr and f"no job knows {site.url('/nowhere')}" in done.stderr
    assert "is not an http" in crawld.run("refresh", "ftp://x", status=2).stderr


@pytest.mark.each_store
def test_polls_and_sitemap_runs_lose_and_repeat_nothing_through_kills(crawld, site, new_site):
    dated, board, service, dice = DatedSite(site, 300), Board(new_site()), Service(crawld), random.Random(1)
    job = {"seeds": [site.url(), board.list], "poll": [board.list], "poll_every": 0.2, "revisit": "sitemap"}
    service.configure("lease = 1", default=job | {"delay": 0.003})
    service.start()
    service.wait_idle("default")
    notices, edited = [], []

    def is_up_to_date():
        job = service.job("default")
        return job["state"] == "idle" and not job["run_waiting"] and set(notices) <= crawld.pages()

    for number in range(9):
        notices.append(board.publish())
        some = dice.sample(range(300), 200 if number == 6 else 3)
        dated.edit(*some, is_dated=number != 6)
        edited += some
        service.call("POST", "/run", '{"job": "default"}')
        for _ in range(2):
            goal = len(site.log) + len(board.site.log) + dice.randint(1, 14)
            wait_for(lambda goal=goal: len(site.log) + len(board.site.log) >= goal)
            kill(service.process)
            service.start()
        wait_for(is_up_to_date)
        stored = {path_of(row["url"]): row["html"] for row in crawld.rows("url", "html", host=site.address)}
        assert all(dated.text(each) in stored[dated.path(each)] for each in dated.edits)

    feed = crawld.get("changes", since=0)
    changed = [each["url"] for each in feed if each["change"] == "changed" and each["url"] != board.list]
    assert sorted(changed) == sorted(site.url(dated.path(each)) for each in edited)
    assert index_from_changes(crawld) == crawld.pages() and crawld.problems() == []
    full = [run for run in crawld.get("runs") if run["kind"] == "full"]
    assert [run["saved"] > 150 for run in full] == [False, *[True] * 6, *[False] * 3] and codes(full[7]) == [
        "false_lastmod"
    ]


def test_in_a_cluster_one_node_polls_and_another_takes_over(tmp_path, postgres, site):
    board, cluster = Board(site), Cluster(tmp_path, postgres.new_database(), lease=2)
    job = {"seeds": [board.list], "poll": [board.feed], "poll_every": 0.5, "delay": 0.1, "per_host": 1}
    try:
        nodes = cluster.start("ab", default=job)
        cluster.wait_idle("default")
        first = board.publish()
        wait_for(lambda: first in cluster.outside.pages() and len(site.requests("/feed.xml")) >= 6)
        polls = site.requests("/feed.xml")
        assert len({request.headers["cookie"] for request in polls}) == 1 and most_at_once(site.requests()) == 1
        nodes["node=b" in polls[-1].headers["cookie"]].kill()
        second = board.publish()
        wait_for(lambda: second in cluster.outside.pages())
        assert [each["url"] for each in cluster.outside.get("changes", since=0)].count(second) == 1
    finally:
        cluster.close()


def follow(crawld, url, nights, calendar, sitemap="sitemap.xml"):
    """After each night's edit, a job that goes by the sitemap must equal a crawl from nothing. Returns its runs."""
    crawld.crawl(url, url + sitemap, revisit="sitemap")
    summaries = []
    for number, edit in enumerate(nights):
        calendar.days += 2
        edit()
        calendar.days += 2
        summaries.append(crawld.crawl(recrawl=True, revisit_bounds=["1d", "400d"]))
        (crawld.folder / str(number)).mkdir()
        fresh = Crawld(crawld.folder / str(number))
        fresh.crawl(url)
        assert texts(crawld) == texts(fresh)
    return summaries


_HUGO = {
    "layouts/_default/single.html": "<title>{{ .Title }}</title><a href=/>Home</a><h1>{{ .Title }}</h1>{{ .Content }}",
    "layouts/_default/list.html": "{{ range .Pages }}<p><a href={{ .RelPermalink }}>{{ .Title }}</a>{{ end }}",
    "config.toml": 'disableKinds = ["taxonomy", "term"]\nbuildFuture = true',
}


def test_hugo_dates_each_page_so_a_night_costs_little(crawld, need, calendar):
    need("hugo", "hugo")
    source = crawld.folder / "hugo"
    (source / "public").mkdir(parents=True)
    (source / "content").mkdir()
    for name, content in _HUGO.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(content)

    def write(number, more="", ago=0):
        head = f'title = "On {word(number)}"\nlastmod = {stamp(time.time() - ago)}'
        (source / f"content/{word(number)}.md").write_text(f"+++\n{head}\n+++\nAll about {word(number)}.\n\n{more}")

    with programs.serving_folder(source / "public") as url:

        def build(*_):
            subprocess.run(["hugo", "--quiet", f"--baseURL={url}"], cwd=source, check=True)
            for file in (source / "public").rglob("*"):
                os.utime(file, (time.time(),) * 2)  # by the test's calendar

        build(*(write(number, ago=86400 + number) for number in range(120)))
        nights = [
            lambda: build(write(7, "Edited.")),
            lambda: build(write(500)),
            lambda: build((source / f"content/{word(30)}.md").unlink(), shutil.rmtree(source / f"public/{word(30)}")),
            build,
        ]
        summaries = follow(crawld, url, nights, calendar)
    assert [summary["warnings"] for summary in summaries] == [[]] * 4
    assert all(summary["last_run"]["requests"] < 30 for summary in summaries)


def test_mkdocs_dates_all_pages_anew_with_each_build(crawld, calendar):
    source = programs.build_mkdocs(crawld.folder / "mkdocs").parent
    with programs.serving_folder(source / "site") as url:
        (source / "mkdocs.yml").write_text((source / "mkdocs.yml").read_text() + f"site_url: {url}\n")

        def build(*_):
            env = os.environ | {"SOURCE_DATE_EPOCH": str(int(time.time()))}
            subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q"], cwd=source, env=env, check=True)
            for file in (source / "site").rglob("*"):
                os.utime(file, (time.time(),) * 2)

        build()
        nights = [
            lambda: build((source / "docs/saw.md").write_text("# saw\n\nIt is sharp.")),
            lambda: build((source / "docs/plane.md").write_text("# plane\n\nIt is flat.")),
            lambda: build((source / "docs/drill.md").unlink()),
        ]
        summaries = follow(crawld, url, nights, calendar)
    assert [(codes(summary), summary["saved"]) for summary in summaries] == [([], 0)] * 3


def test_wordpress_dates_no_page_and_its_feed_brings_posts_and_edits(crawld, blog, calendar):
    blog.start(wordpress.THEMES[0])

    def post(number):
        text = f"<p>All about {word(number)}.</p>"
        fields = {"post_title": f"On {word(number)}", "post_name": word(number), "post_content": text}
        return fields | {
            "post_date": f"2025-01-{number + 1:02} 09:00:00",
            "category": "Wood",
            "tags_input": [],
            "comments": [],
        }

    urls = blog.publish(list(map(post, range(8))))
    nights = [
        lambda: blog.edit(urls[2], "<p>Edited.</p>"),
        lambda: blog.publish([post(9)]),
        lambda: blog.call("wp_delete_post(url_to_postid($given), true);", urls[4]),
    ]
    summaries = follow(crawld, f"{blog.origin}/", nights, calendar, sitemap="")
    assert [summary["saved"] for summary in summaries] == [0] * 3
    assert only(summaries[-1], "feeds")["examples"] == [f"{blog.origin}/feed/"]

    calendar.days, service = 0, Service(Crawld(crawld.folder / "0"))
    service.configure(default={"seeds": [f"{blog.origin}/"], "poll": [f"{blog.origin}/feed/atom/"], "poll_every": 0.5})
    try:
        service.start()
        wait_for(lambda: service.wait_idle("default")["last_poll_at"])
        [new] = blog.publish([post(10)])
        wait_for(lambda: new in service.crawld.pages())
        blog.edit(urls[6], "<p>All about it, and more.</p>")
        wait_for(lambda: "and more" in texts(service.crawld)[urls[6]])
    finally:
        service.crawld.close()
