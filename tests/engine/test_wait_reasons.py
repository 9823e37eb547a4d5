import re
from pathlib import Path

_ROOT = Path(__file__).parents[2]


def test_the_manual_names_every_reason_to_wait_and_no_other():
    source = "".join(path.read_text() for path in (_ROOT / "daemon").rglob("*.py"))
    [row] = re.findall(r"(?m)^\| `waiting` \|.*always has one: (.*)", (_ROOT / "docs/commands.md").read_text())
    assert set(re.findall(r"`(.+?)`", row)) == set(re.findall(r'\bWait\(\s*"(\w+)"', source))
