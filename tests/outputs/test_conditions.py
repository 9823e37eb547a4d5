"""Alerts that fire on a condition, warnings that are told once, and the Atom feed."""

import json
import random
import re
import time

import feedparser
import lxml.html
import pytest

from crawld.exceptions import UsageError
from tests.outputs.test_alerts import text_of
from tests.support.nights import article, codes, fill, only, word
from tests.support.running import kill, wait_for
from tests.support.service import Service
from tests.support.sites import response

PRODUCTS = {"products": {"each": "li", "key": "name", "fields": {"name": "b", "price": "i"}}}
NOTICES = {"notices": {"each": "li", "key": "link", "fields": {"title": "a", "link": "a::attr(href)"}}}


def fired(crawld, **settings):
    crawld.crawl(recrawl=True, **settings)
    return [each["said"] for each in crawld.get("alerts")]


def shop_page(prices, more=""):
    rows = "".join(f"<li><b>{name}</b> <i>{price}</i>" for name, price in prices.items())
    return response(f"<html lang=de><meta charset=utf-8><title>Shop</title><ul>{rows}</ul>{more}")


@pytest.mark.each_store
def test_a_price_fires_when_it_falls_below_and_not_again_until_it_has_risen(crawld, site):
    def night(price, **settings):
        site.routes["/"] = article(
            "Saw", "A fine saw, made to last. " + f"<span class=price>{price}</span>" * bool(price)
        )
        return fired(crawld, **settings)

    rules = [{"name": "cheap", "field": "price", "below": 100}]
    assert night("$90", seeds=[site.url()], extract={"price": ".price"}, alerts=rules) == []
    assert [night(price) for price in ("$80", "$1,200.00", "$99", "$95")] == [[], [], ["«$1,200.00 → $99»"], []]
    for price, problem in (("Ask us", "price is no number: 'Ask us'"), (None, "price has vanished")):
        assert night(price) == [] and problem in only(crawld.get("status")["jobs"]["default"], "alert_rule")["advice"]
    assert night("$94") == [] and crawld.get("status")["jobs"]["default"]["warnings"] == []
    # A new rule goes by the copy that there was.
    assert night("$84.60", alerts=[{"name": "drop", "field": "price", "drops_by": "10%"}]) == ["«$94 → $84.60»"]
    assert [each["run"] for each in crawld.get("rehearsal")] == [2, 4, 9] and crawld.problems() == []


def test_items_come_go_and_change_by_their_keys(crawld, site):
    def night(first, second, **settings):
        site.routes = {"/": shop_page(first, "<a href=/?page=2>Next</a>"), "/?page=2": shop_page(second)}
        return sorted(fired(crawld, **settings))

    rules = [{"name": name, "items": "products", name: True} for name in ("added", "removed", "changes")]
    assert night({"a": 1, "b": 2}, {"c": 3, "d": 4}, seeds=[site.url()], items=PRODUCTS, alerts=rules) == []
    assert night({"d": 4, "c": 3}, {"b": 2, "a": 1}) == []
    assert night({"e": 5, "d": 4}, {"c": 3, "b": 2}) == ["added: e | 5"]  # and `a` has scrolled off
    assert night({"e": 5, "c": 9}, {"b": 2, "a": 1}) == ["removed: d | 4", "«c | 3 → c | 9»"]
    assert night({"e": 5, "c": 9}, {"d": 4, "a": 1}) == ["added: d | 4", "removed: b | 2"]
    assert not any(crawld.get("diff", url=site.url("/?page=2"))["marks"])  # b did not become d


def test_an_items_link_is_told_whole_and_judged_as_the_page_has_it(crawld, site):
    def night(base, *links, **settings):
        rows = "".join(f"<li><a href='{link}'>Notice {place}</a>" for place, link in enumerate(links))
        site.routes["/"] = response(f"<title>Notices</title><base href={base}><ul>{rows}</ul>")
        return sorted(fired(crawld, **settings))

    rules = [{"name": name, "items": "notices", name: True} for name in ("added", "changes")]
    assert night("/old/", "a", seeds=[site.url()], max_depth=0, items=NOTICES, alerts=rules) == []
    assert night("/new/", "a", "b#part", "http://[") == [
        f"added: Notice 1 | {site.url('/new/b#part')}",
        "added: Notice 2 | http://[",
    ]
    assert site.url("/new/b#part") in [each["item"]["link"] for each in crawld.get("alerts")]


