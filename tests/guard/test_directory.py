import pytest

from reachbot import Chat, ToolError
from reachbot._config.schema import Tenant
from reachbot._guard.directory import Directory
from reachbot._types.origin import Origin

TENANT = Tenant.model_validate(
    {
        "channels": {"slack": {"type": "slack", "default_roles": ["staff"]}},
        "roles": {"staff": {}, "support": {"inherits": ["staff"]}},
        "users": {
            "alice": {"name": "Alice Chen", "aliases": ["陈经理"], "roles": ["support"], "accounts": {"slack": "U1"}},
            "awong": {"name": "Alice Wong", "email": "wong@example.com"},
            "gone": {"roles": ["support"], "accounts": {"slack": "U2"}, "disabled": True},
        },
    }
)
DIRECTORY = Directory(TENANT, {key: user.accounts for key, user in TENANT.users.items()}, ["terminal"])


@pytest.mark.parametrize(
    ("account", "traits", "roles"),
    [
        ("U1", {}, {"support", "staff"}),
        ("U9", {"member": True}, {"staff"}),
        ("U9", {"member": False}, set()),
        ("U2", {"member": True}, set()),
        ("U1", {"member": True, "anonymous": True}, set()),
        ("alice", {"member": False}, set()),
    ],
    ids=["listed", "member", "outsider", "disabled", "anonymous", "named like a user"],
)
def test_roles_come_from_the_list_or_from_membership(account, traits, roles):
    assert DIRECTORY.identify(Origin(channel="slack", chat=Chat(id="D1"), account=account, **traits)).roles == roles


@pytest.mark.parametrize(
    ("name", "key"), [("alice", "alice"), ("@alice  CHEN", "alice"), ("陈经理", "alice"), ("Wong@example.com", "awong")]
)
def test_a_recipient_is_found_as_people_write_it(name, key):
    assert DIRECTORY.recipient(name).id == key


@pytest.mark.parametrize(
    ("name", "code"),
    [("Alice", "AMBIGUOUS_RECIPIENT"), ("gone", "UNKNOWN_RECIPIENT"), ("x@evil.example", "UNKNOWN_RECIPIENT")],
)
def test_a_recipient_is_never_guessed(name, code):
    with pytest.raises(ToolError) as raised:
        DIRECTORY.recipient(name)
    assert raised.value.code == code
