"""Numbers as sites write them."""

import pytest

from crawld.extract.numbers import number_of


@pytest.mark.parametrize(
    ("said", "language", "number"),
    [
        ("€1.250,00", None, 1250),
        ("$1,250.00", "de", 1250),
        ("1\xa0250 kr", "sv", 1250),
        ("￥１，２５０．５", "zh-CN", 1250.5),
        ("1.2万元", None, 12000),
        ("预算：1亿2,000万", "zh", 120_000_000),
        ("3千万円", "ja", 30_000_000),
        ("3千克", "zh", 3),
        ("3.350", "en-US", 3.35),
        ("3.350 €", "de-DE", 3350),
        ("3,350", "de", 3.35),
        ("3,350", "en", 3350),
        ("3.350", "no such", 3350),
        ("0.125", None, 0.125),
        ("CHF 1'250.50", "de-CH", 1250.5),
        ("−3.5 °C", "en", -3.5),
        ("-$20", "en", -20),
        ("10-20", "en", 10),
        ("4.5%", "en", 4.5),
        (12.5, None, 12.5),
        ("Sold out", "en", None),
        ("面议", "zh", None),
        (True, None, None),
    ],
)
def test_a_number_is_read_as_its_page_means_it(said, language, number):
    found = number_of(said, language)
    assert (found if found is None else float(found)) == number
