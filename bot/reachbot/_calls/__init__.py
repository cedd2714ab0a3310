"""A tool call, from the guard's checks to its audit entry.

`tool_dispatcher` takes every call: `authorizer` applies the guard, a read runs at once, and a write is stored by
`requests`, which owns its cards and its life cycle. `runner` runs a confirmed write, and `presenter` words any outcome.
"""
