"""One turn: from a stored message to its replies, in one commit.

`intake` stores a message and `worker` takes it up. `answering` tries the chat `commands`; otherwise `understanding` or
the `model` turns the message into `TaskIntent`s, and `intent_dispatcher` acts on them. `finishing` stages the answer.
"""
