"""Runs kazoo's recipes from three sessions at once, and fails if one breaks its promise.

Usage: kazoo_recipes.py SERVERS. For each line of input it waits until the recipes that survive a
lost connection have had some more turns, and then runs the others once. At the end of input it
prints the totals.
"""

import logging
import os
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

from kazoo.client import KazooClient, KazooState
from kazoo.exceptions import NodeExistsError, NoNodeError
from kazoo.recipe.cache import TreeCache
from kazoo.retry import KazooRetry

SESSIONS = 3
PERMITS = 2
TURNS_PER_ROUND = 10
PATIENCE_SECONDS = 60


def require(holds: object, what: str) -> None:
    if not holds:
        raise AssertionError(f"expected {what}")


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        require(time.monotonic() < deadline, what)
        time.sleep(0.01)


def connect(servers: str) -> KazooClient:
    def retry() -> KazooRetry:
        return KazooRetry(max_tries=-1, delay=0.05, max_delay=0.2)

    client = KazooClient(servers, timeout=100, connection_retry=retry(), command_retry=retry())
    client.start(PATIENCE_SECONDS)
    return client


class Room:
    """A critical section that notices when it is overfull."""

    def __init__(self, seats: int) -> None:
        self.free = threading.Semaphore(seats)

    def occupy(self, wanted: int = 1) -> None:
        for _ in range(wanted):
            require(self.free.acquire(blocking=False), "no conflicting holders")
        time.sleep(0.01)
        self.free.release(wanted)


class Workers:
    """Threads that take turn after turn until they are stopped."""

    def __init__(self) -> None:
        self.turns: Counter[str] = Counter()
        self.counting = threading.Lock()
        self.stopping = threading.Event()
        self.threads: list[threading.Thread] = []

    def repeat(self, recipe: str, turn: Callable[[], object]) -> None:
        def work() -> None:
            while not self.stopping.wait(0.01):
                turn()
                with self.counting:
                    self.turns[recipe] += 1

        self.turns.setdefault(recipe, 0)
        self.threads.append(threading.Thread(target=work, daemon=True))
        self.threads[-1].start()

    def wait_for_progress(self) -> None:
        goals = {recipe: turns + TURNS_PER_ROUND for recipe, turns in self.turns.items()}
        wait_for(f"{goals} turns", lambda: all(self.turns[name] >= goals[name] for name in goals))

    def stop(self) -> None:
        self.stopping.set()
        for thread in self.threads:
            thread.join()


def contend(workers: Workers, client: KazooClient, rooms: dict[str, Room]) -> None:
    def hold(lock: Any, room: str, seats: int = 1) -> None:
        require(client.retry(lock.acquire, timeout=PATIENCE_SECONDS), f"a grant of the {room}")
        rooms[room].occupy(seats)
        lock.release()

    def read_then_write() -> None:
        hold(client.ReadLock("/read-write"), "read-write")
        hold(client.WriteLock("/read-write"), "read-write", SESSIONS)

    lock, election = client.Lock("/lock"), client.Election("/election")
    workers.repeat("lock", lambda: hold(lock, "lock"))
    workers.repeat("read-write", read_then_write)
    workers.repeat("election", lambda: election.run(rooms["election"].occupy))


class View:
    """A node, as kazoo's watchers and cache see it."""

    def __init__(self, reader: KazooClient) -> None:
        self.reader = reader
        self.values: list[bytes | None] = []
        reader.DataWatch("/watched/key", lambda data, _stat: self.values.append(data))
        self.watch_children()
        reader.add_listener(self.notice)
        self.cache = TreeCache(reader, "/watched")
        self.cache.start()

    def watch_children(self) -> None:
        listings: list[list[str]] = []
        self.reader.ChildrenWatch("/watched", listings.append)
        self.listings = listings

    def notice(self, state: str) -> None:
        # A ChildrenWatch stops for good if the connection closes right behind one of its listings.
        if state == KazooState.CONNECTED:
            self.reader.handler.spawn(self.watch_children)

    def sights(self) -> tuple[bytes | None, list[str], bool]:
        return self.values[-1], self.listings[-1], bool(self.cache.get_data("/watched/key"))


