"""Each recipient gets each message, or the run has a warning that says why not."""

import json
import shutil

import pytest

import crawld as api
from crawld.exceptions import PrunedError
from tests.support.nights import article, codes, fill, only, word
from tests.support.recipients import Mailbox, ProvidersMailbox
from tests.support.running import is_alive, wait_for
from tests.support.scripted import data
from tests.support.service import Service
from tests.support.sites import in_turn, page, redirect, response

PROCESSOR = """
import os, time

def handle(page):
    if os.path.exists("down") and page["url"][-1] in open("down").read():
        raise ConnectionError("the database is down")
    if os.path.exists("hang") and page["url"].endswith("/1"):
        time.sleep(600)
    time.sleep(float(os.environ.get("SECONDS_A_PAGE", 0)))
    with open("taken", "a") as taken:
        print(page["url"], page["change"], page["title"], file=taken)
"""


def crawl_with_the_processor(crawld, *args, **options):
    (crawld.folder / "hook.py").write_text(PROCESSOR)
    process = crawld.start("crawl", "--delay=0", "--set=processor=hook:handle", *args, **options)
    assert process.wait() == 0, crawld.log
    taken = crawld.folder / "taken"
    lines = taken.read_text().splitlines() if taken.exists() else []
    taken.unlink(missing_ok=True)
    return lines


@pytest.mark.each_store
@pytest.mark.slow
def test_pages_on_which_a_processor_failed_come_again_until_it_takes_them(crawld, site):
    fill(site, 4)
    (crawld.folder / "down").write_text("123")
    assert len(crawl_with_the_processor(crawld, site.url())) == 1
    (crawld.folder / "down").write_text("13")
    assert crawl_with_the_processor(crawld, "--recrawl") == [f"{site.url('/2')} new On {word(2)}"]
    assert [only(run, "processor_failed")["count"] for run in crawld.get("runs")] == [3, 2]
    del site.routes["/3"]
    assert crawl_with_the_processor(crawld, "--recrawl") == []
    (crawld.folder / "down").unlink()
    assert crawl_with_the_processor(crawld, "--recrawl") == [f"{site.url('/1')} new On {word(1)}"]
    assert crawld.get("status")["jobs"]["default"]["warnings"] == [] == crawl_with_the_processor(crawld, "--recrawl")


def test_a_processor_that_hangs_is_ended_and_gets_the_page_again(crawld, site):
    fill(site, 4)
    (crawld.folder / "hang").touch()
    assert len(crawl_with_the_processor(crawld, site.url(), "--set=processor_timeout=1")) == 3
    assert only(crawld.get("runs")[0], "processor_failed")["examples"] == [site.url("/1")]
    (crawld.folder / "hang").unlink()
    assert crawl_with_the_processor(crawld) == [f"{site.url('/1')} new On {word(1)}"]


def test_a_processor_that_hangs_within_a_program_holds_up_no_crawl(crawld, site, monkeypatch):
    fill(site, 3)
    monkeypatch.chdir(crawld.folder)
    (crawld.folder / "hanging_hook.py").write_text(PROCESSOR)
    (crawld.folder / "hang").touch()
    summary = api.crawl(site.url(), delay=0, processor="hanging_hook:handle", processor_timeout=1)
    assert codes(summary) == ["processor_failed"] and (crawld.folder / "taken").read_text().count("\n") == 2


@pytest.mark.slow
def test_an_output_that_is_still_catching_up_is_no_warning(crawld, site, mailbox):
    fill(site, 12)
    settings = ("--set=max_pages=10", f"--set=notify={mailbox.url}")  # a run that is cut short does not wait for it
    assert len(crawl_with_the_processor(crawld, site.url(), *settings, env={"SECONDS_A_PAGE": "0.9"})) == 10
    assert "output_behind" not in crawld.log and "warning" not in mailbox.mails[0]["Subject"]


class PickyMailbox(Mailbox):
    """`replies` has what it says to some recipients."""

    def __init__(self):
        self.replies, self.delivered = {}, []
        super().__init__()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.replies:
            envelope.rcpt_tos.append(address)
        return self.replies.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        reply = await super().handle_DATA(server, session, envelope)
        self.delivered += [(address[0], self.mails[-1]["Subject"].split(":")[1][-1]) for address in envelope.rcpt_tos]
        return reply


