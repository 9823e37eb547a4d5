import re
import tomllib
from dataclasses import fields
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from crawld.engine.jobs import plans
from crawld.exceptions import UsageError
from crawld.settings import config, schedule, secrets
from crawld.settings.schema import DaemonSettings, JobSettings, parse
from crawld.version import VERSION
from tests.settings import keywords

ROOT = Path(__file__).parents[2]


@pytest.fixture
def load(tmp_path):
    def read(text, codec="utf-8", **overrides):
        (tmp_path / "c.toml").write_bytes(text.encode(codec))
        return config.load(tmp_path / "c.toml", overrides)

    return read


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_layers_units_and_paths(load, tmp_path, codec):
    text = 'state = "s"\r\n[defaults]\r\ndelay = "2s"\r\nexclude = ["a"]\r\nretries = 1\r\n[jobs.j]\r\nexclude = ["b"]'
    loaded = load(text, codec, retries=7, max_bytes="1.5MB", deadline="none")
    [plan] = plans.for_daemon(loaded, [])
    settings = plan.settings
    assert loaded.daemon.state == tmp_path / "s"
    assert (settings.delay, settings.exclude, settings.retries) == ((2, 2), ("b",), 7)
    assert (settings.max_bytes, settings.deadline) == (1_500_000, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("thread = 3", "c.toml: thread: unknown setting; did you mean 'threads'?"),
        ("delay = 3", "put it under [defaults]"),
        ("[jobs.a]\nthreads = 3", "jobs.a.threads: this is a setting of the daemon"),
        ("[jobs.a]\ndelay = -1", "jobs.a.delay: expected seconds"),
        ("[jobs.a]\ndelay = [2, 1]", "[shortest, longest]"),
        ("[jobs.a]\nretries = true", "expected a whole number"),
        ("[jobs.a]\nscope = 'hosts'", "did you mean 'host'?"),
        ("[jobs.a]\nexclude = ['(']", "not a regular expression"),
        ("[jobs.a]\nwatch = ['p[']", "not a CSS selector"),
        ("[jobs.a]\nschedule = '61 * * * *'", "not a cron line"),
        ("[jobs.a]\nschedule = '0 0 30 2 *'", "not a cron line"),
        ("[jobs.a]\ntimezone = 'Asia/Shangai'", "did you mean 'Asia/Shanghai'?"),
        ("[jobs.a]\nseeds = ['ftp://a.test']", "jobs.a.seeds: 'ftp://a.test' is not an http"),
        ("[jobs.a]\nseed_file = 'none.txt'", "jobs.a.seed_file: cannot read"),
        ("[jobs.a]\nauth = { token = { env = 'NO_SUCH_VARIABLE' } }", "NO_SUCH_VARIABLE is not set"),
        ('[jobs.a]\nheaders = { X-A = "a\\nb" }', "line breaks"),
        ("[jobs.a]\nproxy = 'ftp://u:hunter2@a.test'", "jobs.a.proxy: expected a URL"),
        ("[jobs.a]\nauth = 'u:hunter2'", "jobs.a.auth: expected"),
        ("[jobs.a]\nca_file = 'c.toml'", "no PEM certificate"),
        ("[jobs.a.extract]\nprice = '//['", "not an XPath"),
        ("[jobs.a\n", "line 1"),
    ],
)
def test_errors_name_the_file_the_key_and_the_reason(load, text, message):
    with pytest.raises(UsageError, match=re.escape(message)) as error:
        plans.for_daemon(load(text), [])
    assert "c.toml" in str(error.value) and "hunter2" not in str(error.value)


def test_set_takes_toml_or_else_text():
    pairs = ["a=1", "b=two words", "c=[1, 2]", "headers.X-A=1 a", "headers.X-B=b"]
    assert config.assignments(pairs) == {"a": 1, "b": "two words", "c": [1, 2], "headers": {"X-A": "1 a", "X-B": "b"}}


def test_secrets_do_not_print():
    assert "hunter2" not in repr(parse(JobSettings, {"auth": {"token": "hunter2"}, "headers": {"X": "hunter2"}}))


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.toml")), ids=lambda path: path.name)
def test_the_examples_load(path, monkeypatch):
    monkeypatch.setenv("WIKI_PASSWORD", "x")
    assert plans.for_daemon(config.load(path), [])


def test_the_keywords_for_type_checkers_are_those_of_the_declarations():
    assert (ROOT / "daemon/crawld/api/keywords.py").read_text() == keywords.source()


