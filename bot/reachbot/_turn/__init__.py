"""One turn: from a stored message to its replies, in one commit.

- In and out: `intake`, `events`, `worker`, `finishing`, `result`, `client`.
- Who answers: `answering` picks `commands`, `by_matcher` or `by_model`, each of which works with a `turn`.
- Asking a model: `prompting`, `consultation`, `budget`.
- Reading a message: `language`, `recurrence`, `choices`.
- What is kept of a person: `transcript`, `recall`, `sensitive`, `passes`, `erasing`.
- `assistant` is one tenant with its matcher and models.
"""