@pytest.fixture
def picky():
    yield (box := PickyMailbox())
    box.stop()


@pytest.mark.parametrize("others", [",bad@example.test", "&cc=bad@example.test"])
def test_a_mailbox_that_is_refused_costs_the_others_nothing(crawld, site, picky, others):
    fill(site, 1)
    picky.replies["bad@example.test"] = "550 No such user"
    crawld.crawl(site.url(), notify=picky.url + others, notify_on="always")
    summary = crawld.crawl(recrawl=True)
    assert picky.delivered == [("m", "1"), ("m", "2")] and codes(summary) == ["notice_failed"]
    assert "550" in summary["warnings"][0]["advice"] and "bad@example.test" in summary["warnings"][0]["advice"]


@pytest.mark.slow
def test_a_mailbox_that_is_full_gets_its_mails_later_and_in_order(crawld, site, picky):
    fill(site, 1)
    picky.replies["busy@example.test"] = "452 Try later"
    crawld.crawl(site.url(), notify=f"{picky.url},busy@example.test", notify_on="always")
    crawld.crawl(recrawl=True)
    assert picky.delivered == [("m", "1"), ("m", "2")]
    picky.replies.clear()
    assert crawld.crawl()["output_errors"] == {} and picky.delivered[2:] == [("b", "1"), ("b", "2")]


def test_a_wrong_password_for_the_mail_server_is_final(crawld, site, monkeypatch):
    box = ProvidersMailbox(crawld.folder / "ca.pem", "starttls")
    monkeypatch.setenv("SSL_CERT_FILE", str(crawld.folder / "ca.pem"))
    fill(site, 1)
    summary = crawld.crawl(site.url(), notify=box.url.replace("word", "wrong"))
    box.stop()
    assert "535" in only(summary, "notice_failed")["advice"] and "wrong" not in json.dumps(summary["warnings"])


@pytest.mark.parametrize(
    ("reply", "is_delivered"),
    [
        (redirect("/moved", 301), False),
        (redirect("/login"), False),
        (redirect("/moved", 308), True),
        (data({"code": 201, "msg": "queued"}, 201), True),
    ],
    ids=["301", "302", "308", "201"],
)
def test_an_alert_is_delivered_only_if_its_message_has_arrived(crawld, site, new_site, reply, is_delivered):
    server = new_site()
    server.routes["/alert"], server.otherwise = reply, page()
    fill(site, 1)
    summary = crawld.crawl(site.url(), notify=f"json://{server.address}:{server.port}/alert")
    assert codes(summary) == ["notice_failed"] * (not is_delivered)
    assert {request.method for request in server.log} == {"POST"} and len(server.requests("/alert")) == 1


def test_mail_through_a_providers_api_keeps_its_text(crawld, site, chats):
    site.routes["/"] = article("Tom & Jerry @ home", "Text")
    crawld.crawl(site.url(), notify="sendgrid://key:me@example.test", **chats.settings)
    assert "Tom &amp; Jerry @ home" in chats.taken["sendgrid"][0].replace("&nbsp;", " ")


def test_alerts_ignore_the_environments_proxy(crawld, site, new_site, monkeypatch):
    proxy, server = new_site(), new_site()
    proxy.otherwise = server.otherwise = page()
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy.origin)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    fill(site, 1)
    crawld.crawl(site.url(), notify=f"json://{server.address}:{server.port}/", webhook=server.url())
    assert (len(server.log), proxy.log) == (2, [])


@pytest.mark.each_store
def test_status_knows_a_failing_webhook_after_the_crawl_has_ended(crawld, site, new_site):
    hook = new_site()
    hook.otherwise = response(status=404)
    fill(site, 1)
    crawld.crawl(site.url(), webhook=hook.url())
    assert "HTTP 404" in crawld.get("status")["jobs"]["default"]["output_errors"]["webhook"]
    hook.otherwise = page()
    crawld.recrawl()
    assert crawld.get("status")["jobs"]["default"]["output_errors"] == {}


