"""A person's tools, served over MCP.

`routes` takes the request and `bearers` says whose it is. `server` hands it to the SDK, `listing` describes the tools,
and `calls` makes the call through the guard. Nothing here can answer a card.
"""
