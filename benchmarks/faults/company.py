"""The config of the run. Every tenant has the same account ids, and every other one has a model."""

import base64
import json

from benchmarks.faults.scenario import ADMIN, APPROVERS, KINDS, PEOPLE, SCHEDULED
from benchmarks.faults.services import EVENT_KEY

_UNDO = {"tool": "shop.undo", "args": {"reference": "'UN-' ~ args.reference[3:]"}}


def write_config(path, scenario, store_url, slacks, model, witness_url):
    tenants = {name: _tenant(scenario, slack, f"{witness_url}/{name}") for name, slack in slacks.items()}
    for name in scenario.tenant_names[::2]:
        tenants[name]["models"] = {"main": model.settings(timeout=3, context_window=8000)}
    config = {
        "server": {"port": "${PORT}", "lease": scenario.lease},
        "store": "${STORE}",
        "logging": {"level": "warning"},
        "limits": {"messages_per_user": "1000/min"},
        "intent": {"direct_answers": False},
        "tenants": tenants,
    }
    path.write_text(json.dumps(config, indent=1))
    path.with_name(".env").write_text(f"PORT=0\nSTORE={store_url}\n")


def _tenant(scenario, slack, url):
    roles = {person: ["staff", "finance"] if person in APPROVERS else ["staff"] for person in PEOPLE} | {ADMIN: "admin"}
    return {
        "channels": {"slack": slack.settings},
        "roles": {"staff": {"allow": "shop.*"}, "finance": {}, "admin": {"console": True}},
        "users": {name: {"roles": held, "accounts": {"slack": slack.account(name)}} for name, held in roles.items()},
        "guard": [
            {"tools": "shop.refund", "approvers": {"roles": "finance"}},
            {"tools": ["shop.archive", "shop.count"], "confirm": False},
        ],
        "retention": {"confirmations": "2h"},
        "tools": [
            _tool(
                "track",
                url,
                "query",
                reply="Parcel {{ args.reference }} of {{ result.tenant }}, reading {{ result.reading }}.",
            ),
            *(_write(kind, url) for kind in ("refund", "archive", "event", "undo")),
            _write("pay", url, undo=_UNDO),
            _write("ship", url, undo=_UNDO, concurrency=2),  # So that a plan is still running when its stop comes.
            _write("export", url, background=True),
            {
                "name": "shop.count",
                "description": "Take stock.",
                "action": "update",
                "http": {"url": f"{url}/count", "body": {"reference": SCHEDULED, "by": "{user.id}"}},
            },
        ],
        "schedules": {SCHEDULED: {"every": scenario.period, "run_as": PEOPLE[1], "tool": "shop.count"}},
        "events": {
            "restock": {
                "secret": "whsec_" + base64.b64encode(EVENT_KEY).decode(),
                "run_as": PEOPLE[0],
                "tool": "shop.event",
                "args": {"reference": "{{ event.reference }}"},
            }
        },
    }


def _write(kind, url, **options):
    tool = _tool(kind, url, "update", reply="Done: {{ args.reference }} of {{ result.tenant }}.", **options)
    tool["http"]["body"] = {"reference": "{reference}", "by": "{user.id}"}
    return tool


def _tool(kind, url, action, **options):
    prefix, words = KINDS[kind]
    reference = {"type": "string", "pattern": rf"^{prefix}-\d+$"}
    return {
        "name": f"shop.{kind}",
        "description": words.format("by its number").capitalize() + ".",
        "action": action,
        "examples": [words.format(f"{prefix}-1"), "please " + words.format(f"{prefix}-22")],
        "parameters": {"type": "object", "properties": {"reference": reference}, "required": ["reference"]},
        "concurrency": 50,
        "http": {"url": f"{url}/{kind}"},
        **options,
    }
