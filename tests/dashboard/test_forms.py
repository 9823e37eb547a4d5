"""A form does what was asked, and nothing else."""

import signal
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selenium.webdriver.common.keys import Keys

from crawld import Client
from tests.support.nights import article, fill
from tests.support.recipients import Mailbox
from tests.support.running import wait_for
from tests.support.screens import idle, serve, stored
from tests.support.sites import page, stall

pytestmark = pytest.mark.slow


def crawled(crawld, site, **settings):
    fill(site, 4)
    crawld.crawl(site.url(), **settings)


def some(*values):
    return st.sampled_from(values)


PATTERNS = st.lists(st.text(" \ta价\"'<&\n\r\x1b\u00a0", max_size=4).map(lambda text: rf"{text}\d+{text}"), max_size=3)
SELECTORS = st.lists(some("main", " .a > b ", "[title='a  b']", "p,\nh1"), max_size=2)
SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        **dict.fromkeys(("include", "exclude", "follow_only", "ignore_text"), PATTERNS),
        **dict.fromkeys(("watch", "ignore"), SELECTORS),
        "max_depth": some(0, 3, "none"),
        "scope": some("host", "prefix", "any"),
        "max_pages": some(1, 5000, "none"),
        "render": some("never", "auto"),
        "render_wait": some("none"),
        "schedule": some("none", "every 90s", "every 6h", "07 3 * * *", "0 2 * * 7", "@daily", "0 2 * * 1-5"),
        "timezone": some("local", "UTC", "Asia/Shanghai", "Etc/GMT+5"),
        "window": some("22:00-06:00", "none"),
        "max_duration": some(90, "4h", "none"),
        "delay": some(0, 0.25, [1, 2], "500ms"),
        "revisit": some("all", "sitemap", "adaptive"),
        "poll_every": some(600, "5m"),
        "notify_on": some("none", ["warnings", "changes"], ["always"], "warnings"),
        "content": some("main", "none"),
        "extract": some({}, {"price": " .price"}, {"tags": [".tag"], "n": "count(//a[. = '=']) "}),
    },
)


def test_saving_the_form_of_a_job_with_any_settings_changes_only_what_was_typed(user, crawld):
    user.open()
    client, jobs = Client(state=crawld.state), iter(range(1000))

    @settings(max_examples=40)
    @given(SETTINGS)
    def check(values):
        client.add([], job=(name := f"job{next(jobs)}"))
        client.set(name, retries=1, **values)
        before = stored(crawld, name).overrides
        user.open("/ui/settings", job=name)
        user.press("Save")
        user.see("Nothing was changed")
        assert stored(crawld, name).overrides == before
        user.type(max_pages="77")
        user.press("Save")
        user.see("Saved max_pages.")
        assert stored(crawld, name).overrides == before | {"max_pages": "77"}

    check()


def test_an_edited_list_of_patterns_keeps_the_spaces_of_its_other_lines(user, crawld, site):
    crawled(crawld, site, ignore_text=[r" \d+$"], notify_on="none", render="never")
    before = stored(crawld).overrides
    user.open("/ui/settings")
    user.find("#ignore_text").send_keys("\nViewed ")
    user.press("Save")
    user.see("Saved ignore_text.")
    assert stored(crawld).overrides == before | {"ignore_text": [r" \d+$", "Viewed "]}


def test_a_change_that_someone_else_made_meanwhile_is_kept_or_told(user, crawld, site):
    crawled(crawld, site)
    user.open("/ui/settings")
    crawld.run("set", "default", "window=01:00-02:00", "max_pages=5")
    user.type(max_duration="4h")
    user.press("Save")
    user.see("Saved max_duration.")
    assert stored(crawld).overrides["window"] == user.value("window") == "01:00-02:00"
    crawld.run("set", "default", "max_pages=6")
    user.type(max_pages="7")
    user.press("Save")
    assert "Someone else has changed this meanwhile" in user.error_at("max_pages")
    assert int(stored(crawld).overrides["max_pages"]) == 6
    user.press("Save")
    user.see("Saved max_pages.")
    assert int(stored(crawld).overrides["max_pages"]) == 7


def test_what_is_inherited_is_shown_and_can_be_switched_off(user, crawld, site, mailbox):
    fill(site, 3)
    defaults = f'schedule = "0 3 * * *"\nexclude = ["/2"]\nnotify = ["{mailbox.url}"]'
    (crawld.folder / "crawld.toml").write_text(f"[defaults]\n{defaults}")
    user.open("/ui/new", purpose="site")
    user.see("It also inherits")
    user.see('["/2"]')
    crawld.run("add", site.url())
    idle(crawld)
    user.open("/ui/settings")
    assert (
        user.texts("[data-inherited=schedule], [data-inherited=exclude]")
        == ["Inherited from the config's defaults"] * 2
    )
    user.choose(schedule_kind="Only when asked")
    user.type(exclude="")
    user.press("Save")
    user.see("Saved exclude, schedule.")
    user.press("Alerts")
    user.press("Remove all inherited")
    user.see("Nobody yet")
    crawld.run("run", "default")
    after = idle(crawld, run=2)
    assert (after["pages"], after["next_run"]) == (3, None) and not stored(crawld).settings["notify"]
    user.press("Settings")
    user.find("[name=inherit][value=schedule]").send_keys(Keys.ENTER)
    wait_for(lambda: idle(crawld)["next_run"])


