import pytest

from crawld.compare import versions
from crawld.parse.document import Document


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ('<form><input name="_token" type="hidden" value="x"></form>', True),
        ('<meta name="CSRF-Token" content="x">', True),
        ('<script nonce="r4nd0m">go()</script>', True),
        ('<script>var site = {"csrfToken": "ab12cd"}</script>', True),
        ('<a href="/like?_wpnonce=5f2a">Like</a>', True),
        ('<h2 id="token">A broken token: what a nonce is</h2><a href="token.html">CSRF</a>', False),
    ],
)
def test_a_token_is_told_from_a_text_about_tokens(markup, expected):
    assert versions.may_have_a_token(Document("http://a.test/", markup.encode(), "text/html", "utf-8")) is expected
