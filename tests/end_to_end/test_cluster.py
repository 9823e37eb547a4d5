"""Several real daemons on one real PostgreSQL server."""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from crawld.engine.commands import Commit
from crawld.engine.events import CookiesSaved
from crawld.model.records import Cookie
from crawld.store.errors import AwayError
from tests.support import postgres as postgresql
from tests.support.cluster import LEASE, Cluster, sender
from tests.support.proxies import HttpProxy
from tests.support.running import wait_for
from tests.support.sites import endless, in_turn, most_at_once, page, redirect, response, robots, slowly

pytestmark = [pytest.mark.sqlite_only, pytest.mark.slow]  # the `crawld` fixture, where it is used, is the single node


@pytest.fixture
def cluster(postgres, tmp_path):
    """Its lease is long, or a stall of a busy machine would pass for a lost node."""
    nodes = Cluster(tmp_path, postgres.new_database(), lease=60)
    yield nodes
    nodes.close()


@pytest.fixture
def fragile(need, tmp_path):
    """A cluster, and a server of its own to stop."""
    need(str(postgresql.programs()), "postgresql")
    server = postgresql.Server()
    nodes = Cluster(tmp_path, server.new_database())
    yield nodes, server
    nodes.close()
    server.close()


def senders(sites, since=0.0):
    return {sender(request) for site in sites for request in site.requests() if request.start > since}


