"""Spreads tasks over this process or over children, and replaces a child that dies or hangs."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import structlog

from crawld.http.memory_budget import MemoryBudget
from crawld.model.reasons import Reason
from crawld.model.tasks import CRASHED, Fault, Fetch, Result, Task
from crawld.sandbox import wire
from crawld.sandbox.child import Child
from crawld.workers.threads import ThreadPool

log = structlog.get_logger()

_CHECK_EVERY = 0.25
_BUSY_SHARE = 0.6
_MOST_AUTO = 8
_MANY_THREADS = 256  # with so many, `auto` uses children from the start, or their connections would stay behind here
_FEW_HOSTS = 8
_IDLE_LIFETIME = 120.0
# While a child has this many tasks left, its results gather for a moment. One turn of the engine then takes several.
_WELL_STOCKED = 4
_GATHERING = 0.005
_VERY_WELL_STOCKED = 48  # so its hosts are slow, and twice that wait costs them little
# The quarantine takes one task at a time, and one more for every so many that it has survived.
_SURVIVORS_FOR_A_PLACE = 4
_QUARANTINE_LIFETIME = 5.0  # since it last got a task
# How long a child may ignore a ping, or keep a task past its deadline.
_PATIENCE = 20.0


class _PoolProcess:
    """Owns a child with a thread pool, and the deadlines of the tasks that are in it."""

    def __init__(self, threads: int, deliver: Callable[[Result], None], budget: MemoryBudget, core: int | None) -> None:
        scratch = str(budget.scratch) if budget.scratch else None
        self.process = Child("crawld.workers.child", threads, budget.slots, scratch, core, pass_fds=[budget.slots])
        self._is_closed = False
        self.is_ready = False
        self.is_dead = False
        self._deliver = deliver
        self.survived = 0  # tasks
        self._lock = threading.Lock()
        self._deadlines: dict[int, float] = {}
        self._pinged_at: float | None = None
        self._queued_at = 0.0  # when tasks last waited there for memory or a worker process
        self._outbox = wire.Outbox(self.process, "child-tasks")
        threading.Thread(target=self._receive, name="child-results", daemon=True).start()

    def send(self, tasks: list[Task]) -> None:
        now = time.monotonic()
        with self._lock:
            for task in tasks:
                if self.is_dead:
                    self._deliver(Result(task.id, fault=CRASHED))
                else:
                    allowed = task.fetch_settings.deadline if isinstance(task, Fetch) else 120.0
                    self._deadlines[task.id] = now + (allowed or float("inf"))
        self._outbox.put(wire.frame(tasks))

    @property
    def is_busy(self) -> bool:
        return bool(self.load)

    @property
    def load(self) -> int:
        with self._lock:  # a result is delivered under it
            return len(self._deadlines)

    def is_hung(self, now: float, since: float) -> bool:
        """Pings it too. Time before `since` does not count against it."""
        if self._pinged_at is None and self.is_busy:
            self._pinged_at = now
            self.send([])
        with self._lock:
            overdue = min((*self._deadlines.values(), self._pinged_at or now))
        return now - max(overdue, since, self._queued_at) > _PATIENCE

    def close(self) -> None:
        self._deliver, self._is_closed = lambda _: None, True
        self.process.end()

    def _receive(self) -> None:
        for results in wire.batches(self.process.channel, msgspec.msgpack.Decoder(Result | bool)):
            self.is_ready, self._pinged_at = True, None
            for result in results:
                if result is True:
                    self._queued_at = time.monotonic()
                elif result:
                    with self._lock:
                        del self._deadlines[result.id]
                        self.survived += 1
                        self._deliver(result)
            if (load := self.load) >= _WELL_STOCKED:
                time.sleep(_GATHERING * (2 if load >= _VERY_WELL_STOCKED else 1))
        status = self.process.end()
        if not self._is_closed:
            log.warning("child_died", pid=self.process.pid, status=status, tasks=len(self._deadlines))
        self._outbox.close()
        with self._lock:
            self.is_dead = True
            had_company = len(self._deadlines) > 1
            while self._deadlines:
                self._deliver(Result(self._deadlines.popitem()[0], fault=CRASHED, had_company=had_company))


class Machine:
    """What `processes = "auto"` goes by."""

    def cores(self) -> int:
        return len(os.sched_getaffinity(0))

    def cpu_seconds(self) -> float:
        return time.process_time()


class Pool:
    """Every task gets one result through `deliver`, from any thread. The rest is for the engine's thread."""

    def __init__(
        self,
        threads: int,
        processes: int | None,
        deliver: Callable[[Result], None],
        machine: Machine | None = None,
        *,
        scratch: Path | None = None,
    ) -> None:
        """Large bodies wait in nameless files in `scratch`."""
        self._budget = MemoryBudget(scratch)
        self._machine = machine = machine or Machine()
        self._cores = sorted(os.sched_getaffinity(0))
        self._deliver = deliver
        self._threads = threads
        self._processes = processes
        self._local = ThreadPool(threads, deliver, self._budget)
        self._children: list[_PoolProcess | None] = []
        self._quarantine: _PoolProcess | None = None
        self._quarantined_at = 0.0
        self._batches: dict[_PoolProcess, list[Task]] = {}
        self._hosts_seen: set[str] = set()
        self._has_few_hosts = False
        self._checked_at = self._watching_since = self._used_at = time.monotonic()
        self._cpu_at_check = machine.cpu_seconds()
        self.resize(threads, processes)

    def resize(self, threads: int, processes: int | None) -> None:
        if processes is None and threads >= _MANY_THREADS:
            processes = min(self._machine.cores(), _MOST_AUTO)
        self._threads, self._processes = threads, processes
        wanted = 0 if processes in (None, 1) else processes or 0
        self._children += [None] * (wanted - len(self._children))
        self._width = wanted

    @property
    def pids(self) -> list[int]:
        return [child.process.pid for child in self._living()]

    @property
    def is_quarantine_free(self) -> bool:
        child = self._quarantine
        if child is None:
            return True
        places = 1 if child.is_dead else 1 + child.survived // _SURVIVORS_FOR_A_PLACE
        return child.load + len(self._batches.get(child, ())) < places

    def submit(self, task: Task, host: str) -> None:
        """Unless hosts are few, each stays with one process, so that its connections are reused. Call `flush` next."""
        if len(self._hosts_seen) < _FEW_HOSTS:
            self._hosts_seen.add(host)
        if self._width:
            slot = self._least_busy() if self._has_few_hosts else hash(host) % self._width
            child = self._children[slot] = self._alive(self._children[slot], self._core_of(slot))
            if child and (child.is_ready or self._processes):
                self._batches.setdefault(child, []).append(task)
                return
        self._local.submit(task)

    def _core_of(self, slot: int) -> int | None:
        """With a child for every core, each keeps to its own. Its threads then pass the interpreter's lock cheaply."""
        return self._cores[slot] if self._width == len(self._cores) else None

    def _least_busy(self) -> int:
        """A slot without a child goes first, so that all get started."""
        children = self._children[: self._width]
        loads = [child.load + len(self._batches.get(child, ())) if child else -1 for child in children]
        return loads.index(min(loads))

    def submit_suspect(self, task: Task) -> None:
        """Runs a task that may have killed a child where it can kill only other suspects."""
        self._quarantine, self._quarantined_at = self._alive(self._quarantine), time.monotonic()
        if self._quarantine:
            self._batches.setdefault(self._quarantine, []).append(task)
        else:
            self._deliver(Result(task.id, fault=Fault(Reason.OWN_TROUBLE, "crawld cannot start a process")))

    def flush(self) -> None:
        while self._batches:
            child, tasks = self._batches.popitem()
            child.send(tasks)

    def check(self) -> None:
        """To be called often: ends hung and idle children, and under `auto` starts some when it pays."""
        now = time.monotonic()
        elapsed = now - self._checked_at
        if elapsed < _CHECK_EVERY:
            return
        cpu = self._machine.cpu_seconds()
        if self._processes is None and not self._width and self._hosts_seen:
            cores = self._machine.cores()
            if cores > 1 and cpu - self._cpu_at_check > _BUSY_SHARE * elapsed:
                self._width = min(cores, _MOST_AUTO)
                self._children += [None] * (self._width - len(self._children))
        if elapsed > _PATIENCE / 2:  # this process stood still, so its children are not to blame
            self._watching_since = now
        if self._hosts_seen or any(child.is_busy for child in self._living()):
            self._used_at = now
        self._has_few_hosts = len(self._hosts_seen) < _FEW_HOSTS
        self._checked_at, self._cpu_at_check, self._hosts_seen = now, cpu, set()

        for child in self._living():
            if child.is_hung(now, self._watching_since):
                child.process.kill()
        surplus = self._children[self._width :]
        if now - self._quarantined_at > _QUARANTINE_LIFETIME:
            surplus.append(self._quarantine)
        if now - self._used_at > _IDLE_LIFETIME:
            surplus += self._children
            self.resize(self._threads, self._processes)
        for spare in surplus:
            if spare and not spare.is_busy and not spare.is_dead:
                spare.is_dead = True
                spare.close()

    def cut_off(self) -> None:
        """Ends all tasks without their results."""
        self.close()
        self._local = ThreadPool(self._threads, self._deliver, self._budget)
        self._children, self._quarantine, self._batches = [None] * len(self._children), None, {}

    def close(self) -> None:
        self._local.close()
        for child in self._living():
            child.close()

    def _alive(self, child: _PoolProcess | None, core: int | None = None) -> _PoolProcess | None:
        """None if the machine has no room for another process."""
        try:
            return (
                child if child and not child.is_dead else _PoolProcess(self._threads, self._deliver, self._budget, core)
            )
        except OSError:
            return None

    def _living(self) -> list[_PoolProcess]:
        return [child for child in (*self._children, self._quarantine) if child and not child.is_dead]
