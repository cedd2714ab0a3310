"""The one door that every call passes: confirmations, approvals, the ledger and the executor.

- Making a call: `door`, `checkpoint`, then `executor` with its `breaker`, `context` and `results`, to an `outcome`.
- A stored call: `proposals`, `ledger`, `cards`, `decisions`, `approvals`, `runner`, `tasks`, `closing`, `unknowns`.
- Calls that nobody typed: `scheduling`, `schedules`, `timing`, `unattended`.
- Replies: `wording`, `excerpts`, `post`, `inbox`, `undelivered`.
- Used by all: `workspace`, `queues`, `committing`.
"""