def test_new_text_and_new_pages_fire_once_and_menus_and_edits_do_not(crawld, site):
    def publish(titles, text="今天没有别的消息。", stock="有货"):
        design = "<meta charset=utf-8><nav><p>招标公告</nav>{}"
        for path, shown in {"/": titles[:2], "/?page=2": titles[2:]}.items():
            rows = "".join(f"<li><a href=/n{ord(each[0])}>{each}</a> 2026-01-01" for each in shown)
            site.routes[path] = article("列表_招标网", f"<ul>{rows}</ul>", ["/?page=2", "/about"], design)
        site.routes["/about"] = article("关于_招标网", f"{text}<p>{stock}", design=design)
        for each in titles:
            site.routes[f"/n{ord(each[0])}"] = article(f"{each}_招标网", f"请看{each[0]}的正文。", design=design)

    publish(titles := ["甲项目招标", "乙会议通知", "丙会议通知"])
    crawld.crawl(site.url(), alerts=[{"name": "tenders", "added": "招标"}, {"name": "stock", "removed": "有货"}])
    publish(titles := ["丁会议通知", "戊会议通知", *titles])
    assert fired(crawld) == []
    publish(titles := ["己项目招标", *titles])
    assert fired(crawld) == ["new page: 己项目招标"]
    publish(titles, "我们下周一在大厅公开招标。", "缺货")
    assert sorted(fired(crawld)) == ["added: 我们下周一在大厅公开招标。", "removed: 有货"]
    publish(titles, "我们下周二在大厅公开招标。", "缺货")
    assert fired(crawld) == []


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ({"below": 1}, "below needs the field"),
        ({"field": "prize", "below": 1}, "no field 'prize'; did you mean 'price'"),
        ({"field": "price", "below": "1.250,00"}, "expected a number"),
        ({"added": "a", "removed": "b"}, "exactly one of"),
        ({"items": "rows", "changes": True}, "needs a key"),
        ({"added": "a", "delay": 1}, "unknown key 'delay'"),
    ],
)
def test_a_rule_that_could_never_fire_is_refused(crawld, site, rule, problem):
    items = {"rows": {"each": "li", "fields": {"a": "b"}}}
    with pytest.raises(UsageError, match=problem):
        crawld.crawl(site.url(), extract={"price": "i"}, items=items, alerts=[{"name": "x"} | rule])


def test_a_rule_has_its_own_recipient_and_the_webhook_carries_the_matches(crawld, site, new_site, mailbox):
    hook = new_site()
    hook.otherwise = response()
    site.routes["/"] = shop_page({"saw": "1.250 €", "axe": "50 €"})
    rule = {"name": "cheap", "items": "products", "field": "price", "below": 1000, "notify": [hook.url("/rule")]}
    crawld.crawl(site.url(), items=PRODUCTS, alerts=[rule], notify=mailbox.url, webhook=hook.url("/all"))
    site.routes["/"] = shop_page({"saw": "999,50 €", "axe": "40 €"})
    crawld.recrawl()
    [sent], summary = (
        (json.loads(each.body) for each in hook.requests("/rule")),
        json.loads(hook.requests("/all")[-1].body),
    )
    assert sent["title"] == "crawld: default, run 2: cheap (1)" and "saw | «1.250 € → 999,50 €»" in sent["message"]
    assert sent["matches"] == summary["matches"] and sent["matches"][0]["item"] == {"name": "saw", "price": "999,50 €"}
    assert mailbox.mails == []
    site.routes["/"] = shop_page({"saw": "999,50 €", "axe": "30 €"})
    crawld.recrawl(notify_on="changes")
    assert [mail["Subject"] for mail in mailbox.mails] == ["crawld: default, run 3: 1 changed"]


