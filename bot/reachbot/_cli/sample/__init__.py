"""Acme, the made-up company of `reach demo` and `reach init`."""

import base64
import errno
import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from random import Random

from reachbot._cli.sample.catalogue import add_catalogue

_ORDERS = 480
_DAYS = 180
_TABLE = """CREATE TABLE orders (
    order_no TEXT PRIMARY KEY, state TEXT NOT NULL, buyer TEXT NOT NULL, amount NUMERIC NOT NULL, area TEXT NOT NULL,
    created_at TEXT NOT NULL, tracking_no TEXT, refunded NUMERIC NOT NULL
)"""
_REGIONS = ("East", "West", "North", "South")
_BUYERS = (
    *("Birch Books", "Cobalt Cycles", "Dune Outfitters", "Ember Bakery", "Fern Florists", "Granite Tools"),
    *("Harbor Coffee", "Indigo Studio", "Juniper Dental", "Kite Toys", "青松文具", "白鹭茶行"),
)
# The docs quote these: state, buyer, amount, area and age in days.
_FIRST = (
    ("new", "Birch Books", 129.50, "East", 1),
    ("paid", "Cobalt Cycles", 342.00, "West", 2),
    ("sent", "Harbor Coffee", 87.25, "North", 4),
    ("done", "Granite Tools", 1280.00, "East", 12),
)
_LOG = (
    (190, "INFO shop started"),
    (120, "INFO printer printed 42 labels"),
    (75, "WARNING checkout took 2.8 s"),
    (40, "ERROR payment gateway timeout, retrying"),
    (39, "INFO payment accepted"),
    (12, "ERROR printer stopped: out of memory"),
    (5, "WARNING 3 labels are waiting for the printer"),
)


def write_sample(folder: Path) -> Path:
    """Write the config, its database and data model, a log, a handbook and tests, and return the config's path.

    Raises `FileExistsError`, having written nothing, if one of them is there.
    """
    paths = [folder / name for name in ("reach.yaml", "orders.db", "shop.log", "evals.yaml", "data.yaml", "handbook")]
    config, database, log, *copied, handbook = paths
    if taken := next((path for path in paths if path.exists()), None):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(taken))
    folder.mkdir(parents=True, exist_ok=True)
    now = datetime.now(UTC)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(_TABLE)
        connection.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?)", _orders(now))
        add_catalogue(connection)
    log.write_text("".join(f"{now - timedelta(minutes=age):%Y-%m-%d %H:%M:%S} {line}\n" for age, line in _LOG))
    for path in copied:
        path.write_bytes(files(__name__).joinpath(path.name).read_bytes())
    handbook.mkdir()
    for document in files(__name__).joinpath("handbook").iterdir():
        (handbook / document.name).write_bytes(document.read_bytes())
    secret = b"whsec_" + base64.b64encode(secrets.token_bytes(24))
    config.write_bytes(files(__name__).joinpath("reach.yaml").read_bytes().replace(b"<made by reach init>", secret))
    return config


def _orders(now: datetime) -> Iterator[tuple[object, ...]]:
    random = Random(0)
    for index in range(_ORDERS):
        known = index < len(_FIRST)
        state, buyer, amount, area, age = _FIRST[index] if known else _invent(random, _ORDERS - 1 - index)
        placed = (now - timedelta(days=age)).isoformat(timespec="seconds")
        tracking = f"TRK{random.randrange(10**9):09}" if state in ("sent", "done") else None
        refunded = round(amount / 4, 2) if state == "done" and not known and random.random() < 0.1 else 0
        yield f"SO-2025-{index + 1:05}", state, buyer, amount, area, placed, tracking, refunded


def _invent(random: Random, later_orders: int) -> tuple[str, str, float, str, float]:
    age = later_orders * _DAYS / _ORDERS
    usual = random.choice(("new", "paid")) if age < 7 else "sent" if age < 16 else "done"
    state = "void" if random.random() < 0.07 else usual
    return state, random.choice(_BUYERS), round(random.triangular(15, 1500, 120), 2), random.choice(_REGIONS), age
