"""The manual's drawings are the tables in the code."""

from pathlib import Path

import pytest

from crawld.model import lifecycles

_DESIGN = Path(__file__).parents[2] / "docs/design.md"


def drawing(table):
    states = {target for _, target in table.values()} | {state for sources, _ in table.values() for state in sources}
    steps = {}
    for step, (sources, target) in table.items():
        left_out = states - set(sources)
        if len(sources) > 3 and len(left_out) <= 1:
            sources = ["_but_".join(["any", *left_out])]
        for source in sources:
            steps.setdefault((source, target), []).append(step)
    arrows = [f"    {source} --> {target}: {', '.join(names)}" for (source, target), names in steps.items()]
    return "\n".join(["```mermaid", "stateDiagram-v2", *arrows, "```"])


@pytest.mark.parametrize("name", ["URL", "RUN", "ORIGIN"])
def test_the_manual_draws_the_table(name):
    expected = drawing(getattr(lifecycles, name))
    assert expected in _DESIGN.read_text(), f"put this into the manual:\n{expected}"


def test_a_step_that_is_not_in_the_table_is_refused():
    with pytest.raises(ValueError, match="confirm cannot be taken from skipped"):
        lifecycles.after(lifecycles.URL, "skipped", lifecycles.UrlStep.CONFIRM)
