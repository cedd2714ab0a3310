"""defog's 62 business questions: how many a typed query can express, and what the parser makes of them.

python -m benchmarks.data.defog FOLDER
"""

import csv
import re
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import combinations
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.data.asking import Asker, connected, empty_database, run_script
from benchmarks.data.judging import agrees

HERE = Path(__file__).parent


def _gold_queries(written):
    """Several are separated by semicolons, and `{a, b}` stands for any of those columns."""
    for query in filter(str.strip, written.split(";")):
        if not (choice := re.search(r"\{([^}]+)\}", query)):
            yield query
            continue
        columns = choice[1].split(",")
        for chosen in (each for count in range(len(columns)) for each in combinations(columns, count + 1)):
            yield query.replace(choice[0], ",".join(chosen)).replace("{}", ",".join(chosen))


def _is_right(connection, question, table):
    golds = (run_script(connection, query).fetchall() for query in _gold_queries(question["gold_sql"]))
    return any(agrees(rows, table, ordered=False) for rows in golds)


def main(folder):
    with Path(folder, "questions.csv").open() as file:
        questions = list(enumerate(csv.DictReader(file), 1))
    today, written = datetime.now(UTC).date(), (HERE / "defog_queries.yaml").read_text()
    typed = YAML(typ="safe").load(re.sub(r"\{(-?\d+)\}", lambda days: str(today + timedelta(int(days[1]))), written))
    verdicts, differing = Counter(), []
    for name in ("broker", "car_dealership"):
        with empty_database("postgres", None) as url:
            with connected(url) as connection:
                run_script(connection, Path(folder, f"{name}.sql").read_text())
            with Asker(url, (HERE / f"{name}.yaml").read_text()) as asker, connected(url) as connection:
                run_script(connection, "SET TimeZone = 'UTC'")
                for number, question in (each for each in questions if each[1]["database"] == name):
                    if number in typed and not _is_right(connection, question, asker.run(typed[number])):
                        differing.append(number)
                    understood = asker.read(question["question"])
                    verdict = "declined"
                    if understood and understood.intent:
                        table = asker.run(understood.intent.params)
                        verdict = "right" if _is_right(connection, question, table) else "wrong"
                    verdicts[verdict] += 1
                    if verdict == "wrong":
                        print(f"wrong: {number}. {question['question']}\n    {understood.intent.params}")
    print(f"A typed query gives the gold rows for {len(typed) - len(differing)}; those for {differing} give others")
    print(
        f"With no model, of {len(questions)}:", *(f"{verdicts[each]} {each}" for each in ("right", "declined", "wrong"))
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
