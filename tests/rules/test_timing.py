import pytest

from crawld.model.records import Host, Url
from crawld.rules import politeness, revisit
from tests.bench import revisits

DAY = 86400


def test_a_backoff_doubles_up_to_an_hour_and_ends_with_a_response():
    host, rests = Host("a.test", gap=0.5), []
    for _ in range(9):
        politeness.back_off(host, host.due, 30, None, "HTTP 503")
        rests.append(host.wait)
    assert rests == [30, 60, 120, 240, 480, 960, 1920, 3600, 3600]
    assert politeness.is_hopeless(host, 30, 3)
    politeness.served(host)
    assert host.strikes == 0 and host.slow > 0.5
    for _ in range(300):
        politeness.served(host)
    assert host.slow == 0


def test_many_short_rests_do_not_give_a_host_up():
    host = Host("a.test")
    for _ in range(100):
        politeness.back_off(host, host.due, 30, 1, "HTTP 429")
    assert not politeness.is_hopeless(host, 30, 3)


@pytest.mark.parametrize(
    ("value", "expected"),
    [("120", 120), ("999999999", DAY), ("Mon, 06 Jan 2025 10:05:00 GMT", 300), ("0", None), ("nan", None), ("x", None)],
)
def test_retry_after(value, expected):
    assert politeness.retry_after(value, "Mon, 06 Jan 2025 10:00:00 GMT", 0) == expected


def test_a_thousand_forbidden_pages_cost_two_rests():
    host = Host("a.test")
    assert [length for _ in range(1000) if (length := politeness.count_forbidden(host, 0))] == [10, 100]


def test_retries_double_with_jitter():
    assert [politeness.retry_wait(5, attempts, 0) for attempts in (1, 2, 3)] == [5, 10, 20]
    assert politeness.retry_wait(5, 1, 1) == 6.25


def test_an_adaptive_interval_stays_within_its_bounds():
    bounds = (DAY, 14 * DAY)
    assert revisit.next_interval(4 * DAY, True, bounds) == 2 * DAY
    assert revisit.next_interval(4 * DAY, False, bounds) > 4 * DAY
    assert revisit.next_interval(DAY, True, bounds) == DAY
    assert revisit.next_interval(14 * DAY, False, bounds) == 14 * DAY


def test_a_page_is_due_by_its_interval_or_a_newer_lastmod():
    page, bounds = Url(1, 1, "", 0, 1, "ok", version=1, fetched_at=0, revisit_after=5 * DAY), (DAY, 14 * DAY)
    assert [revisit.is_due(page, days * DAY, bounds) for days in (-1, 1, 5)] == [True, False, True]
    page.hinted_at = DAY / 2
    assert revisit.is_due(page, DAY, bounds)


def test_gone_pages_are_asked_for_less_and_less():
    asked = [0]
    for night in range(1, 366):
        if revisit.is_gone_page_due(0, asked[-1] * DAY, night * DAY):
            asked.append(night)
    assert asked[:8] == list(range(8))
    assert asked[-1] - asked[-2] > 30


def test_adaptive_revisits_save_requests_and_stay_fresh():
    total = revisits.simulate(pages_of_each=50)["all"]
    assert total["requests"] < 0.45 and total["fresh"] > 0.9
