"""Questions about Northwind, asked with no model and judged against gold SQL on PostgreSQL.

python -m benchmarks.data.northwind FOLDER [questions.yaml]
"""

import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.data.asking import Asker, connected, empty_database, run_script
from benchmarks.data.judging import agrees
from reachbot import ToolError

HERE = Path(__file__).parent
TODAY = datetime(1998, 5, 6, 12, tzinfo=UTC)


def _judge(asker, connection, question, names):
    """The verdict, and what was made of the question."""
    understood = asker.read(*question["say"])
    try:
        table = asker.run(understood.intent.params) if understood and understood.intent else None
    except ToolError:
        table = None
    if table is None:
        verdict = "asked" if understood and understood.options else "declined"
        return "right" if question["sql"] is None else verdict, understood and understood.text.split("\n")[0]
    gold = None if question["sql"] is None else run_script(connection, question["sql"]).fetchall()
    is_right = gold is not None and agrees(gold, table, ordered=question.get("ordered"), names=names)
    return "right" if is_right else "wrong", understood.intent.params


def main(folder, questions=HERE / "northwind_questions.yaml"):
    verdicts, unanswerable = Counter(), 0
    with empty_database("postgres", None) as url:
        with connected(url) as connection:
            run_script(connection, Path(folder, "northwind.sql").read_text())
        with Asker(url, (HERE / "northwind.yaml").read_text(), TODAY) as asker, connected(url) as connection:
            names = {name for (name,) in run_script(connection, "SELECT last_name FROM employees")}
            for question in YAML(typ="safe").load(Path(questions)):
                verdict, made = _judge(asker, connection, question, names)
                verdicts[verdict] += 1
                unanswerable += question["sql"] is None
                if verdict != "right":
                    print(f"{verdict}: {' > '.join(question['say'])}\n    {made}")
    total = verdicts.total()
    print(f"{total} questions, of which {unanswerable} should be declined or asked about")
    for verdict in ("right", "declined", "asked", "wrong"):
        print(f"{verdict}: {verdicts[verdict]} ({verdicts[verdict] / total:.1%})")


if __name__ == "__main__":
    main(*sys.argv[1:])