def test_the_reference_has_every_setting_with_its_help():
    reference = (ROOT / "docs/settings.md").read_text()
    every = (*fields(DaemonSettings), *fields(JobSettings))
    assert set(re.findall(r"(?m)^\| `(\w+)` \|", reference)) == {field.name for field in every}
    for field in every:
        shown = re.search(rf"(?m)^\| `{field.name}` \| (.*?) \|", reference)[1].strip("`")
        if shown != "see below":
            default = tomllib.loads(f"default = {shown.replace('VERSION', VERSION)}")["default"] if shown else None
            assert (default or None) == (field.metadata["default"] or None), field.name
        assert re.search(rf"(?m)^\| `{field.name}` \|.*\| {re.escape(field.metadata['help'])} \|$", reference), (
            field.name
        )


def times(line, start, count, zone="Europe/Berlin"):
    zone = ZoneInfo(zone)
    moments = [datetime.fromisoformat(start).replace(tzinfo=zone).timestamp()]
    for _ in range(count):
        moments.append(schedule.schedule(line).next_after(moments[-1], zone))
    return [f"{datetime.fromtimestamp(moment, zone):%a %d %H:%M}" for moment in moments[1:]]


@pytest.mark.parametrize(
    ("line", "start", "expected"),
    [
        ("0 2 * * 0", "2025-01-01", ["Sun 05 02:00"]),
        ("0 2 * * 7", "2025-01-01", ["Sun 05 02:00"]),
        ("0 2 * * 1-5", "2025-01-03T12:00", ["Mon 06 02:00"]),
        ("0 2 2 * 5", "2025-01-01", ["Thu 02 02:00", "Fri 03 02:00"]),
        ("30 2 * * *", "2025-03-29T12:00", ["Sun 30 03:00", "Mon 31 02:30"]),
        ("30 2 * * *", "2025-10-25T12:00", ["Sun 26 02:30", "Mon 27 02:30"]),
        ("@daily", "2025-03-29T12:00", ["Sun 30 00:00", "Mon 31 00:00"]),
        ("every 6h", "2025-01-01", ["Wed 01 06:00", "Wed 01 12:00"]),
    ],
)
def test_a_cron_line_means_what_it_means_in_cron(line, start, expected):
    assert times(line, start, len(expected)) == expected


def test_a_restart_in_the_repeated_hour_does_not_fire_again():
    zone = ZoneInfo("Europe/Berlin")
    second_pass = datetime(2025, 10, 26, 2, 10, fold=1, tzinfo=zone).timestamp()
    assert datetime.fromtimestamp(schedule.schedule("30 2 * * *").next_after(second_pass, zone), zone).day == 27


def test_an_interval_keeps_its_beat_after_missed_times():
    assert schedule.schedule("every 10s").next_after(1035, None, last_due=1000) == 1040


@pytest.mark.parametrize("name", ["items", "extract", "fields", "jobs"])
def test_names_are_not_taken_for_settings(load, tmp_path, name):
    job = load(f'[jobs.{name}]\noutput = "copy"\nheaders = {{ state = "x", key = {{ file = "k" }} }}').jobs[name]
    assert job == {"output": str(tmp_path / "copy"), "headers": {"state": "x", "key": {"file": str(tmp_path / "k")}}}


def test_each_setting_that_takes_a_secret_is_known_as_one():
    taking = {each.name for each in fields(JobSettings) if "Secret" in str(each.type)}
    assert {"headers", "notify"} <= taking <= secrets.SETTINGS


@pytest.mark.parametrize(
    ("line", "end"),
    [
        ("delay =\u00a01", "no-break space"),
        ("scope = “host”", "left double quotation mark"),
        ("delay ＝ 1", "fullwidth equals sign"),
        ("delay = ", "column 9)"),
    ],
)
def test_a_character_that_only_looks_right_is_named(load, line, end):
    with pytest.raises(UsageError, match=f"line 2.*{re.escape(end)}$"):
        load(f"[jobs.a]\r\n{line}\r\n")


def test_a_rules_name_is_any_one_line():
    def named(name):
        return parse(JobSettings, {"alerts": [{"name": name, "changes": True}]}).alerts[0].name

    assert named("招标\u3000公告 👩\u200d💻") == "招标\u3000公告 👩\u200d💻"
    for name in ("a\nb", "a\u2028b", "a\x1b", "a#b"):
        with pytest.raises(UsageError, match="on one line"):
            named(name)
