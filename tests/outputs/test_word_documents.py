import io

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from crawld.extract import documents

COMPATIBILITY = 'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'


def read(*blocks, footer=None):
    document = docx.Document()
    document.element.body[:0] = parse_xml(f"<w:body {nsdecls('w')} {COMPATIBILITY}>{''.join(blocks)}</w:body>")[:]
    if footer:
        document.sections[0].footer.paragraphs[0].text = footer
    document.save(saved := io.BytesIO())
    found = documents.read("docx", saved.getvalue())
    assert found.problem is None
    return found.text.split("\n")


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(text):
    return f"<w:p>{run(text)}</w:p>"


def cell(text, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(text)}</w:tc>"


def control(inner):
    return f"<w:sdt><w:sdtContent>{inner}</w:sdtContent></w:sdt>"


def test_all_that_word_shows_is_read_once():
    box = f"<w:txbxContent>{paragraph('In a box')}</w:txbxContent>"
    assert read(
        f"<w:p>{run('Costs ')}<w:del><w:r><w:delText>5</w:delText></w:r></w:del><w:ins>{run('7')}</w:ins></w:p>",
        control(paragraph("In a control")),
        f'<w:p>{run("Due ")}<w:fldSimple w:instr="DATE">{run("today")}</w:fldSimple></w:p>',
        f"<w:p><w:moveFrom>{run('Moved')}</w:moveFrom></w:p><w:p><w:moveTo>{run('Moved')}</w:moveTo></w:p>",
        f"<w:p><mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>",
        "</mc:AlternateContent></w:p>",
        f"<w:tbl>{control('<w:tr>' + cell('a') + control(cell('b')) + '</w:tr>')}</w:tbl>",
        footer="第 3 版",
    ) == ["Costs 7", "In a control", "Due today", "Moved", "In a box", "a\tb", "第 3 版"]


def test_values_keep_their_columns_beside_cells_that_are_merged_over_many_rows():
    first = cell("All", '<w:gridSpan w:val="2"/><w:vMerge w:val="restart"/>')
    later = cell("", '<w:gridSpan w:val="2"/><w:vMerge/>')
    rows = (f"<w:tr>{later if number else first}{cell(number)}</w:tr>" for number in range(1500))
    assert read("<w:tbl>", *rows, "</w:tbl>") == [f"All\tAll\t{number}" for number in range(1500)]