def test_a_corrected_line_goes_into_the_same_job(user, crawld, site):
    fill(site, 3)
    user.open("/ui/new", purpose="list")
    user.type(urls=(typed := f"\n{site.url()}\nnot a url\nfile:///etc/passwd"))
    user.press("Make the job and start it")
    assert "line 3" in user.error_at("urls") and "line 4" in user.error_at("urls")
    assert user.value("urls") == typed and not crawld.get("status")["jobs"]
    user.type(urls=(typed := f"{site.url()}\n{site.url('/1')}"))
    user.press("Make the job and start it")
    user.see("Added 2 URLs")
    user.open("/ui/new", purpose="list")
    user.type(urls=typed)
    user.press("Make the job and start it")
    assert "already" in user.error_at("name") and len(crawld.get("status")["jobs"]) == 1


def test_a_site_is_taken_out_alone_and_stays_out(user, crawld, site, new_site):
    fill(other := new_site(site.address), 3)
    site.routes["/"] = article("Home", "See the neighbour.", [other.url()])
    crawld.crawl(site.url(), other.url())
    user.open("/ui/settings")
    user.choose(origin=other.origin)
    user.press("Take it out…")
    user.see(f"Take {other.origin} out of default?")
    user.press("Delete 3 pages")
    user.see("It stays out")
    crawld.run("run", "default")
    idle(crawld, run=2)
    assert crawld.pages() == {site.url()}


def test_recipients_are_tested_and_added_one_at_a_time(user, crawld, site, mailbox, request):
    request.addfinalizer((second := Mailbox()).stop)
    crawled(crawld, site)
    user.open("/ui/alerts")
    user.type(recipient=mailbox.url)
    user.press("Add the recipient")
    user.see("Added the recipient")
    user.type(recipient=second.url)
    user.press("Test this address")
    user.see("Delivered a test message")
    assert (len(mailbox.mails), len(second.mails)) == (0, 1)
    user.press("Add the recipient")
    wait_for(lambda: len(user.texts("#recipients [value=test_recipient]")) == 2)
    user.press("Test")
    user.see("Delivered a test message")
    assert (len(mailbox.mails), len(second.mails)) == (1, 1) and "crawld@example" not in user.text
    site.routes["/hook"] = page()
    user.type(recipient=site.url("/hook"))
    user.press("Test this address")
    assert wait_for(lambda: site.requests("/hook"))[0].method == "POST"
    user.type(recipient="me@example.test")
    user.press("Add the recipient")
    assert "mailtos://" in user.error_at("recipient")


def test_enter_in_the_previews_address_saves_nothing_and_a_bad_selector_is_explained(user, crawld, site):
    crawled(crawld, site)
    user.open("/ui/settings")
    user.type(watch="p", sample=site.url("/1") + Keys.ENTER)
    user.see("Nothing is saved yet")
    assert "watch" not in stored(crawld).settings
    user.type(watch="h1|p")
    user.press("Preview")
    assert "h1|p" in user.error_at("watch")


def test_slow_work_shows_and_its_error_stays(user, crawld, site):
    crawled(crawld, site)
    user.open("/ui/job")
    user.process.send_signal(signal.SIGSTOP)
    user.find("[value=pause]").send_keys(Keys.ENTER)
    user.see('Working on "Pause"')
    user.find("[value=run]").send_keys(Keys.ENTER)
    user.see('Still working on "Pause"')
    user.process.kill()
    user.see("that may not have been done")
    user.see("crawld has stopped")
    serve(crawld, urlsplit(user.link).port)
    wait_for(lambda: not user.find("#offline").is_displayed())
    assert "that may not have been done" in user.text


def test_a_wrong_value_is_told_at_its_field_and_a_schedule_is_said_back(user, crawld, site):
    crawled(crawld, site)
    user.open("/ui/settings")
    user.type(max_pages="many")
    user.press("Save")
    assert "max_pages" not in user.error_at("max_pages") and user.value("max_pages") == "many"
    user.type(max_pages="")
    user.choose(schedule_kind="By a cron line")
    user.type(schedule_line="every 6")
    user.press("Save")
    assert "needs a unit" in user.error_at("schedule") and "schedule" not in stored(crawld).settings
    user.choose(schedule_kind="Every day", timezone="Beijing (Asia/Shanghai)")
    user.see("At 02:00 every day, Shanghai time")
    user.press("Save")
    user.see("Saved schedule, timezone.")
    user.see("The next run is on 20")
    user.see(site.url())


def test_a_typo_pauses_nothing_and_a_restart_leaves_no_false_figure(user, crawld, site):
    site.routes |= {"/": page("/hangs"), "/hangs": stall()}
    user.open("/ui/activity")
    crawld.run("add", site.url())
    user.type(host="127.0.0.77" + Keys.ENTER)
    assert "No job has a URL on 127.0.0.77" in user.error_at("host")
    user.type(threads="5" + Keys.ENTER)
    user.see("of 5 busy")
    user.process.kill()
    user.process.wait()
    serve(crawld, urlsplit(user.link).port)
    user.see(f"of {crawld.place.threads} busy")
    assert user.value("threads") == ""


def test_without_scripts_a_deletion_is_still_asked_for(user, crawld, site, request):
    def disable(value):
        user.browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": value})

    crawled(crawld, site)
    disable(True)
    request.addfinalizer(lambda: disable(False))
    user.open("/ui/settings")
    user.press("Delete the job…")
    user.see("This deletes 4 URLs and 4 pages")
    assert len(crawld.pages()) == 4
    user.press("Delete 4 pages and the job")
    user.see("Deleted default")
