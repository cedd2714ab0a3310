import pytest

from reachbot._turn.language import language_of


@pytest.mark.parametrize(
    ("text", "before", "answering", "language"),
    [
        ("where is SO-2025-00001", "zh", False, "en"),
        ("查一下SO-2025-00001", "en", False, "zh"),
        ("send the sales report to 王芳", "zh", False, "en"),
        ("把 sales report 发给 Bob", "en", False, "zh"),
        ("SO-2025-00001", "zh", False, "zh"),
        ("Bob", "zh", True, "zh"),
        ("2", "en", True, "en"),
    ],
)
def test_a_reply_follows_the_language_of_its_message(text, before, answering, language):
    assert language_of(text, before, answering=answering) == language