def follow(workers: Workers, writer: KazooClient, reader: KazooClient) -> None:
    writer.ensure_path("/watched")
    reader.sync("/watched")
    view = View(reader)

    def change(unless: type[Exception], write: Callable[..., object], *data: bytes) -> None:
        try:
            writer.retry(write, "/watched/key", *data)
        except unless:
            pass  # An attempt whose reply was lost has done it.
        expected = (data[0], ["key"], True) if data else (None, [], False)
        try:
            wait_for(f"the watchers to see {expected}", lambda: view.sights() == expected)
        except AssertionError as miss:
            raise AssertionError(f"the watchers see {view.sights()}") from miss

    def turn() -> None:
        change(NodeExistsError, writer.create, b"value")
        change(NoNodeError, writer.delete)

    workers.repeat("watchers", turn)


def run_the_rest_once(clients: list[KazooClient], root: str) -> None:
    """These recipes leave a lost reply to their caller, so they run between crashes."""
    first, second = clients[:2]
    room = Room(PERMITS)
    first.Barrier(f"{root}/barrier").create()
    first.Queue(f"{root}/queue").put(b"later", priority=200)
    first.Queue(f"{root}/queue").put(b"sooner", priority=100)
    first.LockingQueue(f"{root}/jobs").put_all([b"%d" % job for job in range(SESSIONS)])

    def take_part(client: KazooClient) -> bytes:
        client.sync(root)
        client.Party(f"{root}/party", "guest").join()
        require(client.Barrier(f"{root}/barrier").wait(PATIENCE_SECONDS), "the barrier to lift")
        together = client.DoubleBarrier(f"{root}/together", SESSIONS)
        together.enter()
        require(together.participating, "to pass the double barrier")
        counter = client.Counter(f"{root}/counter")
        for _ in range(5):
            with client.Semaphore(f"{root}/semaphore", max_leases=PERMITS):
                room.occupy()
                counter += 1
        jobs = client.LockingQueue(f"{root}/jobs")
        job: bytes = jobs.get(PATIENCE_SECONDS)
        require(jobs.consume(), "to consume a job")
        return job

    with ThreadPoolExecutor(SESSIONS) as pool:
        taken = pool.map(take_part, clients)
        wait_for("a full party", lambda: len(first.Party(f"{root}/party")) == SESSIONS)
        first.Barrier(f"{root}/barrier").remove()
        require(len(set(taken)) == SESSIONS, "each job to be taken once")

    second.sync(root)
    require(second.Counter(f"{root}/counter").value == 5 * SESSIONS, "every increment to count")
    queue = second.Queue(f"{root}/queue")
    require([queue.get() for _ in range(3)] == [b"sooner", b"later", None], "a queue in order")
    leases = [second.NonBlockingLease(f"{root}/lease", timedelta(hours=1), who) for who in "ab"]
    require(leases[0] and not leases[1], "one holder of the lease")
    require(second.server_version()[:2] == (3, 8), "version 3.8")


def fail_loudly(failure: threading.ExceptHookArgs) -> None:
    traceback.print_exception(failure.exc_value)
    os._exit(1)


def main() -> None:
    threading.excepthook = fail_loudly
    logging.basicConfig(level=logging.ERROR)
    clients = [connect(sys.argv[1]) for _ in range(SESSIONS)]
    workers = Workers()
    rooms = {"lock": Room(1), "read-write": Room(SESSIONS), "election": Room(1)}
    for client in clients:
        contend(workers, client, rooms)
    follow(workers, clients[0], clients[1])

    for number, _ in enumerate(sys.stdin):
        workers.wait_for_progress()
        run_the_rest_once(clients, f"/round-{number}")
        print("every recipe has worked")
    workers.stop()
    clients[0].sync("/")
    for path in rooms:
        require(not clients[0].get_children(f"/{path}"), f"no node left in /{path}")
    print("turns:", dict(workers.turns))


if __name__ == "__main__":
    main()
