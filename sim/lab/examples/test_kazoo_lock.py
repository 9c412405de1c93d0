"""kazoo's lock under the lab's faults. Run it with: zksim lab -- pytest test_kazoo_lock.py"""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from kazoo.client import KazooClient


def lab(command, **fields):
    url = f"{os.environ['ZKSIM_CONTROL']}/{command}"
    try:
        with build_opener(ProxyHandler({})).open(url, json.dumps(fields).encode()) as answer:
            return json.load(answer)
    except HTTPError as refusal:
        pytest.fail(f"the lab refused {command}: {json.load(refusal)['error']}")


@pytest.fixture
def clients():
    servers = os.environ["ZKSIM_CONNECT"]
    pair = [KazooClient(servers, timeout=40, command_retry={"max_tries": 10}) for _ in range(2)]
    for client in pair:
        client.start()
    yield pair
    lab("heal")
    for client in pair:
        client.stop()


def session(client):
    return client.client_id[0]


def test_an_expiry_hands_the_lock_over(clients):
    holder, waiter = clients
    holder.Lock("/payroll").acquire()
    with ThreadPoolExecutor() as pool:
        granted = pool.submit(waiter.Lock("/payroll").acquire, timeout=20)
        while not lab("watches")["watches"]:
            time.sleep(0.01)
        start = time.monotonic()
        lab("expire", client=session(holder))
        assert granted.result()
    print(f"\nmilliseconds from expiry to handover: {(time.monotonic() - start) * 1000:.1f}")


def test_the_lock_outlives_the_leader(clients):
    holder, rival = clients
    with holder.Lock("/stock"):
        section = {"lock": "/stock", "client": session(holder)}
        lab("enter", **section)
        lab("crash", target="leader")
        lab("wait")
        assert not rival.retry(rival.Lock("/stock").acquire, blocking=False)
        lab("leave", **section)