def test_a_kill_a_freeze_and_a_restart_of_the_database_change_no_result(fragile, crawld, new_site):
    cluster, server = fragile
    sites, delay = [new_site() for _ in range(9)], 0.15
    for site in sites:
        site.tree(60)
        site.routes |= {"/7": redirect("/moved"), "/moved": site.routes["/7"], "/59": response(status=404)}
        site.routes["/"] = page("/1", "/2", "/3", "/4", "/chain/0", *(other.url("/5") for other in sites))
        site.routes |= {f"/chain/{n}": page(f"/chain/{n + 1}", f"/leaf/{n}") for n in range(40)}
        site.routes |= {f"/leaf/{n}": page(text=n) for n in range(40)} | {"/chain/40": page()}
    crawld.crawl(*(site.url() for site in sites), trap_budget="none")
    for site in sites:  # slower than the delay, so that the cap matters too
        site.routes = {path: slowly(0.4, reply) for path, reply in site.routes.items()}
        site.log.clear()
    job = {"seeds": [site.url() for site in sites], "delay": delay, "trap_budget": "none", "warc": "warc"}
    killed, frozen, steady = cluster.start("abc", web=job | {"output_node": "c"})
    feed = cluster.outside.start("changes", "--since=0", "--follow", "--json", stdout=subprocess.PIPE)
    wait_for(lambda: senders(sites) == {"a", "b", "c"} and min(cluster.hosts().values()) > 0)

    killed.kill()
    frozen.process.send_signal(signal.SIGSTOP)
    froze_at = time.monotonic()
    wait_for(lambda: cluster.hosts() == {"c": 9})
    thawed_at = time.monotonic()
    frozen.process.send_signal(signal.SIGCONT)
    wait_for(lambda: "store_back" in frozen.crawld.log)
    rejoined_at = time.monotonic()
    wait_for(lambda: "b" in senders(sites, rejoined_at))
    assert cluster.status()["jobs"]["web"]["unfinished"]
    server.stop()
    wait_for(lambda: "store_away" in steady.crawld.log)
    server.start()
    cluster.wait_idle("web")

    fields = ("url", "outcome", "reason", "depth", "title")
    together, alone = (runner.rows(*fields, everything=True) for runner in (cluster.outside, crawld))
    assert sorted(map(str, together)) == sorted(map(str, alone)) and cluster.outside.problems() == []
    changes = cluster.outside.get("changes", since=0)
    assert sorted(change["url"] for change in changes) == sorted(crawld.pages())
    assert [json.loads(feed.stdout.readline()) for _ in changes] == changes
    [run], [single] = cluster.outside.get("runs"), crawld.get("runs")
    assert all(run[key] == single[key] for key in ("ok", "new", "redirect", "failed", "requests"))
    last = cluster.outside.json("export", "-o", "all.jsonl")[0]["seq"]
    wait_for(lambda: server.sql("SELECT seq FROM cursors", cluster.url) == [(last,)])
    assert sorted(steady.crawld.archived("warc")) == sorted([*crawld.pages(), *(site.url("/7") for site in sites)])
    assert not (frozen.crawld.folder / "warc").exists() and "lease has lapsed" in frozen.crawld.log

    late = [r for site in sites for r in site.log if sender(r) == "b" and froze_at < r.start < thawed_at + 0.5]
    for site in sites:
        log = sorted((r for r in site.log if r not in late), key=lambda request: request.start)
        handovers = [b.start - a.start for a, b in itertools.pairwise(log) if sender(a) != sender(b)]
        assert min(handovers, default=delay) >= delay
        # The server notes a request late at times, which shortens the gap after it.
        gaps = sorted(b.start - a.start for a, b in itertools.pairwise(log))
        assert all(b.start - a.start >= 4 * delay for a, b in zip(log, log[5:], strict=False))
        assert gaps[len(gaps) // 10] >= 0.75 * delay
        print(f"{site.address}: least gap {gaps[0]:.3f} s, at a handover {min(handovers, default=delay):.3f} s")
        assert most_at_once(log) == 2
    assert len(late) <= 2 * len(sites)


def test_hosts_spread_when_a_node_joins_and_pass_on_when_it_stops(cluster, new_site):
    sites = [new_site() for _ in range(6)]
    for site in sites:
        endless(site)
    job = {"seeds": [site.url() for site in sites], "delay": 0.2, "trap_budget": "none"}
    [first] = cluster.start("a", web=job)
    wait_for(lambda: cluster.hosts() == {"a": 6})
    [second] = cluster.start("b", web=job)
    wait_for(lambda: cluster.hosts() == {"a": 3, "b": 3} and [sender(s.log[-1]) for s in sites].count("b") == 3)
    joined_at = time.monotonic()
    cluster.start("c", web=job)
    wait_for(lambda: cluster.hosts() == {"a": 2, "b": 2, "c": 2} and [sender(s.log[-1]) for s in sites].count("c") == 2)
    holders = [senders([site], joined_at) - {"c"} for site in sites]
    assert sorted(map(sorted, holders)) == [["a"]] * 3 + [["b"]] * 3, first.crawld.log + second.crawld.log
    shown = wait_for(lambda: "b (this one): 2 hosts" in (text := second.crawld.run("status").stdout) and text)
    assert "3 nodes on postgresql://127.0.0.1" in shown
    assert "No crawld is running here" in (shown := cluster.outside.run("status").stdout) and "web: running" in shown
    wait_for(lambda: Counter(host["node"] for host in cluster.outside.get("hosts")) == {"a": 2, "b": 2, "c": 2})

    first.crawld.run("stop")
    assert "a" not in cluster.hosts()
    wait_for(lambda: cluster.hosts() == {"b": 3, "c": 3})
    assert "node_lost" not in second.crawld.log
    for site in sites:
        assert len(set(site.targets)) == len(site.targets)
        assert all(b.start - a.start >= 0.15 for a, b in itertools.pairwise(site.log) if sender(a) != sender(b))


def test_a_node_keeps_its_hosts_while_it_reads_its_queues_again(postgres, cluster, new_site):
    """As it does after a join, a reload or an order.

    It has no host queue for a moment, and here it commits just then.
    """
    sites = [new_site() for _ in range(3)]
    for site in sites:
        endless(site)
    [node] = cluster.start("a", web={"seeds": [site.url() for site in sites], "delay": "1h"})
    wait_for(lambda: all(site.log and site.log[0].end for site in sites) and not node.status()["in_flight"])
    node.crawld.run("resume")  # commits what it has
    note_handovers = """CREATE TABLE handovers (name TEXT); GRANT ALL ON handovers TO crawld;
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO handovers VALUES (NEW.name); RETURN NEW; END';
        CREATE TRIGGER note AFTER UPDATE ON hosts FOR EACH ROW WHEN (OLD.node IS DISTINCT FROM NEW.node)
            EXECUTE FUNCTION note()"""
    postgres.sql(note_handovers, cluster.url)
    with cluster.outside.opened() as state, state.committer.transaction() as work:
        work.writer("web").reread_queues()
        order = node.crawld.start("resume")
        wait_for(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"))
    assert order.wait(60) == 0
    assert postgres.sql("SELECT name FROM handovers", cluster.url) == [] and cluster.hosts() == {"a": 3}

    node.crawld.run("pause")
    wait_for(lambda: cluster.hosts() == {"a": 0})
    node.crawld.run("resume")
    wait_for(lambda: cluster.hosts() == {"a": 3})
    node.crawld.run("pause", "--host", sites[0].address)
    wait_for(lambda: cluster.hosts() == {"a": 2})
    node.crawld.run("cancel", "web")
    wait_for(lambda: cluster.hosts() == {"a": 0})


def test_orders_on_any_node_reach_all(cluster, new_site):
    sites = [new_site() for _ in range(4)]
    for site in sites:
        endless(site)
    first, second = cluster.start("ab", web={"seeds": [s.url() for s in sites], "delay": 0.05, "trap_budget": "none"})
    wait_for(lambda: senders(sites) == {"a", "b"})

    first.crawld.run("pause")
    wait_for(lambda: "STATUS=Paused" in second.heard)
    wait_for(lambda: not first.status()["in_flight"] and not second.status()["in_flight"])
    paused_at = time.monotonic()
    cluster.outside.run("pause", "--host", sites[0].address)
    assert senders(sites, paused_at) == set()
    second.crawld.run("resume")
    wait_for(lambda: all(senders([site], paused_at) for site in sites[1:]) and senders(sites, paused_at) == {"a", "b"})
    assert senders(sites[:1], paused_at) == set()

    extra = new_site()
    expected = extra.tree(5)
    cluster.outside.run("add", extra.url(), "--job=extra", "--set=delay=0")
    cluster.wait_idle("extra")
    assert {row["url"] for row in cluster.outside.rows("url", job="extra")} == expected
    wait_for(lambda: all(node["jobs"] == ["extra", "web"] for node in cluster.status()["nodes"]))

    second.crawld.run("cancel", "web")
    assert cluster.wait_idle("web")["queued"] == 0
    second.crawld.run("purge", "extra", "--all", "--yes")
    wait_for(lambda: all(node["jobs"] == ["web"] for node in cluster.status()["nodes"]))
    assert [run["state"] for run in cluster.outside.get("runs")] == ["cancelled"] and cluster.outside.problems() == []


def test_a_scheduled_run_starts_once_and_ends_once(cluster, new_site):
    sites, hook = [new_site() for _ in range(3)], new_site()
    expected = set().union(*(site.tree(8) for site in sites))
    hook.otherwise = response()
    job = {"seeds": [site.url() for site in sites], "schedule": "every 2s", "webhook": hook.url(), "output": "files"}
    started = time.monotonic()
    nodes = cluster.start("abc", web=job)
    wait_for(lambda: len(hook.log) >= 5)
    cluster.outside.run("pause")
    elapsed, runs = time.monotonic() - started, cluster.outside.get("runs")
    assert [json.loads(request.body)["run"] for request in hook.log[:5]] == [1, 2, 3, 4, 5]
    assert len(runs) <= elapsed / 2 + 1 and [run["ok"] for run in runs[:5]] == [len(expected)] * 5
    events = Counter(
        (line["event"], line.get("run")) for node in nodes for line in map(json.loads, node.crawld.log.splitlines())
    )
    assert [events[event, run] for event in ("run_started", "run_finished") for run in range(1, 6)] == [1] * 10
    assert nodes[0].crawld.mirrored("files").keys() == expected
    assert [(node.crawld.folder / "files").exists() for node in nodes] == [True, False, False]
    nodes[0].crawld.run("stop")
    assert "its node a is not up" in cluster.status()["jobs"]["web"]["output_errors"]["output"]


def test_a_node_whose_settings_disagree_says_so_and_stands_aside(cluster, site):
    site.tree(3)
    job = {"seeds": [site.url()], "deadline": 60}
    [first] = cluster.start("a", web=job)
    [second] = cluster.start("b", web=job | {"deadline": "1m", "max_depth": 0})

    def disagreements():
        return [node["disagrees"] for node in cluster.status()["nodes"]]

    wait_for(lambda: disagreements() == [{}, {"web": ["max_depth"]}])
    assert "settings_disagree" in second.crawld.log
    assert "does not run web: its settings disagree on max_depth" in first.crawld.run("status").stdout
    assert "other settings: delay" in cluster.outside.run("crawl", "--job=web", "--delay=3", status=2).stderr
    assert cluster.wait_idle("web")["ok"] == 3 and senders([site]) == {"a"}

    second.crawld.run("reload")
    wait_for(lambda: disagreements() == [{"web": ["max_depth"]}, {}])
    cluster.configure("a", web=job | {"max_depth": 0}).crawld.run("reload")
    wait_for(lambda: disagreements() == [{}, {}] and cluster.outside.pages() == {site.url()})


def test_nodes_wait_for_their_database_and_say_why(fragile, site):
    cluster, server = fragile
    endless(site)
    [node] = cluster.start("a", web={"seeds": [site.url()], "delay": 0.05, "trap_budget": "none"})
    wait_for(lambda: len(site.log) > 5)
    server.stop()
    wait_for(lambda: any(line.startswith("STATUS=Waiting: cannot use the store") for line in node.heard))
    stopped_at = time.monotonic()
    assert "has stopped fetching" in node.crawld.run("status", status=1).stderr
    # A node gives the cause of its last try, and its first may have met the server on its way down.
    wait_for(lambda: any("Connection refused" in line for line in node.heard))
    assert "Connection refused" in node.crawld.run("add", site.url("/added"), status=1).stderr
    assert node.call("GET", "/healthz")[0] == 503 and senders([site], stopped_at) == set()
    server.start()
    wait_for(lambda: senders([site], stopped_at))
    assert node.call("GET", "/healthz")[0] == 200
    server.stop()
    wait_for(lambda: node.crawld.log.count("store_away") == 2)
    node.process.terminate()
    assert node.process.wait(30) == 0
    server.start()


@pytest.mark.parametrize(
    "freeze",
    ["stop()", 'with store.db._cursor.copy("COPY text_hashes FROM STDIN"): stop()'],
    ids=["between statements", "within a statement"],
)
def test_a_writer_that_freezes_in_a_transaction_writes_nothing_and_holds_no_one_up(cluster, freeze):
    cluster.outside.post("pause")
    script = f"""if True:
        import os, signal, sys
        from crawld.settings import config
        from crawld.store import opening
        from crawld.store.writer import Store
        stop = lambda: (print(flush=True), os.kill(os.getpid(), signal.SIGSTOP))
        place = config.load(None, dict(store=sys.argv[1], lease=1)).daemon
        with Store(opening.for_writing(place, print)) as store, store.write() as tx:
            tx.set_meta("paused", False)
            assert tx.meta("paused") is False
            {freeze}
    """
    with subprocess.Popen([sys.executable, "-c", script, cluster.url], stdout=subprocess.PIPE) as frozen:
        try:
            frozen.stdout.readline()
            assert cluster.outside.json("pause", "--set=lease=1")[0]["changed"] is False
            frozen.send_signal(signal.SIGCONT)
            assert frozen.wait(30) == 1 and cluster.status()["paused"]
        finally:
            frozen.kill()


def test_a_node_that_has_lost_its_lease_commits_nothing(postgres, cluster, site):
    def lapse(_):
        postgres.sql("UPDATE nodes SET expires = now()", cluster.url)
        return page(title="Too late")

    site.routes["/"] = in_turn(lapse, page(title="In time"))
    cluster.outside.crawl(site.url())
    assert [row["title"] for row in cluster.outside.rows("title")] == ["In time"]
    assert len(cluster.outside.get("changes", since=0)) == 1


def test_a_node_whose_engine_hangs_loses_its_hosts(cluster, site):
    endless(site)
    job = {"seeds": [site.url()], "delay": 0.05, "trap_budget": "none"}
    cluster.lease = LEASE
    hanging = cluster.configure("a", web=job)
    (hanging.crawld.folder / "sitecustomize.py").write_text("""if True:
        import os, time
        from crawld.engine.loop import Engine
        checkup = Engine._checkup
        def hang_if_told(engine):
            while os.path.exists("hang"):
                time.sleep(0.05)
            checkup(engine)
        Engine._checkup = hang_if_told
    """)
    hanging.start(PYTHONPATH=os.pathsep.join(filter(None, [".", os.environ.get("PYTHONPATH")])))
    wait_for(lambda: senders([site]) == {"a"})
    cluster.start("b", web=job)
    (hanging.crawld.folder / "hang").touch()
    wait_for(lambda: cluster.hosts() == {"b": 1} and "b" in senders([site]))
    (hanging.crawld.folder / "hang").unlink()
    wait_for(lambda: "engine stood still" in hanging.crawld.log and len(cluster.hosts()) == 2)


def test_a_cookie_that_another_writer_saves_reaches_the_nodes(cluster, new_site):
    sites = [new_site(), new_site()]
    for site in sites:
        endless(site)
    cluster.start("ab", web={"seeds": [site.url() for site in sites], "delay": 0.05, "trap_budget": "none"})
    wait_for(lambda: cluster.hosts() == {"a": 1, "b": 1} and senders(sites) == {"a", "b"})
    with cluster.outside.opened() as state, state.committer.transaction() as work:
        jars = {(1, site.address): [Cookie("late", "yes", site.address, "/", True, False, None)] for site in sites}
        work.tx.save_jars(jars)
        work.emit(CookiesSaved(list(jars)))
    wait_for(lambda: all("late=yes" in site.log[-1].headers["cookie"] for site in sites))


def test_a_writer_that_has_missed_news_says_so(postgres, cluster):
    with cluster.outside.opened() as state:
        cluster.outside.run("pause", "--state=other")
        postgres.sql("UPDATE news SET at = at - interval '1 hour'", cluster.url)
        cluster.start("a")
        wait_for(lambda: postgres.sql("SELECT 1 FROM news WHERE topics = '{trimmed}'", cluster.url))
        with pytest.raises(AwayError, match="stood still for too long"):
            state.committer.carry_out(Commit())


def test_a_name_belongs_to_one_node(cluster):
    [node] = cluster.start("a")
    refusal = cluster.outside.run("serve", "--state=other", "--set=node=a", "--set=lease=1", status=1)
    assert "another running node is named a" in refusal.stderr
    node.kill()
    node.start()
    assert list(cluster.hosts()) == ["a"]


def test_max_pages_counts_for_the_whole_cluster(cluster, new_site):
    sites = [new_site() for _ in range(6)]
    for site in sites:
        endless(site, 0.2)
    job = {"seeds": [site.url() for site in sites], "trap_budget": "none", "max_pages": 10**6}
    nodes = cluster.start("ab", web=job)
    wait_for(lambda: senders(sites) == {"a", "b"})
    nodes[0].crawld.run("pause")
    wait_for(lambda: not any(node.status()["in_flight"] for node in nodes))
    limit = cluster.status()["jobs"]["web"]["ok"] + 151
    for name in "ab":
        cluster.configure(name, web=job | {"max_pages": limit}).crawld.run("reload")
    nodes[1].crawld.run("resume")
    assert cluster.wait_idle("web")["ok"] == limit == len(cluster.outside.pages())


def test_a_robots_txt_on_another_nodes_host_is_asked_for_in_turn(cluster, new_site):
    busy, guest = new_site(), new_site()
    endless(busy, 0.05)
    busy.routes["/rules"] = robots("User-agent: *\nDisallow: /2")
    expected = guest.tree(4) - {guest.url("/2")}
    guest.routes["/robots.txt"] = redirect(busy.url("/rules"))
    cluster.start("a", busy={"seeds": [busy.url()], "per_host": 1, "trap_budget": "none"})
    wait_for(lambda: busy.targets)
    cluster.start("b", guest={"seeds": [guest.url()], "private_addresses": "always"})
    cluster.wait_idle("guest")
    assert {row["url"] for row in cluster.outside.rows("url", job="guest")} == expected
    wait_for(lambda: busy.targets[-1] != "/rules")
    assert busy.most_at_once() == 1


def test_foreground_crawls_share_a_list(cluster, tmp_path, new_site):
    sites = [new_site() for _ in range(6)]
    for site in sites:
        site.otherwise = page()
    urls = [site.url(f"/{number}") for site in sites for number in range(40)]
    (tmp_path / "list.txt").write_text("\n".join(urls))
    arguments = ["crawl", f"--seeds={tmp_path / 'list.txt'}", "--depth=0", "--delay=0.15"]
    processes = [cluster.outside.start(*arguments, f"--state={name}") for name in "ab"]
    assert [process.wait(90) for process in processes] == [0, 0], cluster.outside.log
    assert [row["url"] for row in cluster.outside.rows("url", per_input=True)] == urls
    assert sum(len(site.targets) for site in sites) == len(urls) and len(cluster.outside.get("runs")) == 1


def test_nodes_that_wait_for_each_others_hosts_get_through_an_outage(cluster, new_site):
    sites = [new_site(), new_site()]
    for site in sites:
        endless(site)
    proxy = HttpProxy(None)
    job = {"seeds": [site.url() for site in sites], "delay": 0.05, "trap_budget": "none", "proxy": proxy.origin}
    nodes = cluster.start("ab", web=job)
    wait_for(lambda: cluster.hosts() == {"a": 1, "b": 1} and senders(sites) == {"a", "b"})
    proxy.stop()
    wait_for(lambda: all("network_down" in node.crawld.log for node in nodes))
    back_at = time.monotonic()
    proxy.start()
    wait_for(lambda: all(senders([site], back_at) for site in sites))
    assert cluster.status()["jobs"]["web"]["failed"] == 0


@pytest.mark.parametrize("ailment", ["disk", "network"])
def test_an_ailing_node_leaves_the_work_to_the_others(cluster, new_site, ailment):
    sites, dead = [new_site(), new_site()], new_site()
    dead.stop()
    expected = set().union(*(site.tree(5) for site in sites))
    job = {"seeds": [site.url() for site in sites], "retry_wait": 3}
    if ailment == "disk":
        cluster.start("a", "min_free_space = 1e18", web=job)
    else:
        cluster.start("a", web=job | {"proxy": dead.origin})
    wait_for(lambda: cluster.status()["nodes"][0]["trouble"])
    cluster.start("b", web=job)
    assert cluster.wait_idle("web")["ok"] == len(expected)


def test_nodes_with_different_jobs_take_turns_with_a_host(cluster, site):
    endless(site)
    site.routes["/other"] = page()
    cluster.start("a", busy={"seeds": [site.url()], "per_host": 1, "trap_budget": "none"})
    wait_for(lambda: site.targets)
    cluster.start("b", other={"seeds": [site.url("/other")]})
    assert cluster.wait_idle("other")["ok"] == 1
    wait_for(lambda: site.targets[-1] != "/other")


def test_a_database_that_cannot_write_is_tried_ever_more_slowly(postgres, cluster, site):
    site.tree(1)
    cluster.outside.post("pause")
    refuse = """CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER refuse BEFORE INSERT ON bodies EXECUTE FUNCTION refuse()"""
    postgres.sql(refuse, cluster.url)
    cluster.outside.post("resume")
    cluster.start("a", web={"seeds": [site.url()]})
    wait_for(lambda: len(site.targets) == 4)
    postgres.sql("DROP TRIGGER refuse ON bodies", cluster.url)
    assert site.requests()[3].start - site.requests()[1].start >= 3
    assert cluster.wait_idle("web")["ok"] == 1


def test_a_database_that_hangs_is_noticed(postgres, cluster):
    cluster.lease = LEASE
    [node] = cluster.start("a")
    query = f"SELECT pid FROM pg_stat_activity WHERE datname = '{cluster.url.rpartition('/')[2]}'"
    backends = [pid for (pid,) in postgres.sql(query)]
    try:
        for pid in backends:
            os.kill(pid, signal.SIGSTOP)
        node.process.send_signal(signal.SIGUSR1)  # so that the engine makes a call too
        wait_for(lambda: "the database did not answer" in node.crawld.log)
    finally:
        for pid in backends:
            os.kill(pid, signal.SIGCONT)
    wait_for(lambda: "store_back" in node.crawld.log)


def test_what_others_leave_in_the_store_stops_no_node(postgres, cluster, site):
    site.tree(2)
    (cluster.outside.folder / "cookies.txt").write_text("# Netscape HTTP Cookie File\n")
    cluster.outside.run("crawl", site.url(), "--job=theirs", "--delay=0", "--set=cookies=cookies.txt", "-o", "one")
    cluster.outside.run("crawl", "--state=elsewhere", "-o", "two")
    assert len(cluster.outside.mirrored("two")) == 2
    (cluster.outside.folder / "cookies.txt").unlink()
    [node] = cluster.start("a", web={"seeds": [site.url()]})
    cluster.wait_idle("web")
    assert "job_not_run" in node.crawld.log

    cluster.outside.run("purge", "web", "--all", "--yes")
    node.crawld.run("run", "web")
    assert cluster.wait_idle("web", 2)["ok"] == 2
    newer = """UPDATE jobs SET settings = (settings::jsonb || '{"of_a_newer_crawld": 1}')::text WHERE name = 'web'"""
    postgres.sql(newer, cluster.url)
    cluster.outside.run("pause", "web")
    wait_for(lambda: cluster.status()["nodes"][0]["disagrees"] == {"web": ["of_a_newer_crawld"]})
