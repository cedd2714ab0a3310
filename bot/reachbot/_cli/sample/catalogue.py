"""Acme's reps, customers and products, and the lines that each order's amount is made of."""

import sqlite3
from collections.abc import Iterator
from random import Random

_TABLES = """
CREATE TABLE reps (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE customers (
    name TEXT PRIMARY KEY, country TEXT NOT NULL, city TEXT NOT NULL, phone TEXT, credit_limit NUMERIC,
    rep_id INTEGER REFERENCES reps
);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, category TEXT NOT NULL, price NUMERIC NOT NULL);
CREATE TABLE order_lines (
    order_no TEXT REFERENCES orders, product_id INTEGER REFERENCES products, quantity INTEGER NOT NULL,
    amount NUMERIC NOT NULL, PRIMARY KEY (order_no, product_id)
)"""
_REPS = ((1, "Grace Liu"), (2, "Hugo Brandt"), (3, "Ines Costa"))
_CUSTOMERS = (
    ("Birch Books", "USA", "Portland", "555-0101", 20000, 1),
    ("Cobalt Cycles", "Germany", "Berlin", "555-0102", 30000, 2),
    ("Dune Outfitters", "USA", "Denver", "555-0103", 25000, 1),
    ("Ember Bakery", "France", "Lyon", "555-0104", 10000, 3),
    ("Fern Florists", "UK", "London", "555-0105", 10000, 3),
    ("Granite Tools", "Germany", "Munich", "555-0106", 50000, 2),
    ("Harbor Coffee", "USA", "Seattle", "555-0107", 15000, 1),
    ("Indigo Studio", "France", "Paris", "555-0108", 15000, 3),
    ("Juniper Dental", "Canada", "Toronto", "555-0109", 20000, 3),
    ("Kite Toys", "UK", "Leeds", "555-0110", 40000, 2),
    ("青松文具", "China", "Shanghai", "555-0111", 30000, 1),
    ("白鹭茶行", "China", "Hangzhou", "555-0112", 20000, 2),
    ("Larch Joinery", "Canada", "Halifax", "555-0113", 5000, 1),  # It has not ordered yet.
)
_PRODUCTS = (
    (1, "Shipping Boxes", "Packaging", 18.0),
    (2, "Bubble Wrap", "Packaging", 24.5),
    (3, "Packing Tape", "Packaging", 6.0),
    (4, "Label Rolls", "Printing", 12.0),
    (5, "Toner Cartridge", "Printing", 89.0),
    (6, "Copy Paper", "Printing", 7.5),
    (7, "Desk Lamp", "Furniture", 45.0),
    (8, "Steel Shelf", "Furniture", 139.0),
    (9, "Standing Desk", "Furniture", 1999.0),  # Dearer than any order, so never sold.
)


def add_catalogue(connection: sqlite3.Connection) -> None:
    for statement in _TABLES.split(";"):
        connection.execute(statement)
    connection.executemany("INSERT INTO reps VALUES (?, ?)", _REPS)
    connection.executemany("INSERT INTO customers VALUES (?, ?, ?, ?, ?, ?)", _CUSTOMERS)
    connection.executemany("INSERT INTO products VALUES (?, ?, ?, ?)", _PRODUCTS)
    random, orders = Random(1), connection.execute("SELECT order_no, amount FROM orders ORDER BY order_no").fetchall()
    lines = [(order, *line) for order, amount in orders for line in _lines(random, amount)]
    connection.executemany("INSERT INTO order_lines VALUES (?, ?, ?, ?)", lines)


def _lines(random: Random, amount: float) -> Iterator[tuple[int, int, float]]:
    """They add up to the amount: the last is sold at a discount."""
    left = amount
    for later in reversed(range(random.randint(1, 3))):
        choices = [each for each in _PRODUCTS[later::3] if each[3] <= left / (later + 1)]
        if not choices and later:
            continue
        product, *_, price = random.choice(choices or _PRODUCTS[3:4])
        quantity = int(left / (later + 1) // price) if later else -int(-left // price)
        charged = round(quantity * price if later else left, 2)
        left = round(left - charged, 2)
        yield product, quantity, charged
