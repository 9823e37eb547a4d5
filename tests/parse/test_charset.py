import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawld.parse import charset

GBK = "中文".encode("gbk")


@pytest.mark.parametrize(
    ("body", "label", "expected"),
    [
        (b"\xef\xbb\xbf<p>" + "中文".encode(), "gbk", "中文"),
        ("<p>中文".encode("utf-16"), "utf-8", "中文"),
        (b'<meta charset="gbk"><p>' + GBK, "utf-8", "中文"),
        (b'<meta charset="gbk"><p>' + GBK, "gbk2312", "中文"),
        (b'<meta charset="big5"><p>' + GBK, "gbk", "中文"),
        (b"<p>\xd6\xd0\xe9F\x954\xb25\x80", "gb2312", "中镕𠮷€"),
        (b'<meta http-equiv="Content-Type" content="text/html; charset=gb2312"><p>' + GBK, None, "中文"),
        (b"<!-- <meta charset=big5> --><META CONTENT='x;charset=gbk' HTTP-EQUIV=content-type><p>" + GBK, None, "中文"),
        (b'<?xml version="1.0" encoding="gbk"?><p>' + GBK, None, "中文"),
        (b"<style>" + b" " * 5000 + b"</style><meta charset=big5><p>\xa4\xa4\xa3\xe1", None, "中€"),
        (b"<meta charset=utf-16><p>" + "中文".encode(), None, "中文"),
        (b"<p>" + "中文".encode(), "utf-16", "中文"),
        (b"<p>\x93caf\xe9\x94", "latin1", "“café”"),
        (b"<p>" + "一段被截断的".encode() + b"\xe6\x96...", "utf-8", "一段被截断的\ufffd..."),
        (b"<p>\xad\xa1\xad\xea\xfc\xe2", "euc-jp", "①㈱髙"),
        (b"<p>\x1b(I12\x1b(B", "iso-2022-jp", "ｱｲ"),
        (b"<p>Gr\xf6\xdfe\x9d", "iso-8859-1", "Größe\x9d"),
        (b"<p>\x93\xfa\xff", "shift_jis", "日\ufffd"),
        (b"<p>\xa9 2020", "utf-8", "\ufffd 2020"),
        (b"<p>" + GBK, None, "中文"),
        (b"<p>" + GBK, "utf-8", "中文"),
    ],
)
def test_the_order_of_candidates(body, label, expected):
    text, encoding = charset.decode(body, label)
    assert text.endswith(f"<p>{expected}")
    assert charset.decode_as(body, encoding) == text


@pytest.mark.parametrize(
    ("codec", "sentence"),
    [
        ("gbk", "今天的新闻很多，欢迎阅读"),
        ("big5", "今天的新聞很多，歡迎閱讀我們的報導"),
        ("shift_jis", "今日のニュースはたくさんあります。"),
        ("euc-kr", "오늘은 뉴스가 많습니다. 읽어 주셔서 감사합니다."),
        ("cp1252", "© 2020 Acme Inc. All rights reserved."),
        ("cp1251", "Сегодня много новостей, спасибо за внимание."),
        ("cp1252", "Les élèves préfèrent le café à la crème, même en été."),
    ],
)
def test_undeclared_charsets_are_guessed(codec, sentence):
    assert sentence in charset.decode(f"<html><body><p>{sentence}</p>".encode(codec))[0]


@given(st.binary(max_size=200), st.sampled_from([None, "gbk", "utf-16", "big5", "iso-2022-jp", "hz-gb-2312", "\0"]))
def test_any_bytes_give_text_that_can_be_stored(body, label):
    text, encoding = charset.decode(body, label)
    assert text.encode().decode() == text
    assert charset.decode_as(body, encoding) == text


@given(st.text(st.characters(codec="gbk", exclude_characters="\ufeff")), st.sampled_from(["gbk", "utf-8"]))
def test_a_true_label_gives_the_text_back(text, label):
    body = f"<p>{text}".encode(charset.codec(label))
    assert charset.decode(body, label) == (f"<p>{text}", label)


@pytest.mark.parametrize("length", [8, 12, 20, 40])
def test_a_few_words_of_gbk_in_much_markup(length):
    said = "关于做好今年冬季安全生产工作的通知，各单位要认真组织学习，切实加强管理，及时报送有关情况。"[:length]
    markup = '<div class="nav"><a href="/index.html" style="color: red">Home</a></div>\n' * 300
    assert said in charset.decode(f"<html>{markup}<p>{said}</p>{markup}".encode("gbk"))[0]


@given(st.binary(min_size=1, max_size=200))
def test_a_guess_names_a_charset_of_the_web(body):
    assert charset.encoding_named(charset.guess(body))


@pytest.mark.parametrize(
    ("codec", "said"),
    [
        ("cp932", "★★★★今日のニュースはたくさんあります。" * 2),
        ("cp932", "(^o^) (^o^) 今日のニュースはたくさんあります。" * 2),
        ("cp949", ("^^;; " * 8 + "오늘은 뉴스가 많습니다. 읽어 주셔서 감사합니다.") * 2),
    ],
)
def test_ornaments_do_not_spoil_a_guess(codec, said):
    assert said in charset.decode(f"<p>{said}</p>".encode(codec))[0]


@pytest.mark.parametrize("header", ["编号,网址", "名称,网址", "网站,链接,备注", "链接", "单位名称,官网"])
def test_a_table_whose_only_chinese_is_its_header(header):
    text = f"{header}\n1,http://a.test/\n2,http://a.test/b\n"
    assert charset.decode(text.encode("gbk"), is_markup=False)[0] == text
