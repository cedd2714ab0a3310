"""`reach import sql` and `reach check`."""

import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from benchmarks.data.asking import Asker, connected
from reachbot._cli import check, explain, importing
from reachbot._cli.sample import write_sample

TABLES = """
CREATE TABLE clients (id INTEGER PRIMARY KEY, name VARCHAR(40), country VARCHAR(40), password_hash VARCHAR(60),
                      apiKey VARCHAR(60));
CREATE TABLE sessions (token VARCHAR(40) PRIMARY KEY, seen DATE);
CREATE TABLE orders (id INTEGER PRIMARY KEY, client_id INTEGER, order_date DATE, is_gift BOOLEAN,
                     FOREIGN KEY (client_id) REFERENCES clients (id));
CREATE TABLE order_items (order_id INTEGER, line INTEGER, unit_price DECIMAL(8, 2), quantity INTEGER,
                          FOREIGN KEY (order_id) REFERENCES orders (id));
INSERT INTO clients VALUES (1, 'Müller AG', 'Germany', 'x', 'y'), (2, 'Dupont', 'France', 'x', 'y');
INSERT INTO orders VALUES (1, 1, '2025-03-01', TRUE), (2, 2, '2025-04-01', FALSE);
INSERT INTO order_items VALUES (1, 1, 2.50, 4), (1, 2, 1.25, 1), (2, 1, 3.00, 1)
"""


def reach(command, *arguments):
    app = {"check": check.app, "explain": explain.app, "import": importing.app}[command]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_a_drafted_model_works_as_it_is_and_leaves_out_secrets(database_url):
    with connected(database_url) as connection:
        for statement in TABLES.split(";"):
            connection.exec_driver_sql(statement)
    draft = reach("import", "sql", database_url).stdout
    assert not any(word in draft.lower() for word in ("password", "apikey", "api_key", "token"))
    with Asker(database_url, draft) as asker:
        for text, rows in {
            "top customers in 2025": [("Müller AG", 11.25), ("Dupont", 3)],
            "muller的销售额": [(11.25,)],
            "how many gift orders": [(1,)],
        }.items():
            assert asker.run(asker.read(text).intent.params).rows == rows


def test_importing_a_database_that_is_not_there_says_so(tmp_path):
    done = reach("import", "sql", f"sqlite:///{tmp_path}/none.db")
    assert (done.exit_code, "cannot be read" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("old", "new", "said", "passes"),
    [
        ("{column: area}", "{column: aria}", "orders has no column aria; did you mean area?", False),
        ("sum: refunded", "sum: refund * 2", "no such column: refund", False),
        ("table: order_lines", "table: order_line", "did you mean order_lines?", False),
        ("{to: reps,", "{to: rep,", "did you mean reps?", False),
        ("label: number", "labels: number", "did you mean label?", False),
        ("key: [order_no, product_id]", "key: order_no", "this key is not unique in order_lines", False),
        ("[lines.sales, orders.valid_orders]", "[lines.average_order, orders.count]", "a ratio of itself", False),
        ("by: buyer}}", "by: buyer}, taker: {to: reps, by: area}}", "orders.taker or orders.customer.rep", True),
    ],
)
def test_check_finds_a_fault_in_the_model_with_its_line(tmp_path, old, new, said, passes):
    config, model = write_sample(tmp_path), tmp_path / "data.yaml"
    text = model.read_text()
    model.write_text(text.replace(old, new))
    done = reach("check", "-c", config)
    [found] = [line for line in done.output.splitlines() if said in line]
    assert f"data.yaml:{text[: text.index(old)].count(chr(10)) + 1}:" in found
    assert (done.exit_code == 0) == passes


def test_check_warns_of_a_hide_that_hides_nothing_and_explain_shows_the_rules(tmp_path):
    config = write_sample(tmp_path)
    explained = reach("explain", "--as", "grace", "data.list", "-c", config).stdout
    assert "only rows whose customers.rep is user.rep_id" in explained
    assert "hides customers.credit_limit" in explained
    config.write_text(config.read_text().replace("customers.credit_limit", "customers.credit_limt"))
    assert "did you mean customers.credit_limit?" in reach("check", "-c", config).output


def test_each_sample_order_is_the_sum_of_its_lines(acme_folder):
    lines = "SELECT round(sum(amount), 2) FROM order_lines WHERE order_no = orders.order_no AND quantity > 0"
    with closing(sqlite3.connect(acme_folder / "orders.db")) as connection:
        assert connection.execute(f"SELECT count(*) FROM orders WHERE amount = ({lines})").fetchone() == (480,)
