from urllib.parse import quote

import pytest

from crawld.model.tasks import UrlPatterns
from crawld.rules.patterns import Match, match


def url(path, charset="utf-8"):
    return "https://example.com" + quote(path, "/?=", charset)


@pytest.mark.parametrize("charset", ["utf-8", "gbk"])
@pytest.mark.parametrize("pattern", ["/新闻/", "/新聞網|/新闻/", r"/\u65b0\u95fb/", "^(?!.*体育)", "新闻|%FF"])
def test_a_pattern_matches_the_text_of_an_address(pattern, charset):
    news, sport = urls = [url("/新闻/1", charset), url("/体育/1", charset)]
    assert [bool(each.fault) for each in match(UrlPatterns((pattern,), (), ()), urls, 5)] == [False, True]
    assert [bool(each.fault) for each in match(UrlPatterns((), (pattern,), ()), urls, 5)] == [True, False]
    assert [each.priority for each in match(UrlPatterns((), (), (pattern,)), urls, 5)] == [1, 0]
    assert Match(pattern, 5).among([news, sport]) == {news}


@pytest.mark.parametrize(
    ("pattern", "address"),
    [
        ("/%E6%96%B0", url("/新闻")),
        ("体育|/%E6%96%B0", url("/新闻")),
        ("/新聞網/", url("/新聞網/", "gbk")),
        (r"/新闻\?q=体育$", url("/新闻?q=") + quote("体育", encoding="gbk")),
        ("//例子", "https://xn--fsqu00a.test/"),
    ],
)
def test_other_spellings_of_an_address(pattern, address):
    assert Match(pattern, 5).among([address, url("/")]) == {address}