def test_on_finish_ends_with_crawld(crawld, site):
    fill(site, 1)
    command = json.dumps(["sh", "-c", "sleep 600 & echo $$ $! > pids.tmp; mv pids.tmp pids; wait"])
    process = crawld.start("crawl", site.url(), "--delay=0", f"--set=on_finish={command}")
    wait_for((crawld.folder / "pids").exists)
    pids = list(map(int, (crawld.folder / "pids").read_text().split()))
    process.kill()
    wait_for(lambda: not any(map(is_alive, pids)))


def test_a_site_that_is_down_is_told_once_and_once_when_it_is_back(crawld, site, mailbox):
    fill(site, 6)
    crawld.crawl(site.url())
    site.stop()
    for _ in range(3):
        summary = crawld.crawl(recrawl=True, notify=mailbox.url)
        assert (summary["ended"], summary["stale"]) == ("finished", 6) and "given_up" in codes(summary)
    site.start()
    crawld.recrawl(), crawld.recrawl()
    down, back = mailbox.mails
    assert "Connection refused" in down.get_body().get_content() and "is back" in back["Subject"]


def test_the_daemon_notices_by_itself_that_the_site_is_back(crawld, site, mailbox):
    service, expected = Service(crawld), fill(site, 6)
    service.configure(site={"seeds": [site.url()], "notify": mailbox.url, "notify_on": "warnings"})
    service.start()
    service.wait_idle("site")
    site.stop()
    crawld.run("run", "site")
    wait_for(lambda: len(mailbox.mails) == 1)
    site.start()
    wait_for(lambda: len(mailbox.mails) == 2)
    assert "is back" in mailbox.mails[1]["Subject"] and len(crawld.get("runs")) == 3
    assert {row["url"] for row in crawld.rows() if not row["stale"]} == expected


@pytest.mark.parametrize("is_recrawl", [False, True])
def test_a_site_that_goes_down_late_in_a_run_is_fetched_when_it_is_back(crawld, site, mailbox, is_recrawl):
    site.routes = {f"/{n}": page(title=word(n)) for n in range(40)} | {"/": page(*(f"/{n}" for n in range(40)))}
    service, late = Service(crawld), site.routes["/30"]
    site.routes["/30"] = in_turn(*[late] * is_recrawl, lambda _: site.stop(), late)
    service.configure(site={"seeds": [site.url()], "per_host": 1, "notify": mailbox.url, "notify_on": "warnings"})
    service.start()
    if is_recrawl:
        service.wait_idle("site")
        crawld.run("run", "site")
    wait_for(lambda: len(mailbox.mails) == 1)
    assert 20 < service.job("site")["ok"] < 41
    site.start()
    wait_for(lambda: len(mailbox.mails) == 2)
    assert "is back" in mailbox.mails[1]["Subject"]
    assert sum(not row["stale"] for row in crawld.rows()) == 41


@pytest.mark.sqlite_only
@pytest.mark.parametrize("made_by", ["backup", "cp", "cp, in place", "cp, its database in place"])
def test_a_reader_that_has_gone_past_a_restored_copy_is_refused(crawld, site, made_by):
    def edit(text):
        site.routes |= {f"/{n}": article(f"On {word(n)}", f"All about {word(n)}. {text}") for n in range(5, 12)}

    fill(site, 12)
    crawld.crawl(site.url())
    at_the_copy = crawld.get("changes")[-1]["seq"]
    crawld.run("backup", "copy") if made_by == "backup" else shutil.copytree(crawld.state, crawld.folder / "copy")
    edit("Once more")
    crawld.recrawl()
    later = crawld.get("changes")[2]["seq"]
    if made_by == "cp, in place":
        shutil.copytree(crawld.folder / "copy", crawld.state, dirs_exist_ok=True)
    elif made_by == "cp, its database in place":
        shutil.copy(crawld.folder / "copy/crawld.db", crawld.state)
    else:
        crawld.state.rename(crawld.folder / "old")
        (crawld.folder / "copy").rename(crawld.state)
    edit("And again")
    crawld.recrawl()
    with pytest.raises(PrunedError, match="restored"):
        crawld.get("changes", since=later)
    changes = crawld.get("changes", since=at_the_copy)
    assert len(changes) == 7 and crawld.get("changes", since=changes[2]["seq"]) == changes[3:]


