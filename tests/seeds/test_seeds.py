import csv
import datetime
import gzip
import io
import itertools
import re
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawld.exceptions import UsageError
from crawld.model.records import SeedOptions
from crawld.seeds.seed_file import SeedFile

ONE, TWO = "http://a.test/1", "http://a.test/2"


@pytest.fixture
def seed_file(tmp_path):
    def make(data, column=None, name="seeds", **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return SeedFile(tmp_path / name, SeedOptions(column, **options))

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
        f"{ONE},{TWO}",
        f"{ONE}, {TWO};",
        f"{ONE} {TWO}",
        f'["{ONE}", "{TWO}"]',
        f'\ufeff{{"count": 2, "data": {{"items": [{{"id": 1, "page": {{"url": "{ONE}"}}}},\n"{TWO}"]}}}}',
        f'{{"job":"a","url":"{ONE}","links":["http://b.test/"]}}\n{{"url":"{TWO}"}}\n'.encode("utf-16"),
        "# a comment, with a comma\n" * 250 + f"url,kind\n{ONE},shop\n{TWO},blog\n",
        f"{ONE} (old site)\n{TWO} (new)",
        f'# mine\r{{"url": "{ONE}"}},\r{{"url": "{TWO}"}}\r',
    ],
    ids=range(23),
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


def test_legacy_bytes_far_into_an_ascii_file(seed_file):
    data = f"{ONE}\n".encode() * 20_000 + "http://a.test/中文".encode("gbk")
    assert list(seed_file(data).rows())[-1].url == "http://a.test/%E4%B8%AD%E6%96%87"


def test_a_column_by_name_or_number(seed_file):
    data = f"from,to\n{ONE},{TWO}\n"
    assert [next(seed_file(data, column).rows()).url for column in (None, "TO", "2")] == [ONE, TWO, TWO]
    with pytest.raises(UsageError, match="did you mean 'from'"):
        seed_file(data, "form")


def urls_of(file):
    return [row.url for row in file.rows() if row.url]


@pytest.mark.parametrize("path", ["/index.php/topic,11.0", "/map/@48.1,11.5,12z", "/p,1"])
def test_a_comma_in_every_line_gets_a_question(seed_file, path):
    data = f"# mine\nhttp://a.test{path}\nhttp://b.test{path}\n"
    with pytest.raises(UsageError, match=r"line 2: .* seed_format"):
        seed_file(data)
    assert urls_of(seed_file(data, format="list")) == data.split()[2:]
    assert urls_of(seed_file(data, format="table")) == [url.partition(",")[0] for url in data.split()[2:]]


@pytest.mark.parametrize(
    ("data", "setting"),
    [
        (f"{ONE},shop\n{TWO},blog", "seed_format"),
        (f"from,to\n{ONE},{TWO}", "seed_column"),
        ("http://a.test/新闻中心".encode("gbk"), "seed_encoding"),
        (f"url,to\n{ONE},{TWO}", None),
        (f"名称,网址\n第一个网站,{ONE}".encode("gbk"), None),
    ],
)
def test_a_guess_that_bears_on_a_url_names_its_line_and_its_setting(seed_file, data, setting):
    file = seed_file(data)
    assert urls_of(file)
    assert (setting in file.remark and "line " in file.remark) if setting else file.remark is None


def test_a_charset_can_be_named(seed_file):
    file = seed_file("http://a.test/中".encode("big5"), encoding="big5")
    assert (urls_of(file), file.remark) == (["http://a.test/%E4%B8%AD"], None)


@pytest.mark.parametrize("empty", [8, 300])
def test_names_of_files_are_no_urls(seed_file, empty):
    data = "file,page\n" + "".join(f"report{number}.pdf,\n" for number in range(empty)) + f"last.zip,{ONE}\n"
    assert urls_of(seed_file(data)) == [ONE]


