"""Flips one byte of a store at a time, and holds every command and the rescue to their promises."""

import contextlib
import io
import json
import random
import shutil
import sys
from collections import Counter

from crawld.cli import main
from crawld.store.rescue import repair
from tests.support.nights import article, fill
from tests.support.running import Crawld


def command(state, *words):
    """In this process, which is many times quicker. Returns its status and what it printed."""
    out, err = (io.TextIOWrapper(io.BytesIO()) for _ in range(2))
    before, sys.argv = sys.argv, ["crawld", *words, f"--state={state}"]
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            main.main()
    except SystemExit as end:
        status = end.code
    finally:
        sys.argv = before
    printed, said = (stream.detach().getvalue().decode(errors="replace") for stream in (out, err))
    assert "internal error" not in said and "Traceback" not in said, (words, said)
    return status, printed, said


def _flip(path, seed):
    """Every other seed hits a byte that is in use, since most of a small store is empty."""
    data, dice = bytearray(path.read_bytes()), random.Random(seed)
    at = dice.choice([at for at, byte in enumerate(data) if byte or seed % 2])
    data[at] ^= dice.randrange(1, 256) if seed % 4 < 2 else 1 << dice.randrange(8)
    path.write_bytes(data)
    return at


def _read_all(state, good, url):
    """Whether any command noticed."""
    status, printed, said = command(state, "export", "--fields=url,html")
    rows = [json.loads(line) for line in printed.splitlines()]
    assert all(row["html"] in (good.get(row["url"], ...), None) for row in rows), "a wrong body came out"
    assert status or {row["url"]: row["html"] for row in rows} == good, "pages were left out in silence"
    results = [(status, printed, said)]
    for words in (
        ["status"],
        ["runs"],
        ["changes"],
        ["errors"],
        ["hosts"],
        ["why", url],
        ["links", "graph"],
        ["verify"],
    ):
        results.append(command(state, *words))
    results.append(command(state, "diff", url))
    results.append(command(state, "show", url))
    assert results[-1][0] or results[-1][1] == good[url], "a wrong body came out"
    for status, _, said in results:
        assert not (status and "the store " in said and "is damaged" in said) or "crawld rescue" in said
    return any(status for status, _, _ in results)


def campaign(folder, site, seeds):
    original, counts = Crawld(folder / "original"), Counter()
    fill(site, 60, Set_Cookie="a=1")
    original.crawl(site.url())
    site.routes["/7"] = article("Changed", " ".join(str(n * n) for n in range(4000)), ["/29", "/30", "/31", "/32"])
    original.recrawl()
    good = {row["url"]: row["html"] for row in original.rows("url", "html")}
    for seed in seeds:
        damaged, rescued = Crawld(folder / "damaged"), Crawld(folder / "rescued")
        for each in (damaged, rescued):
            shutil.rmtree(each.folder, ignore_errors=True)
        shutil.copytree(original.state, damaged.state)
        at = _flip(damaged.state / "crawld.db", seed)
        try:
            counts["noticed"] += _read_all(damaged.state, good, site.url("/7"))
            _, losses = repair.rescue(damaged.place, rescued.state)
            assert rescued.problems() == []
            assert all(good[row["url"]] == row["html"] for row in rescued.rows("url", "html"))
            rescued.crawl(recrawl=True)
            assert {row["url"]: row["html"] for row in rescued.rows("url", "html")} == good
        except BaseException as error:
            error.add_note(f"seed {seed}, byte {at}")
            raise
        counts.update(flips=1, pages_lost_until_the_recrawl=losses.page_count)
    return counts
