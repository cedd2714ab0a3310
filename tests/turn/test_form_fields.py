"""What is typed into a form's fields."""

from types import SimpleNamespace

from reachbot._turn.forms.fields import read_fields
from reachbot._types.messages import FormField


def test_a_word_in_a_field_for_an_email_address_is_a_mistake_there():
    authorizer = SimpleNamespace(request=SimpleNamespace(language="en"), workspace=None)
    tool = SimpleNamespace(properties={"to": {"type": "string", "format": "email"}})
    _, filled = read_fields(authorizer, tool, {"to": FormField(name="to", label="To")}, {}, {"to": "nope"})
    assert (filled["to"].value, filled["to"].error) == ("nope", "Enter an email address, such as name@example.com.")
