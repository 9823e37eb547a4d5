"""The service under a real systemd: `make guest-check`. Each check builds on those before it."""

import os
import re
import sys
import time
from pathlib import Path

from tests.guest.machine import CHECKOUT, Machine

BIG, SMALL = "http://127.0.0.1:8080/", "http://127.0.0.2:8080/"
# What every check's commands may use.
PRELUDE = r"""set -o pipefail; cd /; C=/etc/crawld/crawld.toml
api() { python3 -S -c 'import socket, sys
s = socket.socket(socket.AF_UNIX); s.connect("/var/lib/crawld/control.sock")
s.sendall(b"GET /%s HTTP/1.0\r\n\r\n" % sys.argv[1].encode()); print(s.makefile().read())' "$1"; }
pages() { api metrics | grep "^crawld_pages.*job=\"$1\"" | sed 's/.* //; s/\..*//'; }
unit() { systemctl show crawld -P "$1"; }
logged() { journalctl -b -u crawld -o cat | grep -a "$@" >/dev/null; }
soon() { for _ in $(seq 150); do eval "$1" 2>/dev/null && return; sleep 2; done; echo "never: $1"; return 1; }
moves() { soon 'before=$(pages big)'; soon '[ $(pages big) -gt $((before + 3)) ]'; }
fails() { if "$@" >/tmp/said 2>&1; then cat /tmp/said; return 1; fi; }
as() { local user=$1; shift; runuser -u $user -- env XDG_RUNTIME_DIR=/run/user/$(id -u $user) "$@"; }
"""


class Checks:
    def __init__(self, machine):
        self.machine, self.failed, self.count = machine, 0, 0

    def __call__(self, name, commands):
        started = time.monotonic()
        status, said = self.machine.call(f"{PRELUDE}trap 'echo failed: $BASH_COMMAND' ERR\n{commands}")
        self.count, self.failed = self.count + 1, self.failed + bool(status)
        print(f"{'FAIL' if status else 'pass'} {time.monotonic() - started:4.0f} s  {name}", flush=True)
        if status:
            print(said[-2000:], self.machine.call("journalctl -u crawld -n 8 --no-pager")[1], flush=True)
        return said


def upgrade(check):
    check(
        "the first release crawls under its own unit",
        f"""systemctl start site; ln -s /opt/crawld/bin/crawld /usr/local/bin/crawld
        install -D /opt/old/systemd/crawld.sysusers.conf /etc/sysusers.d/crawld.conf; systemd-sysusers
        cp /opt/old/systemd/crawld.service /etc/systemd/system/; mkdir /etc/crawld
        printf 'state = "/var/lib/crawld"\\nprocesses = 2\\n[jobs.big]\\nseeds = ["{BIG}"]\\ndelay = 3\\n' >$C
        printf 'output = "/var/lib/crawld/files"\\n' >>$C
        systemctl daemon-reload; systemctl enable --now crawld; moves""",
    )
    check(
        "pip and `service install` upgrade it with its run unfinished, and keep its config",
        f"""had=$(pages big); cp $C /root/config
        /opt/crawld/bin/pip install -q --no-index --no-deps --force-reinstall /opt/new-wheels/crawld-*.whl
        crawld service install --url {SMALL}; cmp $C /root/config; test -e /etc/systemd/system/crawld.service.old
        [ $(pages big) -ge $had ]; moves; api metrics | grep 'crawld_run{{crawl_job="big".* 1.0'""",
    )


