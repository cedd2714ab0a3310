"""Lessons as the part of a config that would make them unnecessary."""

import json
from collections.abc import Collection

from reachbot._teaching.lessons import Lessons


def as_config(lessons: Lessons, mcp_servers: Collection[str]) -> str:
    """YAML for a tenant, in which a `${` stays text."""
    own: list[str] = []
    served: dict[str, list[str]] = {}
    for tool in sorted({lesson.tool for lesson in lessons}):
        texts = [lesson.text.replace("${", "$${") for lesson in lessons if lesson.tool == tool]
        examples = ["more_examples:", *(f"  - {json.dumps(text, ensure_ascii=False)}" for text in texts)]
        server, _, name = tool.partition(".")
        if server in mcp_servers:
            lines = served.setdefault(server, [f"  {server}:", "    tools:"])
            lines += [f"      {name}:", *(f"        {line}" for line in examples)]
        else:
            own += [f"  - name: {tool}", *(f"    {line}" for line in examples)]
    sections = {"tools:": own, "mcp_servers:": [line for lines in served.values() for line in lines]}
    return "".join(f"{line}\n" for key, lines in sections.items() if lines for line in (key, *lines))
