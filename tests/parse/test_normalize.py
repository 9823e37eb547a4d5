import pytest

from crawld.parse.normalize import plain

JSON, XML = "application/json", "application/rss+xml"


@pytest.mark.parametrize(
    ("kind", "one", "same", "other"),
    [
        (JSON, '{"a":1.50,"b":["中"]}', '{\n "b": ["\\u4e2d"],\n "a": 15e-1}', '{"a":1.50,"b":["中 "]}'),
        (JSON, "[100, 1]", "[1e2, 1.0]", "[1, 100]"),
        (JSON, "[0.10000000000000000000000000000001]", "[1.0000000000000000000000000000001e-1]", "[0.1]"),
        ("application/x-ndjson", '{"a":1}\n[2]', '{"a": 1}\r\n\r\n[ 2 ]\r\n', '{"a":1}'),
        (
            XML,
            '<a x="1" y="2"><b>t</b><c/></a>',
            "<?xml version='1.0'?>\n<a y='2' x='1'>\n <b>\nt </b><c></c></a>",
            "<a/>",
        ),
        ("text/csv", "a,b\n1,2", '"a","b"\r\n1,"2"\r\n', 'a,b\n"1,2"'),
        ("text/plain", "a\n b", "a \r\n b\r\n\r\n", "a\nb"),
        (JSON, "{broken", "{broken\n", "{ broken"),
    ],
)
def test_only_what_data_says_counts(kind, one, same, other):
    assert plain(one, kind) == plain(same, kind) != plain(other, kind)
