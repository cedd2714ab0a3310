import pytest

from reachbot._audit.entries import MASK, masked_arguments


@pytest.mark.parametrize(
    "name", ["password", "token", "access_token", "accessToken", "X-Auth-Token", "X-Api-Key", "apiKey", "private_key"]
)
def test_an_argument_named_like_a_secret_is_masked_in_any_style(name):
    assert masked_arguments({"rows": [{name: "hunter2"}]}, ()) == {"rows": [{name: MASK}]}


def test_other_arguments_are_kept():
    arguments = {"max_tokens": 5, "key": "OPS-1", "passenger": "Li", "tokenizer": "bpe"}
    assert masked_arguments(arguments, ()) == arguments