def steering(check):
    check(
        "systemctl kill pauses and resumes, and the children live",
        """children=$(pgrep -f 'workers[.]child')
        systemctl kill -s USR1 crawld; soon '[ "$(unit StatusText)" = Paused ]'; systemctl kill -s USR2 crawld; moves
        kill -0 $children; logged '"paused"'; logged '"resumed"'; fails logged child_died""",
    )
    check(
        "a failed reload is logged, and shows in the metrics",
        """echo 'dealy = 1' >>$C; fails systemctl reload crawld; cat /root/config >$C
        soon 'logged reload_failed.*dealy'; api metrics | grep 'crawld_reload_failed 1'""",
    )
    check(
        "check agrees with the service on secrets.env and on hidden files",
        f"""printf '[jobs.small]\\nseeds = ["{SMALL}"]\\nheaders = {{ X-Key = {{ env = "KEY" }} }}\\n' >>$C
        fails env KEY=shell crawld check; grep KEY /tmp/said
        (umask 077; echo KEY=sesame >/etc/crawld/secrets.env); crawld check
        cp $C /root/config; touch /root/c.txt; echo 'cookies = "/root/c.txt"' >>$C
        fails crawld check; grep ProtectHome /tmp/said; cat /root/config >$C""",
    )
    check(
        "with TZ=CST-8, a read-only output is told of, and names ReadWritePaths",
        """printf 'schedule = "0 2 * * *"\\noutput = "/srv/mirror/small"\\n' >>$C; install -d -o crawld /srv/mirror
        sed -i 's/^processes = 2/&\\ndashboard = "127.0.0.1:8421"/' $C; echo TZ=CST-8 >>/etc/crawld/secrets.env
        crawld check 2>&1 | grep ReadWritePaths; systemctl restart crawld
        soon 'unit StatusText | grep "output of small is failing"'; logged 'output_failed.*ReadWritePaths'
        mkdir /etc/systemd/system/crawld.service.d
        printf '[Service]\\nReadWritePaths=/srv/mirror\\n' >/etc/systemd/system/crawld.service.d/own.conf
        systemctl daemon-reload; systemctl restart crawld; soon '[ $(wc -l </srv/mirror/small/index.jsonl) = 5 ]'""",
    )
    check(
        "the unit allows setpriority, and keeps its score",
        """unit SystemCallFilter | grep -w setpriority >/dev/null
        systemd-analyze security crawld --threshold=15 | tail -1""",
    )
    check(
        "a member of the group steers, but runs no command as the service",
        f"""useradd -m -G crawld member; as member crawld add {SMALL} --job own; as member crawld set own delay=1
        fails as member crawld set own 'on_finish=["id"]'; grep sudo /tmp/said; crawld set own 'on_finish=["true"]'""",
    )
    check(
        "status beside a trial crawl names its state and the service",
        f"""cd /root; crawld crawl {SMALL} --depth 0 2>/dev/null; crawld status >/tmp/said
        grep 'State: /root/crawld-state' /tmp/said; grep "crawld status --config $C" /tmp/said""",
    )
    check(
        "the watchdog's signal leaves a stack, and the crawl goes on",
        """systemctl kill --kill-whom=main -s ABRT crawld; soon 'logged "engine/loop.py.* in run$"'; moves""",
    )
    check(
        "root's crawl with the daemon stopped leaves nothing of root's",
        """systemctl stop crawld; rm -rf /var/lib/crawld/cache /srv/mirror/small
        crawld crawl --config $C --job small --recrawl --delay 0; test -e /srv/mirror/small/index.jsonl
        [ -z "$(find /var/lib/crawld /srv/mirror -user root)" ]; systemctl start crawld; moves""",
    )
    check(
        "the backup timer's service makes a sound backup during the crawl",
        """systemctl enable --now crawld-backup.timer; systemctl start crawld-backup
        crawld verify --state /var/backups/crawld/crawld-*""",
    )


def boots(check):
    had = check("the run is still unfinished", "[ $(pages big) -lt 600 ]; pages big").split()[-1]
    check.machine.reboot()
    check(
        "after a reboot it gives up its site, which is down, and keeps its pages",
        f"""soon 'logged run_finished.*given_up'; fails logged resuming_after_crash; [ $(pages big) -ge {had} ]""",
    )
    check(
        "when the site is back, it goes on by itself",
        """sed -i 's/^delay = 3/delay = 0.3/' $C; sync; systemctl reload crawld; systemctl start site
        soon 'logged site_back'; moves""",
    )
    had = check("and is unfinished yet", "[ $(pages big) -lt 600 ]; pages big").split()[-1]
    check.machine.cut_power()
    check.machine.boot()
    check(
        "after a power cut it has all that it had",
        f"systemctl start site; soon 'pages big'; [ $(pages big) -ge {had} ]; logged resuming_after_crash",
    )
    check(
        "each page is there once, in the export, the feed and the files",
        """soon '[ $(wc -l </var/lib/crawld/files/index.jsonl) = 600 ]'; crawld verify
        for command in 'export --fields url' 'changes --since 0 --json'; do
            crawld $command --job big | grep -o '"url": *"[^"]*' >/tmp/urls
            [ $(wc -l </tmp/urls) = 600 ]; [ $(sort -u /tmp/urls | wc -l) = 600 ]
        done
        [ $(grep -rl '<title>Page' /var/lib/crawld/files | wc -l) = 600 ]""",
    )