def test_text_after_a_url_is_never_taken_for_part_of_it(seed_file):
    plain = "".join(f"http://b.test/{number}\n" for number in range(9))
    data = f"{ONE},{TWO}\n{ONE} (old site)\nhttp://a.test/x.html the news\nhttp://a.test/my (last) file.pdf\n{plain}"
    rows = list(seed_file(data).rows())[:5]
    assert [row.url for row in rows] == [ONE, TWO, None, "http://a.test/x.html", "http://a.test/my%20(last)%20file.pdf"]
    assert [row.line for row in rows] == [1, 2, 3, 4, 5]
    assert rows[2].place == "line 2" and rows[2].problem.startswith("more text")


def test_damaged_json_is_named_as_such(seed_file):
    with pytest.raises(UsageError, match="not valid JSON after entry 1"):
        seed_file(f'["{ONE}", "{TWO}')
    rows = seed_file(f'{{"url": "{ONE}"}}\n{{"url": "{TWO}').rows()
    assert [(row.line, row.url, row.problem) for row in rows] == [(1, ONE, None), (2, None, "not valid JSON")]


@pytest.mark.parametrize("line", [f"{{'url': '{TWO}'}}", f'{{"url": "{TWO}",}}', f'["{TWO}"', f'"{TWO}', "{url: 1}"])
def test_a_damaged_line_of_json_is_not_blamed_on_its_url(seed_file, line):
    rows = seed_file(f'{{"url": "{ONE}"}}\n{line}\n{{"url": "ftp://a.test/"}}\n').rows()
    assert [row.problem for row in rows] == [None, "not valid JSON", "not an http or https URL"]


def test_a_workbook(seed_file):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    shops, blogs = book.create_sheet("Shops"), book.create_sheet("Blogs")
    for row in (["My shops"], [], ["id", "网址", "since"], [1, ONE, datetime.date(2020, 1, 2)], [2, "closed"]):
        shops.append(row)
    blogs.append([TWO])
    book.save(saved)
    file = seed_file(saved.getvalue())
    assert [(row.line, row.url, row.cells) for row in file.rows()] == [
        (4, ONE, ["1", ONE, "2020-01-02"]),
        (5, None, ["2", "closed"]),
    ]
    assert file.layout.header == ["id", "网址", "since"] and "Blogs" in file.remark
    assert urls_of(seed_file(saved.getvalue(), "Blogs!")) == [TWO]


def workbook_of(*rows, **links):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell, target in links.items():
        book.active[cell].hyperlink = target
    book.save(saved)
    return saved.getvalue()


def test_a_cell_that_shows_no_url_counts_by_its_hyperlink(seed_file):
    rows = [["编号", "公司"], [1, "甲公司"], [2, "乙公司"], [3, "丙公司"], [4, "写信"]]
    file = seed_file(workbook_of(*rows, B2=ONE, B3=TWO, B5="mailto:a@a.test"))
    assert [(row.url, row.cells) for row in file.rows()] == [
        (url, [str(number), name]) for url, (number, name) in zip([ONE, TWO, None, None], rows[1:], strict=True)
    ]
    assert file.layout.header == rows[0]


def test_the_urls_that_a_sheet_shows_go_before_its_hyperlinks(seed_file):
    other = "http://b.test/"
    saved = workbook_of(["name", "site"], ["Saws", ONE], ["Axes", "visit"], A2=other, A3=other, B2=other, B3=TWO)
    assert urls_of(seed_file(saved)) == [ONE, TWO]


def test_a_hyperlink_formula_counts_by_its_address(seed_file):
    plain = zipfile.ZipFile(io.BytesIO(workbook_of(["id", "site"], [1, f'=HYPERLINK("{ONE}","访问")'])))
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as calculated:  # as Excel saves it, with the formula's value
        for name in plain.namelist():
            with_value = re.sub("<v ?/>|<v></v>", "<v>访问</v>", plain.read(name).decode())
            calculated.writestr(name, with_value.replace('<c r="B2"', '<c r="B2" t="str"'))
    assert [(row.url, row.cells) for row in seed_file(saved.getvalue()).rows()] == [(ONE, ["1", "访问"])]


@pytest.mark.parametrize("between", ["\n", "\r\n", "；", "、", ", ", ";", " "])
def test_a_cell_with_two_urls_is_named_and_not_taken_for_one(seed_file, between):
    searching = f"{ONE}?from=1,{TWO}"
    rows = list(seed_file(workbook_of(["id", "url"], [1, searching], [2, ONE + between + TWO])).rows())
    assert [row.url for row in rows] == [searching, None] and "several URLs" in rows[1].problem


