import pytest

from crawld.parse.document import Document


def is_noise(template, content_type="text/html", values=("a81f03", "77c2e9"), encoding="utf-8"):
    bodies = (f"<p>前 {template} 后</p>".replace("§", value).encode(encoding) for value in values)
    return len({Document("http://a.test/", body, content_type, encoding).without_noise.value for body in bodies}) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16le"])
@pytest.mark.parametrize(
    "markup",
    [
        '<form><input name="_token" type="hidden" value="§"></form>',
        "<INPUT TYPE=HIDDEN VALUE=§ NAME=csrfmiddlewaretoken>",
        '<input type="hidden" name="__VIEWSTATE" value="/wEP§">',
        '<input type="hidden" name="form_build_id" value="form-Zx9§Qk2mT4bN8">',
        '<meta name="CSRF-Token" content="§">',
        '<script nonce="§">go()</script><style nonce=§>p{}</style>',
        "<body data-csrf='§' class=a>",
        '<script>var site = {"csrfToken": "§", a: "<b><!--"}</script>',
        '<script type="application/json">{"built": "§"}</script>',
        '<a href="/like?post=4&amp;_wpnonce=§#top">Like</a>',
        '<a href="/a;jsessionid=§?b=1">A</a>',
        "<!-- served by § in <b>3</b> ms -- or less -->",
        "<a title='a > b'><!--§--></a>",
    ],
)
def test_noise(markup, encoding):
    assert is_noise(markup, encoding=encoding)


@pytest.mark.parametrize(
    ("markup", "is_a_pixel"),
    [
        ('<img src="/run.php?id=start&amp;§" width="2" height="1" alt="" />', True),
        ("<IMG HEIGHT=0 WIDTH=0 SRC=/hit.gif?r=0.§>", True),
        ("<img height='1px' src='/hit?_=§123' width='1px'>", True),
        ('<img src="/photo.jpg?v=§" width="200" height="1">', False),
        ('<img src="/photo.jpg?v=§" width="1" height="10">', False),
        ('<img src="/photo.jpg?v=§" height="1">', False),
        ('<img src="/logo-§.svg" width="1" height="1">', False),
        ('<img src="/blank.gif" data-src="/photo.jpg?v=§" width="1" height="1">', False),
    ],
)
def test_the_time_in_an_address_is_noise_only_for_a_tracking_pixel(markup, is_a_pixel):
    assert is_noise(markup, values=("1799067251", "1799153651")) == is_a_pixel


@pytest.mark.parametrize(
    "markup",
    [
        "<code>token=§</code> and nonce='§'",
        '<img alt="set token=§" src=a.png>',
        '<input type="hidden" name="price" value="§">',
        '<input type="text" name="token" value="§">',
        '<meta name="description" content="§">',
        '<a href="/a?id=§&token=1">A</a>',
        '<a href="/coin?token=0x§">A</a>',
        '<h2 class="§">A</h2>',
        '<script src="/app.js?v=§"></script>',
        '<script type="application/ld+json">{"name": "§"}</script>',
        '<script>location.href = "/§"</script>',
        '<script>$RC("B:0", "§")</script>',
        '<script src="a.js"/>§<script></script>',
        "<style>p { color: #§ }</style>",
        "<textarea><!-- § --><input type=hidden name=token value=1></textarea>",
        "<textarea><input type=hidden name=token value=§></textarea>",
        "<title><!-- § --></title>",
        '<a title="<!--">§</a><!-- -->',
        '<a title="<b><script>">§</a><script></script>',
        "<a title=it's><!-- ' -->§",
        "<!-- <script> -->§<script></script>",
        "<!-->§<!-- -->",
    ],
)
def test_content(markup):
    assert not is_noise(markup)


@pytest.mark.parametrize("markup", ['<a href="/cdn-cgi/l/email-protection#§">', '<span data-cfemail="§">'])
def test_of_a_hidden_mail_address_only_the_key_is_noise(markup):
    def hidden(key, address):
        return bytes([key, *(byte ^ key for byte in address)]).hex()

    assert is_noise(markup, values=(hidden(7, b"old@a.test"), hidden(200, b"old@a.test")))
    assert not is_noise(markup, values=(hidden(7, b"old@a.test"), hidden(7, b"new@a.test")))


def test_xml_has_comments_and_other_files_have_no_noise():
    assert is_noise("<!-- § -->", "application/atom+xml")
    assert not is_noise("<![CDATA[<!-- § -->]]>", "application/atom+xml")
    assert not is_noise("<!-- § -->", "text/plain")


@pytest.mark.parametrize("piece", ["<", "<!--", "<a b='", "<a b=", "<script>", "token=", "<input ", "<a href=?token="])
def test_any_markup_is_read_to_its_end(piece):
    assert not is_noise(f"§{piece * 100_000}")
