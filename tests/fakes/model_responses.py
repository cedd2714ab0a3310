"""The Responses API, as a layer over the fake model's Chat Completions."""

_PARAMETERS = {"model", "input", "tools", "tool_choice", "max_output_tokens", "reasoning", "store", "include"}
_PARAMETERS |= {"instructions", "temperature", "top_p", "parallel_tool_calls", "text"}
_FIELDS = {
    "message": {"type", "role", "content"},
    "function_call": {"type", "call_id", "name", "arguments"},
    "function_call_output": {"type", "call_id", "output"},
    "reasoning": {"type", "id", "summary", "encrypted_content"},
}


def faults(body):
    yield from (f"Unknown parameter: '{key}'." for key in body.keys() - _PARAMETERS)
    for tool in body.get("tools", ()):
        if "name" not in tool:
            yield "Missing required parameter: 'tools[0].name'."
    for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
        kind = item.get("type", "message")
        if item.keys() | {"type"} != _FIELDS.get(kind) or item.get("role") == "tool":
            yield f"Invalid input item of type {kind!r}: {sorted(item)}"
        if kind == "reasoning" and following.get("type") != "function_call" and following.get("role") != "assistant":
            yield "An item of type 'reasoning' was provided without its required following item."
        if isinstance(item.get("content"), list):
            for part in item["content"]:
                if not isinstance(part.get({"input_text": "text", "input_image": "image_url"}.get(part["type"])), str):
                    yield f"Invalid content part of type {part['type']!r}."


def as_chat_request(body):
    messages = []
    for item in body["input"]:
        match item.get("type", "message"):
            case "message":
                messages.append({"role": item["role"], "content": _content(item["content"])})
            case "function_call":
                if messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": None})
                function = {"name": item["name"], "arguments": item["arguments"]}
                call = {"id": item["call_id"], "type": "function", "function": function}
                messages[-1].setdefault("tool_calls", []).append(call)
            case "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
    tools = [{"type": tool["type"], "function": tool} for tool in body.get("tools", ())]
    return {"model": body["model"], "messages": messages, **({"tools": tools} if "tools" in body else {})}


def _content(content):
    if isinstance(content, str):
        return content
    return [
        {"type": "text", "text": part["text"]}
        if "text" in part
        else {"type": "image_url", "image_url": {"url": part["image_url"]}}
        for part in content
    ]


def answer(completion):
    message, usage = completion["choices"][0]["message"], completion["usage"]
    output = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed-thoughts"}]
    if message["content"]:
        content = [{"type": "output_text", "text": message["content"], "annotations": []}]
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": content})
    for call in message.get("tool_calls", ()):
        output.append({"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"], **call["function"]})
    return {
        "id": "resp_1",
        "object": "response",
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "output": output,
        "usage": {"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]},
    }
