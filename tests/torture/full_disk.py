"""A disk that runs low, that fills without warning, and an output folder that cannot be written."""

import contextlib
import math
import random
import time

from tests.support.running import Crawld, kill, wait_for
from tests.support.service import Service
from tests.support.sites import Site, page, robots
from tests.torture.disks import Small

MB = 1_000_000


def full_disk(folder, dice, fills):
    with contextlib.ExitStack() as stack:
        disk, out = (stack.enter_context(contextlib.closing(Small(folder / name, 96))) for name in ("disk", "out"))
        crawld, site = stack.enter_context(contextlib.closing(Crawld(folder))), Site()
        stack.callback(site.stop)
        crawld.state = folder / "disk/state"
        service, last = Service(crawld), [math.inf]

        def reply(request):
            """Each page leads to a new one, until the site is told to end."""
            number = int(request.target[1:] or 0)
            onward = [f"/{number + 1}"] * (number < last[0])
            return page(*onward, text=random.Random(number).randbytes(2000).hex())

        def configure(least):
            job = {"seeds": [site.url()], "trap_budget": "none", "output": "out/files", "warc": "out/warc"}
            service.configure(f'state = "disk/state"\nmin_free_space = "{least}"', web=job | {"delay": 0.02})

        def goes_on():
            before = service.job("web")["ok"]
            wait_for(lambda: service.job("web")["ok"] > before + 3)

        def waits_for_room():
            return wait_for(lambda: (wait := service.job("web")["waiting"]) and wait["reason"] == "disk" and wait)

        site.routes["/robots.txt"], site.otherwise = robots(""), reply
        configure("20MB")
        service.start()
        goes_on()
        disk.fill(leave=10 * MB)
        assert "under 20" in waits_for_room()["detail"] and "disk_low" in crawld.log
        wait_for(lambda: not service.status()["in_flight"])
        asked = len(site.log)
        assert "free in" in crawld.run("status").stdout and len(site.log) == asked
        disk.make_room()
        goes_on()

        configure("none")
        crawld.run("reload")
        for number in range(fills):
            time.sleep(dice.uniform(0, 0.3))
            if number % 2:
                out.fill()
                errors = wait_for(lambda: len(found := service.job("web")["output_errors"]) == 2 and found)
                assert all("cannot write to" in error for error in errors.values())
                goes_on()
                out.make_room()
                wait_for(lambda: not service.job("web")["output_errors"])
                continue
            disk.fill()
            waits_for_room()
            assert "write_failed" in crawld.log
            if is_restarted := number % 4 == 2:
                kill(service.process)
                restarted = crawld.start("serve")
                time.sleep(dice.uniform(0.5, 1.5))
                kill(restarted)
            disk.make_room()
            if is_restarted:
                service.start()
            goes_on()

        last[0] = len(set(site.targets)) + 5
        service.wait_idle("web")
        crawld.run("stop")
        crawld.run("crawl")  # which ends when the outputs have caught up
        expected = {site.url(), *(site.url(f"/{number}") for number in range(1, last[0] + 1))}
        assert crawld.pages() == expected and crawld.problems() == [] and "Traceback" not in crawld.log
        assert sorted(change["url"] for change in crawld.get("changes", since=0)) == sorted(expected)
        assert crawld.mirrored("out/files") == {row["url"]: row["html"] for row in crawld.rows("url", "html")}
        assert sorted(crawld.archived("out/warc")) == sorted(expected)
        return {"fills": fills, "pages": len(expected), "requests repeated": len(site.targets) - len(expected)}
