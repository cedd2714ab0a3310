"""An MCP server of the 2025 protocol that lists any tools, as servers in other languages do and the SDK's cannot.

Run as a program, it speaks stdio and lists the tools in `tools.json`. A call answers with its name and arguments.
"""

import json
import sys
from pathlib import Path


def answer(message, tools):
    """`tools` maps a name to its schema. A notification gets None."""
    if "id" not in message:
        return None
    match message["method"]:
        case "initialize":
            about = {"name": "plain", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        case "tools/list":
            result = {"tools": [{"name": name, "inputSchema": schema} for name, schema in tools.items()]}
        case "tools/call":
            result = {
                "content": [],
                "structuredContent": {key: message["params"].get(key) for key in ("name", "arguments")},
            }
        case _:
            return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "Method not found"}}
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


def over_http(tools, on_call=None):
    """An answer for `Business.on`. `on_call` takes the place of a tool's own answer."""
    from aiohttp import web

    def respond(seen):
        if seen.method != "POST":
            return web.Response(status=405)
        if on_call and seen.json.get("method") == "tools/call":
            return on_call(seen)
        return answer(seen.json, tools) or web.Response(status=202)

    return respond


if __name__ == "__main__":
    for line in sys.stdin:
        if reply := answer(json.loads(line), json.loads(Path("tools.json").read_text())):
            print(json.dumps(reply), flush=True)
