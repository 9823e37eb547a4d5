import difflib

from crawld.compare import word_diff


def unified(before, after):
    return list(map(str, word_diff.marked(before, after)))


def test_it_is_spelled_as_a_unified_diff():
    before = [f"line {n} 中" for n in range(30)]
    after = ["@@ first", *before[:10], "-- new\0", *before[11:29]]
    assert unified(before, after) == list(difflib.unified_diff(before, after, n=2, lineterm=""))[2:]
    assert unified(before, before) == [] and unified([], ["a"]) == ["@@ -0,0 +1 @@", "+a"]


def test_each_changed_row_of_a_table_is_told():
    before, after = (
        [cell for n in range(10_000) for cell in (f"Item {n}", f"{n}.{cents}", "in stock")] for cents in (1, 2)
    )
    changed = [line for line in unified(before, after) if line[0] == "+"]
    assert changed == [f"+{n}.2" for n in range(10_000)]


def test_a_huge_diff_is_whole_and_marks_the_words_of_its_start():
    before, after = ([line for n in range(9000) for line in (f"id {n}", f"price {n} {unit}")] for unit in "€$")
    lines = list(word_diff.marked(before, after))
    assert [line.text for line in lines if line.sign == "+"] == after[1::2]
    assert lines[3].marks and not lines[-1].marks and lines[-1].key
