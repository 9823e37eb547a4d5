import pytest

from crawld.rules import cookies

NOW = 1.7e9


def sent(headers, to, source="https://www.a.co.uk/dir/page"):
    new = [cookie for header in headers if (cookie := cookies.parse(header, source, NOW))]
    return cookies.header(cookies.merged([], new, NOW), to, NOW + 10)


@pytest.mark.parametrize(
    ("headers", "to", "expected"),
    [
        (["a=1"], "https://www.a.co.uk/dir/x", "a=1"),
        (["a=1"], "https://www.a.co.uk/dirty", ""),
        (["a=1; Path=/"], "https://sub.www.a.co.uk/", ""),
        (["a=1; Path=/; Domain=.A.co.uk"], "http://shop.a.co.uk/", "a=1"),
        (["a=1; Path=/; Domain=co.uk"], "https://www.a.co.uk/", ""),
        (["a=1; Path=/; Domain=b.co.uk"], "https://b.co.uk/", ""),
        (["a=1; Path=/; Secure"], "http://www.a.co.uk/", ""),
        (["a=1; Path=/", "b=2; Path=/dir"], "https://www.a.co.uk/dir", "b=2; a=1"),
        (["a=1", "a=; Max-Age=0"], "https://www.a.co.uk/dir/", ""),
        (["a=1; Max-Age=5"], "https://www.a.co.uk/dir/", ""),
        (["a=1; Expires=Thu, 01-Jan-1970 00:00:01 GMT"], "https://www.a.co.uk/dir/", ""),
        (["a=1; Expires=never"], "https://www.a.co.uk/dir/", "a=1"),
        (["a=1\nX-Evil: 1"], "https://www.a.co.uk/dir/", ""),
    ],
)
def test_what_is_sent_back(headers, to, expected):
    assert sent(headers, to) == expected


def test_a_jar_is_bounded():
    assert sent([f"c{n}=1" for n in range(500)], "https://www.a.co.uk/dir/").count("=") == 180


def test_a_full_jar_keeps_the_cookie_that_is_in_use():
    jar = [cookies.parse("session=1; Path=/", "https://a.test/", NOW)]
    for url in (f"https://a.test/{number}/page" for number in range(500)):
        jar = cookies.merged(jar, [cookies.parse("seen=1", url, NOW)], NOW, url)
    assert cookies.header(jar, "https://a.test/499/page", NOW) == "seen=1; session=1" and len(jar) == 180


def test_a_browsers_file():
    data = (
        b"\xef\xbb\xbf# comment\r\n\r\n#HttpOnly_.a.test\tTRUE\t/\tFALSE\t0\tid\t7\r\nb.test\tFALSE\t/\tTRUE\t0\tx\r\n"
    )
    jar = cookies.from_netscape(data)
    assert cookies.header(jar, "http://www.a.test/", NOW) == "id=7"
    assert cookies.header(jar, "https://b.test/", NOW) == "x="
    with pytest.raises(ValueError, match="line 1") as error:
        cookies.from_netscape(b"session=hunter2")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("date", "expires_at"),
    [
        ("Thu, 01-Jan-70 00:00:01 GMT", 1),
        ("Thu Jan  1 00:00:09 1970", 9),
        ("Friday, 2 January 1970 0:0:0 +0800", 86400),
        ("Mon, 01-Jan-1900 00:00:00 GMT", 0),
        ("Thu, 31 Feb 1970 00:00:00 GMT", None),
        ("0", None),
    ],
)
def test_dates_as_browsers_read_them(date, expires_at):
    assert cookies.parse(f"a=1; expires={date}", "http://a.test/", 1e6).expires_at == expires_at


def test_a_names_prefix_is_a_promise():
    headers = [
        "__Secure-a=1",
        "__Host-a=1; Secure",
        "__Host-a=1; Secure; Path=/; Domain=a.test",
        "__Host-a=1; Secure; Path=/",
    ]
    assert [bool(cookies.parse(header, "https://a.test/", 0)) for header in headers] == [False, False, False, True]
