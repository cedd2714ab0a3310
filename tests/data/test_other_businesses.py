"""Questions about a clinic and a help desk, whose models are little more than `reach import sql` drafts."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from benchmarks.data.asking import Asker

NOW = datetime(2026, 5, 6, 12, tzinfo=UTC)
CLINIC = (
    """
    CREATE TABLE doctors (id INTEGER, name TEXT, salary INTEGER);
    INSERT INTO doctors VALUES (1, 'Amy Stone', 90), (2, 'Bo Patel', 120);
    CREATE TABLE patients (id INTEGER, name TEXT, age INTEGER, registered_at DATE);
    INSERT INTO patients VALUES
        (1, 'Ivy', 70, '2026-04-02'), (2, 'Omar', 30, '2025-01-01'), (3, 'Nina', 9, '2025-06-01');
    CREATE TABLE drugs (id INTEGER, name TEXT, unit_cost INTEGER, expires_on DATE);
    INSERT INTO drugs VALUES (1, 'Aspirin', 9, '2026-01-01'), (2, 'Insulin', 4, '2026-06-20');
    CREATE TABLE visits (
        id INTEGER, doctor INTEGER, patient INTEGER, scheduled_at DATE, status TEXT, fee INTEGER, rating INTEGER,
        wait_minutes INTEGER, is_paid BOOLEAN
    );
    INSERT INTO visits VALUES
        (1, 1, 2, '2026-04-10', 'completed', 10, 3, 20, 1), (2, 1, 3, '2026-04-11', 'completed', 10, 3, 25, 1),
        (3, 1, 2, '2026-05-01', 'no_show', 20, NULL, NULL, 0), (4, 2, 1, '2026-05-02', 'completed', 500, 5, 30, 0),
        (5, 1, 2, '2026-05-07', 'scheduled', 0, NULL, NULL, 1);""",
    """
    entities:
      doctors: {key: id, label: name, words: [医生], fields: {name: {}, salary: {}}}
      patients:
        {key: id, label: name, words: [患者], time: registered_at, fields: {name: {}, age: {}, registered_at: {}}}
      drugs: {key: id, label: name, fields: {name: {}, unit_cost: {}, expires_on: {}}}
      visits:
        key: id
        words: [预约]
        time: scheduled_at
        links: {doctor: {to: doctors, by: doctor}, patient: {to: patients, by: patient}}
        fields:
          {id: {}, scheduled_at: {}, status: {values: {no_show: [爽约]}}, fee: {}, rating: {}, wait_minutes: {},
           is_paid: {}}
        measures: {fee: {sum: fee, currency: USD}, wait_minutes: {sum: wait_minutes}}
    default_measure: visits.fee""",
)
DESK = (
    """
    CREATE TABLE agents (id INTEGER, name TEXT, email TEXT);
    INSERT INTO agents VALUES (1, 'Ann Lee', 'ann@example.com'), (2, 'Bo Chan', 'bo@example.com');
    CREATE TABLE firms (id INTEGER, name TEXT, created_at DATE);
    INSERT INTO firms VALUES (1, 'Globex', '2026-02-01'), (2, 'Hooli', '2024-01-01');
    CREATE TABLE tickets (
        id INTEGER, assignee INTEGER, firm INTEGER, subject TEXT, status TEXT, channel TEXT, created_at DATE,
        closed_at DATE
    );
    INSERT INTO tickets VALUES
        (1, 1, 1, 'VPN is down', 'closed', 'email', '2026-03-20', '2026-04-02'),
        (2, 2, 1, 'VPN is slow', 'closed', 'chat', '2026-04-20', '2026-05-02'),
        (3, 2, 1, 'Paper jam', 'open', 'chat', '2026-04-01', NULL),
        (4, NULL, 2, 'No sound', 'new', 'chat', '2026-05-05', NULL);
    CREATE TABLE entries (id INTEGER, ticket INTEGER, hours INTEGER, logged_on DATE);
    INSERT INTO entries VALUES (1, 1, 3, '2026-04-01'), (2, 1, 3, '2026-04-02'), (3, 2, 4, '2026-05-01');""",
    """
    entities:
      agents: {key: id, label: name, fields: {name: {}, email: {}}}
      firms: {key: id, label: name, time: created_at, fields: {name: {}, created_at: {}}}
      tickets:
        key: id
        time: created_at
        links: {assignee: {to: agents, by: assignee}, firm: {to: firms, by: firm}}
        fields: {id: {}, subject: {}, status: {}, channel: {}, created_at: {}, closed_at: {}}
      entries:
        key: id
        time: logged_on
        links: {ticket: {to: tickets, by: ticket}}
        fields: {hours: {}, logged_on: {}}
        measures: {hours: {sum: hours}}""",
)
# The first column of each answer.
OF_THE_CLINIC = {
    ("patients over 65", "oldest patient", "patients older than 65 years", "65岁以上的患者"): ["Ivy"],
    ("youngest patient", "最年轻的患者"): ["Nina"],
    ("best rated doctor", "哪个医生评分最高", "highest paid doctor", "doctor with the longest wait"): ["Bo Patel"],
    ("busiest doctor", "最忙的医生", "which doctor has the highest no show rate"): ["Amy Stone"],
    ("爽约率", "no show rate", "how many no-shows", "how many new patients last month"): [1],
    ("how many patients did Dr Stone see last month", "how many visits with no rating"): [2],
    ("visits tomorrow", "Omar's next visit", "upcoming visits", "scheduled visits", "明天的预约", "visit #5"): [5],
    ("Omar's last visit", "Omar最近一次预约"): [3],
    ("unpaid visits", "未付款的预约"): [4, 3],
    ("visits with a wait over 25 minutes",): [4],
    ("paid vs unpaid visits",): [True, False],
    ("most common status",): ["completed"],
    ("expired drugs",): ["Aspirin"],
    ("drugs expiring next month", "cheapest drug"): ["Insulin"],
}
OF_THE_DESK = {
    ("tickets closed last month", "closed tickets last month", "email tickets", "tickets with over 5 hours"): [1],
    ("tickets closed by Bo",): [2],
    ("which agent closed the most tickets last month",): ["Ann Lee"],
    ("tickets opened last month",): [2, 3],
    ("open tickets older than 30 days", "open tickets over 30 days old"): [3],
    ("unassigned tickets", "new tickets", "未分配的工单", "check ticket 4, the firm is on the phone"): [4],
    ("tickets about VPN",): [2, 1],
    ("new firms this year", "top firm by tickets"): ["Globex"],
    ("firms with no tickets in 7 days",): ["Globex"],
}


@pytest.fixture
def asker(request, tmp_path):
    script, model = request.param
    with closing(sqlite3.connect(tmp_path / "data.db")) as connection:
        connection.executescript(script)
    with Asker(f"sqlite:///{tmp_path}/data.db", model, NOW) as asker:
        yield asker


@pytest.mark.parametrize(
    ("asker", "answers"), [(CLINIC, OF_THE_CLINIC), (DESK, OF_THE_DESK)], indirect=["asker"], ids=["clinic", "desk"]
)
def test_everyday_questions(asker, answers):
    for texts, expected in answers.items():
        for text in texts:
            understood = asker.read(text)
            assert understood and understood.intent, (text, understood)
            assert [row[0] for row in asker.run(understood.intent.params).rows] == expected, text


@pytest.mark.parametrize("asker", [CLINIC], indirect=True, ids=["clinic"])
def test_a_rate_or_a_count_of_visits_does_not_follow_a_list_of_doctors(asker):
    for text in ("no show rate by doctor", "how many no-shows"):
        assert asker.read("list doctors", text).intent.params == asker.read(text).intent.params, text


@pytest.mark.parametrize("asker", [CLINIC], indirect=True, ids=["clinic"])
def test_a_period_that_fits_two_dates_is_asked_about(asker):
    options = asker.read("how many patients last month").options
    assert [asker.run(intent.params).rows for _, intent in options] == [[(2,)], [(1,)]]


@pytest.mark.parametrize("asker", [CLINIC], indirect=True, ids=["clinic"])
def test_an_adjective_does_not_reach_a_hidden_field(asker):
    asker.ctx.hidden_fields = frozenset({"salary", "age", "unit_cost"})
    for text in ("highest paid doctor", "youngest patient", "patients older than 65", "cheapest drug"):
        assert asker.read(text).declined, text


@pytest.mark.parametrize("asker", [DESK], indirect=True, ids=["desk"])
def test_what_would_go_by_another_date_or_an_unknown_size_is_not_guessed(asker):
    for text in ("tickets closed by month", "tickets closed this month vs last month"):
        assert asker.read(text).declined, text
    assert next(label for label, _ in asker.read("biggest firm").options) == "number of tickets"
