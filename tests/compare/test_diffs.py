import difflib

from crawld.compare import word_diff


def test_it_is_spelled_as_a_unified_diff():
    before = [f"line {n} 中" for n in range(30)]
    after = ["@@ first", *before[:10], "-- new\0", *before[11:29]]
    assert word_diff.unified(before, after) == list(difflib.unified_diff(before, after, n=2, lineterm=""))[2:]
    assert word_diff.unified(before, before) == [] and word_diff.unified([], ["a"]) == ["@@ -0,0 +1 @@", "+a"]


def test_each_changed_row_of_a_table_is_told():
    before, after = (
        [cell for n in range(10_000) for cell in (f"Item {n}", f"{n}.{cents}", "in stock")] for cents in (1, 2)
    )
    changed = [line for line in word_diff.unified(before, after) if line[0] == "+"]
    assert changed == [f"+{n}.2" for n in range(10_000)]
