import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawld.content.seeds import SeedFile
from crawld.errors import UsageError

ONE, TWO = "http://a.test/1", "http://a.test/2"


@pytest.fixture
def seed_file(tmp_path):
    def make(data, column=None):
        (tmp_path / "seeds").write_bytes(data.encode() if isinstance(data, str) else data)
        return SeedFile(tmp_path / "seeds", column)

    return make


@pytest.mark.parametrize(
    "data",
    [
        f"\ufeff{ONE}\r\n\r\n# note\r\na.test/2 ",
        f"{ONE}\r{TWO}\r",
        f"{ONE}\r\n{TWO}\r\n".encode("utf-16"),
        f"{ONE}\n{TWO}\n".encode("utf-16-be"),
        gzip.compress(f"{ONE}\n{TWO}".encode()),
        f'My list, March\n\nURL\n"{ONE}"\n<{TWO}>  # second\n',
        f"名称,网址\n第一个网站,{ONE}\n第二个网站,{TWO}\n".encode("gbk"),
        f'Export of links\n\nid;name;link\n1;"a;b";{ONE}\n;;\n2;"two\nlines";{TWO}\n',
        f"sep=|\nsite|url\nb.test|{ONE}\nc.test|{TWO}",
        f"1\t{ONE}\t1,5\n2\t{TWO}\t2,5",
        f"{ONE},first\n{TWO},second",
        f"{ONE} first one\n{TWO} second one",
        f'id,url,note\n1,{ONE},"open quote\n2,{TWO},"fine"\n',
        f"url,referrer\n{ONE},http://b.test/\n{TWO},http://b.test/",
    ],
    ids=range(14),
)
def test_files_as_people_save_them(seed_file, data):
    assert [row.url for row in seed_file(data).rows()] == [ONE, TWO]


@pytest.mark.parametrize("path", ["/?ll=1,2", "/a;jsessionid=1", "/list-1,2.html", "/@1,2/x", "/a|b.html"])
def test_a_lists_urls_keep_their_separators(seed_file, path):
    assert [row.url for row in seed_file(f"http://a.test{path}\n" * 2).rows()] == [f"http://a.test{path}"] * 2


def test_bad_lines_have_their_numbers_and_the_rest_go_on(seed_file):
    file = seed_file(f"ftp://a.test/\n{ONE}\n\nnonsense\nhttp://u:hunter2@a.test/\n{TWO}")
    rows = list(file.rows())
    assert [(row.line, row.url) for row in rows] == [(1, None), (2, ONE), (4, None), (5, None), (6, TWO)]
    assert "hunter2" not in repr(rows)
    assert list(file.rows(after=4)) == rows[3:]


def test_legacy_bytes_far_into_an_ascii_file(seed_file):
    data = f"{ONE}\n".encode() * 20_000 + "http://a.test/中文".encode("gbk")
    assert next(seed_file(data).rows(after=20_000)).url == "http://a.test/%E4%B8%AD%E6%96%87"


def test_a_column_by_name_or_number(seed_file):
    data = f"from,to\n{ONE},{TWO}\n"
    assert [next(seed_file(data, column).rows()).url for column in (None, "TO", "2")] == [ONE, TWO, TWO]
    with pytest.raises(UsageError, match="did you mean 'from'"):
        seed_file(data, "form")


def test_a_spreadsheet_is_named_as_such(seed_file):
    with pytest.raises(UsageError, match="save it as CSV"):
        seed_file(b"PK\x03\x04rest")


@given(
    notes=st.lists(st.text('ab,;"\n中 ', max_size=6).map(lambda note: f"n{note}n"), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
    codec=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    column=st.integers(0, 2),
)
def test_any_written_table_is_read_back(seed_file, notes, separator, codec, column):
    table = [["id", "note"], *([str(number), note] for number, note in enumerate(notes))]
    for number, cells in enumerate(table):
        cells.insert(column, f"http://a.test/{number}" if number else "url")
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(table)
    file = seed_file(text.getvalue().encode(codec))
    assert [file.layout.header, *(row.cells for row in file.rows())] == table
    assert [row.url for row in file.rows()] == [cells[column] for cells in table[1:]]
