"""A notes server on the official SDK. It speaks stdio, or with the argument `http` prints the port that it serves."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from starlette.responses import Response

server = MCPServer("notes", log_level="CRITICAL")
notes = []


@server.tool()
def search(words: str) -> dict[str, list[str]]:
    """Search the notes."""
    return {"notes": [note for note in notes if words in note]}


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(text: str) -> dict[str, int]:
    """Add a note."""
    if not text.strip():
        raise ToolError("A note cannot be empty.")
    notes.append(text)
    return {"count": len(notes)}


@server.tool()
def about(ctx: Context) -> dict[str, object]:
    """Who runs, and for whom."""
    return {"pid": os.getpid(), "environment": sorted(os.environ), "user": ctx.request_context.meta["reachbot/user"]}


@server.tool(structured_output=False)
def search_everything(size: int) -> str:
    """A long answer."""
    return "x" * size


@server.tool()
def learn() -> str:
    """Start to offer another tool."""
    server.add_tool(search, name="find")
    return "done"


@server.tool()
async def wait() -> str:
    """Never answer."""
    await asyncio.Event().wait()


@server.tool()
def crash() -> str:
    """Die in the middle of a call."""
    os._exit(1)


def serve_http():
    app = server.streamable_http_app()

    async def signed_in(scope, receive, send):
        allowed = scope["type"] != "http" or dict(scope["headers"]).get(b"authorization") == b"Bearer wiki_token"
        await (app if allowed else Response(status_code=401))(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(signed_in, log_level="critical")).run([listener])


if __name__ == "__main__":
    serve_http() if sys.argv[1:] == ["http"] else server.run()
