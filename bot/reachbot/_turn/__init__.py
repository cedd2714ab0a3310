"""One turn: from a stored message to its replies, in one commit.

`intake` stores a message and `worker` takes it up. `answering` gives it to `commands`, `by_matcher` or `model`, each of
which works with a `turn`, and `finishing` stages the replies.
"""