def installs(check):
    [command] = re.findall(r"(?m)^sudo (crawld service install) --url \S+$", (CHECKOUT / "docs/service.md").read_text())
    is_nightly = "soon '[ $(pages site) = 5 ]'; soon 'unit StatusText | grep \"Idle until.* 02:00:00\"'"
    check(
        "uninstall keeps the data, and --purge only the outputs",
        """crawld service uninstall; test -e /var/lib/crawld/crawld.db; fails systemctl is-active crawld
        /opt/crawld/bin/crawld service uninstall --purge; fails id crawld; fails test -e /etc/crawld
        [ "$(ls -A /var/lib/crawld)" = files ]; rm -r /var/lib/crawld""",
    )
    check("from pip, one command gives a nightly job", f"/opt/crawld/bin/{command} --url {SMALL}; {is_nightly}")
    check(
        "the package takes over from pip, with a manual page and completion",
        """dpkg -i /opt/crawld.deb; grep -a /usr/lib/crawld /proc/$(unit MainPID)/cmdline; [ $(pages site) = 5 ]
        rm -r /opt/crawld /usr/local/bin/crawld; zgrep -c resumes /usr/share/man/man1/crawld.1.gz
        COMP_WORDS='crawld ser' COMP_CWORD=1 _CRAWLD_COMPLETE=bash_complete crawld | grep service
        test -s /usr/share/bash-completion/completions/crawld""",
    )
    check(
        "removing the package keeps the data, and purging it does not",
        """dpkg -r crawld; fails systemctl is-active crawld; test -e /var/lib/crawld/crawld.db
        dpkg -P crawld; fails test -e /var/lib/crawld; fails test -e /usr/lib/crawld""",
    )
    check(
        "from the package, two commands give a nightly job",
        f"dpkg -i /opt/crawld.deb; {command} --url {SMALL}; {is_nightly}",
    )
    check(
        "the unit stays hard until a job renders, and Chromium then keeps its sandbox",
        f"""[ $(unit MemoryDenyWriteExecute) = yes ]
        printf '[jobs.app]\\nseeds = ["{SMALL}app"]\\nrender = "auto"\\n' >>$C
        crawld check 2>&1 | grep 'too hard'; {command}; soon '[ $(pages app) = 1 ]'
        renderer=$(pgrep -u crawld -f type=renderer | head -1); fails grep -a no-sandbox /proc/$renderer/cmdline
        [ $(readlink /proc/$renderer/ns/net) != $(readlink /proc/1/ns/net) ]
        crawld show {SMALL}app --text | grep 'Made by a script'; systemd-analyze security crawld | tail -1""",
    )
    check(
        "a user's own service needs no root",
        f"""loginctl enable-linger member; soon "test -S /run/user/$(id -u member)/bus"
        as member {command} --user --backups --url {SMALL}
        soon "as member crawld status | tee /tmp/said | grep '5 ok'"; grep /home/member/.local/state /tmp/said
        as member systemctl --user start crawld-backup; ls /home/member/crawld-backups/*/crawld.db
        as member crawld service uninstall --user; fails as member systemctl --user is-active crawld""",
    )


def main():
    work = Path(os.environ.get("TMPDIR", "/var/tmp"), "crawld-guest")
    work.mkdir(exist_ok=True)
    machine = Machine(work)
    machine.build()
    check = Checks(machine)
    try:
        machine.boot()
        for part in (upgrade, steering, boots, installs):
            part(check)
    finally:
        machine.cut_power()
    print(f"{check.count - check.failed} of {check.count} checks passed")
    sys.exit(bool(check.failed))


main()
