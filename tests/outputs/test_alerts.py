"""Alerts through Apprise, and the webhook's manners."""

import json

import lxml.html
import pytest

from crawld.control import rights
from crawld.engine.commands import ChangeSettings
from crawld.engine.jobs.recipients import alert_service
from crawld.exceptions import CrawldError
from crawld.store.reader import Reader
from tests.support.nights import article, codes, fill, word
from tests.support.recipients import DINGTALK, DISCORD, SLACK, ProvidersMailbox
from tests.support.running import kill, wait_for
from tests.support.scripted import data
from tests.support.service import Service
from tests.support.sites import in_turn, redirect, response


def text_of(mail):
    return mail.get_body(["plain"]).get_content().replace("\r\n", "\n").strip()


@pytest.mark.slow
def test_of_three_thousand_changed_pages_a_price_and_a_footer_are_told(crawld, site, mailbox):
    def build(year, price):
        design = f"{{}}<footer>© {year} The Shop</footer>"
        fill(site, 3000, design=design)
        site.routes["/2345"] = article("The saw", f"The saw costs {price} euros.", design=design)

    build(2025, 10)
    crawld.crawl(site.url())
    build(2026, 12)
    assert len(crawld.recrawl(notify=mailbox.url)) == 3000
    [mail] = mailbox.mails
    assert mail["Subject"] == "crawld: default, run 2: 3,000 changed"
    assert text_of(mail) == (
        f"Changed: The saw\n  {site.url('/2345')}\n  The saw costs «10 → 12» euros.\n\n"
        f"The same edit, on 3,000 pages such as\n  {site.url()}\n  © «2025 → 2026» The Shop"
    )
    report = lxml.html.fromstring(crawld.run("report", "-o", "-").stdout)
    assert [mark.text for mark in report.cssselect("mark")] == ["10", "12", "2025", "2026"]


def test_a_quiet_night_sends_nothing_unless_asked(crawld, site, mailbox):
    fill(site, 3)
    crawld.crawl(site.url(), notify=mailbox.url)
    crawld.recrawl()
    crawld.recrawl(notify_on="always")
    site.routes["/2"] = response(status=500)
    crawld.recrawl(notify_on="changes")
    crawld.recrawl(notify_on="warnings")
    subjects = [mail["Subject"].partition(", ")[2] for mail in mailbox.mails]
    assert subjects == ["run 1: 3 new", "run 3: no change", "run 5: 1 warning"] and "/2" in text_of(mailbox.mails[2])


def test_page_text_stays_text_and_the_message_fits_its_service(crawld, site, mailbox, chats):
    hostile = (
        "@everyone &lt;!channel> &lt;@1> [a](http://127.0.0.9/) **b** `c` &lt;at user_id=all>&#13;&#10;Bcc: x@y.test"
    )
    site.routes = {f"/{n}@here": article(f"{hostile} {'中文' * 50}", word(n)) for n in range(40)}
    crawld.crawl(*map(site.url, site.routes), notify=[mailbox.url, DISCORD, DINGTALK, SLACK], **chats.settings)
    for [said] in map(chats.taken.get, ("discord", "dingtalk", "slack")):
        assert "everyone" in said and not any(sign in said for sign in ("@", "<", "](", "**", "`", "http://127.0.0.9"))
        assert "All is in: crawld report --job default --run 1" in said
    [mail] = mailbox.mails
    assert (
        "@everyone <!channel>" in text_of(mail)
        and mail["Bcc"] is None
        and "<at" not in mail.get_body().get_content().partition("<body")[2]
    )
    assert chats.taken["discord"][0].count("New: ") < chats.taken["dingtalk"][0].count("New: ") == 10


@pytest.mark.slow
@pytest.mark.each_store
def test_each_channel_gets_its_alert_once_though_one_fails_and_crawld_is_killed(crawld, site, mailbox, chats):
    fill(site, 3)
    chats.refusals["discord"] = response(status=503)
    service = Service(crawld)
    service.configure(shop={"seeds": [site.url()], "notify": [DISCORD, mailbox.url, DINGTALK], **chats.settings})
    service.start()

    def unsent():
        with Reader.open(crawld.place) as store:
            return [notice.channel for notice in store.notices(1)]

    wait_for(lambda: "HTTP 503" in service.job("shop")["output_errors"].get("notify", "") and unsent() == ["notify"])
    kill(service.process)
    wait_for(lambda: not chats.has_clients)  # an attempt that was under way must still be refused
    chats.refusals.clear()
    service.start()
    wait_for(lambda: not unsent())
    assert [len(each) for each in (mailbox.mails, chats.taken["discord"], chats.taken["dingtalk"])] == [1, 1, 1]
    assert service.job("shop")["warnings"] == [] and "t" * 64 not in crawld.log


def test_a_test_message_tells_how_each_channel_fares(crawld, mailbox, chats):
    chats.refusals["dingtalk"] = data({"errcode": 310000, "errmsg": "keywords not in content"})
    Service(crawld).configure(shop={"notify": [mailbox.url, DINGTALK], **chats.settings})
    said = crawld.run("notify", "shop", "--test", status=1).stdout
    assert said.startswith("notify: delivered\nnotify 2: DingTalk answered HTTP 200 with the error 310000: 'keywords")
    Service(crawld).configure(shop={"notify": "slak://secret"})
    assert "slak://" in (said := crawld.run("check", status=2).stderr) and "secret" not in said