def test_a_workbook_that_cannot_be_read_is_named_as_such(seed_file):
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


def test_a_first_url_with_a_note_is_no_title(seed_file):
    rows = seed_file("example.com (main site)\nexample.org\nexample.net\nexample.edu\n").rows()
    assert [row.url for row in rows] == [f"http://example.{ending}/" for ending in ("com", "org", "net", "edu")]


def test_rows_that_start_with_a_hash_sign(seed_file):
    assert [row.url for row in seed_file(f"id,url\n#N/A,{ONE}\n# 7,{ONE}\n2,{TWO}\n").rows()] == [ONE, TWO]
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (["# A comment"], ["ticket", "url"], ["#1042", ONE], ["#N/A", TWO]):
        book.active.append(row)
    book.save(saved)
    assert [row.url for row in seed_file(saved.getvalue()).rows()] == [ONE, TWO]


def test_an_id_in_a_workbook_keeps_its_leading_zeros(seed_file):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "url", "price"], [123, ONE, 5], [None, TWO, 7]):
        book.active.append(row)
    book.active["A2"].number_format, book.active["C2"].number_format = "00000", "0.00"
    book.save(saved)
    assert [row.cells for row in seed_file(saved.getvalue()).rows()] == [["00123", ONE, "5"], ["", TWO, "7"]]


@pytest.mark.parametrize("typo", ["http//a.test/", "htp:/a.test/x", "https；//a.test", "www,a,test/"])
def test_a_mistyped_first_line_is_named_like_any_other(seed_file, typo):
    first, later = (list(seed_file(text).rows()) for text in (f"{typo}\n{ONE}\n", f"{ONE}\n{typo}\n"))
    assert [(row.url, row.problem) for row in first] == [(row.url, row.problem) for row in reversed(later)]


def test_a_list_of_nothing_but_typos_names_its_first_line(seed_file):
    with pytest.raises(UsageError, match="line 1: not an http or https URL"):
        seed_file("http//a.test/1\nhttp//a.test/2\n").require_urls()


@pytest.mark.parametrize("separator", ",;\t")
def test_a_first_cell_may_start_with_a_hash_sign(seed_file, separator):
    lines = ["#Exported by a tool, see http://b.test/", "name|url", f"#1 Tools|{ONE}", f"#{ONE}|{ONE}", f"Saws|{TWO}"]
    rows = seed_file("\r\n".join(lines).replace("|", separator)).rows()
    assert [row.cells for row in rows] == [["#1 Tools", ONE], ["Saws", TWO]]


@pytest.mark.parametrize("count", [3, 60_000])
@pytest.mark.parametrize(
    ("codec", "names"),
    [
        ("cp1252", ("Muñoz SA", "García e Hijos", "Peña")),
        ("cp1252", ("Müller", "1,50 €")),
        ("cp1252", ("João", "São Paulo")),
        ("cp1250", ("Łódź", "Gdańsk", "Książka")),
        ("cp1251", ("Яндекс", "Google")),
        ("gbk", ("第一个网站",)),
        ("gbk", ("张三", "李四")),
        ("big5", ("臺灣大學", "聯合報新聞網")),
        ("cp932", ("東京大学", "ソニー株式会社")),
        ("cp949", ("서울대학교", "한겨레신문")),
    ],
)
def test_a_spreadsheet_in_a_legacy_charset_keeps_its_own_cells(seed_file, codec, names, count):
    cells = [[names[number % len(names)], f"{ONE}{number}"] for number in range(count)]
    file = seed_file("".join(f"{name};{url}\r\n" for name, url in [["name", "url"], *cells]).encode(codec))
    assert [row.cells for row in itertools.islice(file.rows(), 3)] == cells[:3]
    if codec.startswith("cp125"):
        assert f"line 2 is read as {names[0]!r}" in file.remark and "seed_encoding" in file.remark
    else:
        assert file.remark is None
