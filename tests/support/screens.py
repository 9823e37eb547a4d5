"""The dashboard as a user works it, by labels and by keyboard."""

import csv
import http.client
import io
from urllib.parse import urlencode, urlsplit

from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from crawld.store.reader import Reader
from tests.support.running import wait_for


def serve(crawld, port=0):
    """The process and the dashboard's link."""
    starts = crawld.log.count('"serving"') if (crawld.folder / "log").exists() else 0
    process = crawld.start("serve", "--dashboard", f"127.0.0.1:{port}", "--set=delay=0", "--set=log_level=debug")
    wait_for(lambda: crawld.log.count('"serving"') > starts)
    return process, crawld.run("dashboard").stdout.strip()


def call(link, method, target, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(link).netloc)
    connection.request(method, target, body, {name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    response.text = response.read().decode(errors="replace")
    connection.close()
    return response


def with_token(link, target, form=None):
    headers = {"Authorization": f"Bearer {link.partition('token=')[2]}"}
    if form is None:
        return call(link, "GET", target, **headers)
    return call(link, "POST", target, urlencode(form), Content_Type="application/x-www-form-urlencoded", **headers)


def idle(crawld, job="default", run=1):
    def has_ended():
        found = crawld.get("status")["jobs"].get(job)
        return found and (found["verdict_run"] or 0) >= run and not found["unfinished"] and found

    return wait_for(has_ended)


def stored(crawld, name="default"):
    with Reader.open(crawld.place) as store:
        return next(job for job in store.jobs() if job.name == name)


def patiently(action, timeout=60):
    """A page's parts are replaced as it refreshes, so an element may vanish under a step."""

    def attempt():
        try:
            return action()
        except WebDriverException:
            return False

    return wait_for(attempt, timeout)


class Dashboard:
    def __init__(self, browser, crawld):
        self.browser, self.crawld, self.process, self.link = browser, crawld, None, None

    def open(self, path="/", **query):
        if not self.link:
            self.process, self.link = serve(self.crawld)
            self.browser.get(self.link)
        self.browser.get(f"{self.link.partition('/?')[0]}{path}?{urlencode(query)}")

    @property
    def text(self):
        return patiently(lambda: self.browser.find_element(By.TAG_NAME, "main").text)

    def find(self, selector):
        return patiently(lambda: self.browser.find_element(By.CSS_SELECTOR, selector))

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.innerText)"
        return self.browser.execute_script(script, selector)

    def value(self, name):
        return self.find(f"[name={name}]").get_attribute("value")

    def see(self, text):
        try:
            wait_for(lambda: text in self.text)
        except AssertionError:
            raise AssertionError(f"{text!r} is not in: {self.text}") from None

    def error_at(self, name):
        return patiently(lambda: self.find(f"#{name}-error").text)

    def press(self, label, within=""):
        path = f"{within}//*[self::button or self::a or self::summary][normalize-space()='{label}']"
        patiently(lambda: self.browser.find_element(By.XPATH, path).send_keys(Keys.ENTER) or True)
        patiently(lambda: not self.browser.find_elements(By.CSS_SELECTOR, "#busy:not([hidden])"))

    def type(self, **texts):
        for name, text in texts.items():
            self.find(f"[name={name}]").clear()
            self.find(f"[name={name}]").send_keys(text)

    def choose(self, **labels):
        for name, label in labels.items():
            Select(self.find(f"[name={name}]")).select_by_visible_text(label)

    def download(self, label):
        folder = self.crawld.folder / "downloads"
        folder.mkdir(exist_ok=True)
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
        self.press(label)
        [file] = wait_for(lambda: [each for each in folder.glob("[!.]*") if each.suffix != ".crdownload"])
        return file.rename(self.crawld.folder / file.name)

    def table(self, label):
        return list(csv.DictReader(io.StringIO(self.download(label).read_text("utf-8-sig"), newline="")))