RESPONSES = {
    "a redirect to a login form": (redirect("/login"), "HTTP 302"),
    "Apps Script's redirect to its output": (redirect("https://script.googleusercontent.com/macros/echo"), None),
    "created": (data({"code": 201, "msg": "created"}, 201), None),
    "WxPusher's good code": (data({"code": 1000, "msg": "处理成功"}), None),
    "Feishu's bad code": (data({"code": 19001, "msg": "param invalid"}), "19001"),
    "refused": (response(status=404), "HTTP 404"),
    "moved": (redirect("/elsewhere", 301), "redirects"),
    "an error code": (data({"errcode": 40035, "errmsg": "no msgtype"}), "40035"),
    "not ok": (data({"ok": False, "error": "invalid_payload"}), "invalid_payload"),
    "a good code": (data({"code": 0, "msg": "success"}), None),
}


@pytest.mark.parametrize(("reply", "problem"), RESPONSES.values(), ids=RESPONSES)
def test_a_webhook_is_not_repeated_in_vain(crawld, site, new_site, reply, problem):
    hook = new_site()
    hook.otherwise = reply
    fill(site, 1)
    summary = crawld.crawl(site.url(), webhook=hook.url())
    assert problem in summary["output_errors"]["webhook"] if problem else not summary["output_errors"]
    crawld.crawl()
    assert len(hook.log) == 1 and codes(crawld.get("runs")[0]) == ["notice_failed"] * bool(problem)


def test_a_webhook_obeys_retry_after_also_across_a_restart_and_takes_a_proxy(crawld, site, new_site, calendar):
    proxy = new_site()
    proxy.otherwise = in_turn(response(status=429, Retry_After=2), response(status=503, Retry_After=3600), response())
    fill(site, 1)
    crawld.crawl(site.url(), webhook="http://127.0.0.9:9/hook", notify_proxy=proxy.origin)
    assert "pause until" in crawld.crawl()["output_errors"]["webhook"]
    assert len(proxy.log) == 2 and proxy.log[1].start - proxy.log[0].start >= 2
    calendar.days += 1
    assert (
        not crawld.crawl()["output_errors"]
        and json.loads(proxy.requests("http://127.0.0.9:9/hook")[2].body)["new"] == 1
    )


@pytest.mark.parametrize(
    "notify",
    [
        {"env": "HOME"},
        [{"file": "/etc/passwd"}],
        f"{DISCORD}?%74emplate=/etc/passwd",
        "mailto://a?pgpprv=/k",
        " Syslog://",
    ],
)
def test_only_the_owner_may_name_anything_local_in_an_alert(notify):
    rights.require_harmless(ChangeSettings("job", {"notify": [DISCORD]}))
    with pytest.raises(CrawldError):
        rights.require_harmless(ChangeSettings("job", {"notify": notify}))


def test_a_mail_server_that_lacks_tls_is_named_as_the_cause(crawld, mailbox):
    address = mailbox.url.replace("mailto://", "mailtos://")
    (crawld.folder / "crawld.toml").write_text(f'[jobs.shop]\nnotify = ["{address}"]\n')
    result = crawld.run("notify", "shop", "--test", status=1)
    assert "STARTTLS" in result.stdout + result.stderr


@pytest.mark.filterwarnings("ignore:Requiring AUTH")  # aiosmtpd takes only STARTTLS for TLS
@pytest.mark.parametrize("mode", ["starttls", "ssl"])
def test_mail_goes_over_tls_with_a_password_and_only_to_a_trusted_server(crawld, request, mode):
    def send(address, status, **options):
        (crawld.folder / "crawld.toml").write_text(f'[jobs.shop]\nnotify = ["{address}"]\n')
        result = crawld.run("notify", "shop", "--test", status=status, **options)
        return result.stdout + result.stderr

    mailbox = ProvidersMailbox(crawld.folder / "ca.pem", mode)
    request.addfinalizer(mailbox.stop)
    trusting = {"SSL_CERT_FILE": str(crawld.folder / "ca.pem")}
    assert "certificate verify failed" in (untrusted := send(mailbox.url, 1)) and "SSL_CERT_FILE" in untrusted
    assert "credentials invalid" in send(mailbox.url.replace("word@", "ward@"), 1, env=trusting)
    assert mailbox.mails == []
    send(mailbox.url, 0, env=trusting)
    send(mailbox.url.replace("p%40ss", "p@ss"), 0, env=trusting)
    assert [mail["To"] for mail in mailbox.mails] == ["me@example.test"] * 2


@pytest.mark.parametrize("scheme", ["mailtos", "ntfys", "jsons"])
@pytest.mark.parametrize(
    ("user", "password"), [("me@a.test", "secret"), ("me", "p@b.test"), ("me@a.test", "a+b&c:d@@e:")]
)
def test_a_login_is_taken_as_it_is_typed(scheme, user, password):
    rest = "?from=me@a.test&to=me@a.test" if scheme == "mailtos" else "/topic"
    service = alert_service(f"{scheme}://{user}:{password}@mail.a.test:2525{rest}")
    assert (service.user, service.password, service.host, service.port) == (user, password, "mail.a.test", 2525)


@pytest.mark.parametrize(("rest", "mode"), [(":465?", "ssl"), (":465?mode=starttls&", "starttls"), ("?", "starttls")])
def test_port_465_means_tls_from_the_start(rest, mode):
    assert alert_service(f"mailtos://me:secret@mail.a.test{rest}to=me@a.test").secure_mode == mode


@pytest.mark.parametrize(
    "url", ["mailto://127.0.0.1:25?to=me@a.test", *(f"mailtos://me:se{sign}cret@a.test?to=me@a.test" for sign in "/?#")]
)
def test_a_mail_url_that_cannot_work_is_refused_with_its_shape(url):
    with pytest.raises(ValueError, match="from=ADDRESS") as refusal:
        alert_service(url)
    assert "cret" not in str(refusal.value)