def test_a_warning_is_sent_once_again_when_worse_and_once_when_over(crawld, site, mailbox):
    fill(site, 20)
    good = dict(site.routes)
    crawld.crawl(site.url(), notify=mailbox.url, notify_on="warnings", retries=0)
    for failing in (2, 2, 1, 2, 3, 3, 0, 0):
        site.routes = good | {f"/{19 - number}": response(status=500) for number in range(failing)}
        assert codes(crawld.crawl(recrawl=True)) == ["failed"] * bool(failing)
    subjects = [mail["Subject"].partition(", ")[2] for mail in mailbox.mails]
    assert subjects == ["run 2: 1 warning", "run 6: 1 warning", "run 8: 1 warning over"]
    assert text_of(mailbox.mails[-1]) == "This warning is over: URLs could not be fetched (failed)."


def test_only_equal_lines_are_told_together_and_prices_are_never_folded_away(crawld, site):
    for night in range(5):
        text = "The {} is open from {}.<p class=rate>Rate {}.{}1<p>Now {} €"
        days = "Monday" if night < 4 else "Friday"
        site.routes = {
            f"/{n}": article(word(n), text.format(word(n), days, n, night * 7 % 5, 10 + night)) for n in range(8)
        }
        assert crawld.crawl(*map(site.url, site.routes), recrawl=True)["hints"] == []
    told = {
        line.text_content() for line in lxml.html.fromstring(crawld.run("report", "-o", "-").stdout).cssselect("ins")
    }
    assert told == {
        "+Now 14 €",
        *(f"+The {word(n)} is open from Friday." for n in range(8)),
        *(f"+Rate {n}.31" for n in range(8)),
    }


def test_a_feed_parser_reads_the_feed_and_crawled_text_stays_text(crawld, site):
    def publish(more):
        site.routes["/"] = article(hostile, f"Nothing much is said here.<p>{more}", design="<meta charset=utf-8>{}")

    hostile = "&lt;script>alert(1)&lt;/script> ]]&gt; &#1; 招标"
    publish("")
    crawld.crawl(site.url(), atom=str(file := crawld.folder / "feeds/a.xml"))
    [first] = feedparser.parse(file.read_bytes()).entries
    publish(hostile)
    crawld.recrawl()
    feed = feedparser.parse(file.read_bytes())
    changed, new = feed.entries
    assert not feed.bozo and new.id == first.id != changed.id and changed.link == site.url()
    assert (changed.title_detail.type, changed.content[0].type) == ("text/plain", "text/plain")
    assert "\n+<script>alert(1)</script> ]]>" in changed.content[0].value and b"<script" not in file.read_bytes()
    assert feedparser.parse(crawld.run("changes", "--format=atom").stdout.encode()).entries == [changed]
    publish(f"{hostile}<p>采购开始")
    crawld.recrawl(alerts=[{"name": "buying", "added": "采购"}])
    assert [entry.title for entry in feedparser.parse(file.read_bytes()).entries] == ["buying: added: 采购开始"]


def test_a_polled_notice_fires_while_a_long_run_goes_on(crawld, site, new_site, mailbox):
    def publish(*titles):
        site.routes |= {f"/{each}": article(each, f"All of {each}.") for each in titles}
        site.routes["/"] = article("List", "".join(f"<li><a href=/{each}>{each}</a>" for each in titles))

    publish("tender-a", "news-b")
    (slow := new_site()).tree(3)
    service, rule = Service(crawld), {"name": "tenders", "items": "notices", "added": "tender"}
    job = {"seeds": [site.url(), slow.url()], "poll": [site.url()], "poll_every": 0.2, "notify": [mailbox.url]}
    service.configure(portal=job | {"items": NOTICES, "alerts": [rule]})
    service.start()
    service.wait_idle("portal")
    crawld.run("pause", "--host", slow.address)
    crawld.run("run", "portal")
    wait_for(lambda: service.job("portal")["ok"] == 3 and service.job("portal")["run"] == 2)
    publish("tender-c", "news-d", "tender-a", "news-b")
    [mail] = wait_for(lambda: mailbox.mails)
    assert mail["Subject"] == "crawld: portal, during run 2: tenders (1)" and "added: tender-c" in text_of(mail)
    crawld.run("resume", "--host", slow.address)
    service.wait_idle("portal", 2)
    wait_for(lambda: crawld.rows_by_table()["notices"] == 0)
    assert len(mailbox.mails) == 1


