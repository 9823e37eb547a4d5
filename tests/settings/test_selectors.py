"""Our XPath finds what cssselect's own does."""

import pytest
from cssselect import HTMLTranslator
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from crawld.settings.selectors import css_xpath, evaluate

PSEUDOS = ["", "", ".x", "[class='y']", ":first-child", ":last-child", ":only-child", ":empty", ":not(.x)", ":has(> b)"]
PSEUDOS += [":nth-child(2n)", ":nth-last-child(-n+2)", ":nth-of-type(2)", ":last-of-type"]

simple = st.builds(str.__add__, st.sampled_from(["a", "b", "i"]), st.sampled_from(PSEUDOS)) | st.sampled_from(
    ["*", ".x", ":root"]
)
selector = st.recursive(
    simple,
    lambda left: st.builds("{}{}{}".format, left, st.sampled_from([" ", " > ", " + ", " ~ "]), simple),
    max_leaves=4,
)
markup = st.recursive(
    st.just(""),
    lambda inner: st.lists(
        st.builds("<{0} class='{1}'>{2}</{0}>".format, st.sampled_from("abi"), st.sampled_from("xy"), inner), max_size=4
    ).map("".join),
    max_leaves=25,
)


@settings(max_examples=300)
@given(markup, st.lists(selector, min_size=1, max_size=3))
def test_it_finds_the_same_elements_in_the_same_order(inner, group):
    root = etree.fromstring(f"<a>{inner}<b><i/><b class='x'/><a class='y'><i/></a></b></a>")
    assert evaluate(root, css_xpath(group)) == root.xpath(HTMLTranslator().css_to_xpath(", ".join(group)))


@pytest.mark.parametrize("rows", ["{}", "<tbody>{}</tbody>"])
@pytest.mark.parametrize(
    ("css", "texts"),
    [
        ("#prices > tbody > tr", ["a1", "b2"]),
        ("#prices tbody td", ["a", "1", "b", "2"]),
        ("body tbody > tr > td:first-child", ["a", "b", "other"]),
        ("#prices > tbody:nth-child(2) > tr:nth-child(2) > td:nth-child(2)", ["2"]),
        ("#prices > tr > td", ["a", "1", "b", "2"]),
        ("#other > tbody", ["other"]),
        ("#prices > tbody.sale > tr", []),
        ("#prices > tbody > td", []),
        ("body > tbody > tr", []),
    ],
)
def test_a_table_is_matched_alike_with_and_without_its_tbody(rows, css, texts):
    prices = rows.format("<tr><td>a</td><td>1</td></tr><tr><td>b</td><td>2</td></tr>")
    root = etree.HTML(
        f"<table id=prices><thead><tr><td>head</td></tr></thead>{prices}</table>"
        f"<table id=other>{rows.format('<tr><td>other</td></tr>')}</table>"
    )
    assert ["".join(each.itertext()) for each in evaluate(root, css_xpath([css]))] == texts