@pytest.mark.parametrize("assets", [False, True])
def test_a_warc_folder_that_is_deleted_between_nights_is_filled_again(crawld, site, assets):
    expected = fill(site, 8)
    crawld.crawl(site.url(), warc=str(crawld.folder / "warc"), assets=assets)
    shutil.rmtree(crawld.folder / "warc")
    assert crawld.crawl(recrawl=True)["warnings"] == [] and set(crawld.archived("warc")) >= expected


def test_no_archive_is_left_with_only_revisit_records(crawld, site):
    expected = fill(site, 8)
    crawld.crawl(site.url(), warc=str(crawld.folder / "warc"), assets=True)
    for file in (crawld.folder / "warc").glob("*.warc.gz"):
        file.unlink()
    assert crawld.crawl(recrawl=True)["warnings"] == [] and set(crawld.archived("warc")) >= expected


def test_finished_warc_files_may_be_moved_away(crawld, site):
    fill(site, 8)
    crawld.crawl(site.url(), warc=str(crawld.folder / "warc"))
    for file in (crawld.folder / "warc").glob("*.warc.gz"):
        file.unlink()
    site.routes["/7"] = article(f"On {word(7)}", f"All about {word(7)}. And more.")
    crawld.recrawl()
    assert crawld.archived("warc") == [site.url("/7")]


def test_a_warc_folder_that_is_deleted_in_mid_run_is_filled_again(crawld, site):
    expected, folder = fill(site, 8), crawld.folder / "warc"

    def delete_it(_):
        wait_for(lambda: [file for file in folder.glob("*.gz") if file.stat().st_size])
        shutil.rmtree(folder, ignore_errors=True)
        return article("Last", "The last page")

    site.routes["/7"] = delete_it
    crawld.crawl(site.url(), warc=str(folder))
    assert set(crawld.archived("warc")) == expected


@pytest.mark.each_store
def test_nothing_of_a_purged_job_stays_and_a_new_one_starts_afresh(crawld, site):
    site.routes = {"/old": article("Old", "A confidential sentence"), "/new": article("New", "Another text")}
    output = str(crawld.folder / "mirror")
    crawld.crawl(site.url("/old"), output=output)
    crawld.recrawl()
    [old] = crawld.get("changes", since=0)
    assert len(crawld.get("search", q="confidential")) == 1
    crawld.post("purge", job="default", all=True)
    assert not (crawld.state / "search").exists()
    assert crawld.crawl(site.url("/new"), output=output)["run"] == 1
    assert [change["url"] for change in crawld.get("changes", since=0)] == [site.url("/new")]
    assert crawld.get("search", q="confidential") == [] and crawld.mirrored("mirror").keys() == {site.url("/new")}
    with pytest.raises(PrunedError, match="purged"):  # it would never hear that the old page is gone
        crawld.get("changes", since=old["seq"])


def test_a_name_that_no_longer_exists_is_the_sites_answer(crawld, site, names, mailbox):
    names["shop.test"] = site.address
    fill(site, 5)
    crawld.crawl(f"http://shop.test:{site.port}/", private_addresses="always")
    names.clear()
    summary = crawld.crawl(recrawl=True, notify=mailbox.url)
    assert "shop.test" in only(summary, "given_up")["examples"][0] and summary["stale"] == 5
    assert len(mailbox.mails) == 1 and "network may be down" not in str(summary)


@pytest.mark.slow
def test_a_processor_gets_a_page_again_exactly_when_it_would_be_given_something_else(crawld, site):
    def night(markup, *args):
        site.routes["/"] = response(f"<title>Saw</title><p>It cuts wood.{markup}")
        return [line.split()[1] for line in crawl_with_the_processor(crawld, site.url(), "--recrawl", *args)]

    assert night("<p data-price=10><!-- 1 -->") == ["new"]
    assert night("<p data-price=10><!-- 2 -->") == []
    assert night("<p data-price=11><!-- 3 -->") == ["restated"]
    assert night("<p data-price=11><!-- 4 -->", "--set=extract.price='[data-price]::attr(data-price)'") == ["restated"]
    assert night("<p data-price=11><!-- 5 -->") == []
    assert night("<p data-price=99><!-- 6 -->") == ["changed"]