class Town:
    """A GBK list of notices on three pages, and a shop on two that is reordered each time."""

    def __init__(self, portal, shop, dice):
        self.portal, self.shop, self.dice, self.polls = portal, shop, dice, 0
        self.notices = [(number, "会议通知") for number in range(15)][::-1]
        self.prices = {word(number): dice.choice([900, 1100, 1300]) for number in range(12)}
        self.publish()

    def pass_some_time(self):
        """Returns what a reader of both would want to be told."""
        dice, expected = self.dice, []
        for _ in range(dice.choice([0, 0, 1, 2])):
            self.notices.insert(0, (len(self.notices), kind := dice.choice(["会议通知", "招标公告", "采购公告"])))
            expected += [f"第{len(self.notices) - 1}号{kind}"] * (kind != "会议通知")
        for name in dice.sample(sorted(self.prices), dice.choice([0, 1, 2])):
            before, self.prices[name] = self.prices[name], dice.choice([850, 950, 1000, 1250])
            expected += [name] * (self.prices[name] < 1000 <= before)
        self.publish()
        return sorted(expected)

    def publish(self):
        self.polls += 1
        clock, names = f"<p>{self.polls % 24}:{self.polls % 60:02}", self.dice.sample(sorted(self.prices), 12)
        for number, path in enumerate(["/", "/?page=2", "/?page=3"]):
            shown = self.notices[5 * number :][:5]
            rows = "".join(f"<li><a href=/n/{n}>第{n}号{kind}</a> 浏览{self.polls}次" for n, kind in shown)
            pager = "<a href=/?page=2>2</a><a href=/?page=3>3</a>"
            text = f"<title>公告</title><p>招标 采购 首页<ul>{rows}</ul>{clock}{pager}"
            self.portal.routes[path] = response(text.encode("gbk"), kind="text/html; charset=gbk")
        for path, shown in (("/", names[:6]), ("/?page=2", names[6:])):
            prices = {name: f"€{self.prices[name]:_},00".replace("_", ".") for name in shown}
            self.shop.routes[path] = shop_page(prices, f"{clock}<a href=/?page=2>2</a>")


@pytest.mark.slow
@pytest.mark.each_store
def test_over_sixty_polls_the_mails_are_those_that_a_model_expects(crawld, new_site, mailbox):
    portal, shop = new_site(), new_site()
    town = Town(portal, shop, random.Random(4))
    rules = [
        {"name": "tenders", "items": "notices", "added": "招标|采购", "match": f"//{portal.address}:"},
        {"name": "cheap", "items": "products", "field": "price", "below": 1000, "match": f"//{shop.address}:"},
    ]
    job = {"seeds": [portal.url(), shop.url()], "exclude": ["/n/"], "notify": [mailbox.url]}
    Service(crawld).configure(town=job | {"items": NOTICES | PRODUCTS, "alerts": rules})
    crawld.config_path, expected = crawld.folder / "crawld.toml", {}
    crawld.crawl()
    for run in range(2, 62):
        if run == 31:
            for site in (portal, shop):
                site.routes = dict.fromkeys(site.routes, article("Maintenance", "We are back soon, so do come again."))
        elif wanted := town.pass_some_time():
            expected[run] = wanted
        if run % 4 == 0:
            mailbox.is_busy = True  # a mail that is taken in the very moment of a kill would come twice
            shop.log.clear()
            process = crawld.start("crawl", "--recrawl")
            wait_for(lambda: len(shop.requests()) == 2)
            time.sleep(town.dice.random() ** 2)  # the moment of the kill
            kill(process)
            mailbox.is_busy = False
        crawld.crawl(recrawl=run % 4 != 0)

    def names(text):
        return sorted(re.findall(r"第\d+号..公告|\bq[a-z]+(?= \|)", text))

    mails = {int(re.search(r"run (\d+)", mail["Subject"])[1]): mail for mail in mailbox.mails}
    assert len(mails) == len(mailbox.mails) and "warning" in mails.pop(31)["Subject"] and "over" in mails[32]["Subject"]
    assert {run: names(text_of(mail)) for run, mail in mails.items()} == {32: []} | expected and len(expected) > 20
    rehearsed = {}
    for row in crawld.json("notify", "town", "--rehearse"):
        rehearsed[row["run"]] = sorted([*rehearsed.get(row["run"], []), *names(row["said"])])
    assert rehearsed == expected
