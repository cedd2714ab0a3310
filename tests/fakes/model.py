"""An OpenAI-compatible server on loopback that refuses what the chosen provider refuses.

    async with FakeModel("deepseek") as model:
        model.call("orders__get", order_id="SO-1").say("It has shipped.")
        ...  # point a client at model.url, or use model.settings()
        assert model.violations == []

Each request takes the next scripted answer. When none is left it goes to `respond`, a plain or async function from the
request's body, in Chat Completions' shape whichever API was called, to an answer;
the functions below make answers, and a string stands for `say`.
"""

import asyncio
import inspect
import itertools
import json
import re
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

from tests.fakes import model_responses
from tests.fakes.model_schemas import schema_faults

PROVIDERS = ("openai", "azure", "deepseek", "qwen", "gemini", "vllm", "ollama", "llama_cpp")

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_PARAMETERS = {
    *("model", "messages", "tools", "tool_choice", "parallel_tool_calls", "temperature", "top_p", "stop", "seed"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort", "response_format", "stream", "user"),
}
_AUDIO = ["flac", "m4a", "mp3", "mp4", "mpeg", "mpga", "oga", "ogg", "wav", "webm"]
_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id", "refusal"}
_OPENAI_OVERFLOW = "This model's maximum context length is {window} tokens. However, your messages resulted in {used}."
_OVERFLOW = {
    "qwen": "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, {window}]",
    "gemini": "The input token count ({used}) exceeds the maximum number of tokens allowed ({window}).",
    "llama_cpp": "request ({used} tokens) exceeds the available context size ({window} tokens), try increasing it",
}


@dataclass(frozen=True)
class Said:
    text: str | None = None
    calls: tuple = ()


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Raw:
    body: object


@dataclass(frozen=True)
class Hang:
    then: object = None


class Drop:
    pass


def say(text):
    return Said(text)


def call(name, /, **arguments):
    return Said(calls=((name, arguments),))


def calls(*several, text=None):
    """Each is a `call(...)` or a `(name, arguments)` pair, whose arguments may be a string to send as it is."""
    return Said(text, tuple(one.calls[0] if isinstance(one, Said) else one for one in several))


def fail(status=500, message="The server had an error.", headers=None):
    return Failure(status, message, headers or {})


def garbage(body=b"<html>Welcome to nginx!</html>"):
    """A 200 with these bytes, or with this value as JSON."""
    return Raw(body)


def hang(then=None):
    """No answer until `release()`, and then this one."""
    return Hang(then)


def drop():
    return Drop()


def _scripted(make):
    return lambda self, /, *args, **kwargs: self.script(make(*args, **kwargs))


def count_tokens(value):
    text = json.dumps(value, ensure_ascii=False)
    wide = sum(not character.isascii() for character in text) if not text.isascii() else 0
    return (len(text) - wide) // 4 + wide


class FakeModel:
    def __init__(self, provider="openai", context_window=128_000, *, respond=None, api_key=None):
        assert provider in PROVIDERS
        self.provider, self.context_window, self.respond, self.api_key = provider, context_window, respond, api_key
        self.requests = []
        """Every body, refused ones too."""
        self.headers = []
        self.paths = []
        self.violations = []
        """Why each refused request was refused, an overflow included."""
        self.answers = deque()
        self.recordings = []
        """The name and bytes of each file that came to be transcribed."""
        self._transcripts = deque()
        self._released = asyncio.Event()
        self._arrived = asyncio.Condition()
        self._numbers = itertools.count(1)
        self._reasoning = {}
        self._signatures = {"skip_thought_signature_validator"}

    async def __aenter__(self):
        app = web.Application(client_max_size=64 * 2**20)
        app.router.add_post("/v1/chat/completions", self._handle)
        app.router.add_post("/v1/responses", self._handle)
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_):
        self.release()
        await self._runner.cleanup()

    def settings(self, **more):
        """An entry for `models`."""
        own = {"base_url": self.url, "name": "fake", "provider": self.provider, "context_window": self.context_window}
        return own | ({"api_key": self.api_key} if self.api_key else {}) | more

    def script(self, *answers):
        self.answers.extend(answers)
        return self

    say, call, calls, fail = _scripted(say), _scripted(call), _scripted(calls), _scripted(fail)
    garbage, hang, drop = _scripted(garbage), _scripted(hang), _scripted(drop)

    def hear(self, *transcripts):
        """What the next recordings say: text, `fail(...)` or `garbage(...)`. After these, they are silent."""
        self._transcripts.extend(transcripts)
        return self

    def release(self):
        self._released.set()

    async def received(self, count, timeout=60):
        async with asyncio.timeout(timeout), self._arrived:
            await self._arrived.wait_for(lambda: len(self.requests) >= count)

    async def _handle(self, request):
        body = await request.json()
        self.requests.append(body)
        self.headers.append(request.headers)
        self.paths.append(request.path)
        async with self._arrived:
            self._arrived.notify_all()
        if self.api_key and request.headers.get("Authorization") != f"Bearer {self.api_key}":
            return self._refuse(f"Incorrect API key provided: {request.headers.get('Authorization', '')[7:]}", 401)
        if request.content_type != "application/json":
            return self._refuse("The body must be sent as application/json.", 415)
        checks = (self._parameter_faults, self._tool_faults, self._order_faults, self._message_faults)
        if request.path == "/v1/responses":
            if fault := next(model_responses.faults(body), None):
                return self._refuse(fault)
            body, checks = model_responses.as_chat_request(body), checks[1:]
        if fault := next((fault for check in checks for fault in check(body)), None):
            return self._refuse(fault)
        used = count_tokens([body["messages"], body.get("tools")])
        if used > self.context_window:
            if self.provider != "ollama":
                wording = _OVERFLOW.get(self.provider, _OPENAI_OVERFLOW)
                return self._refuse(wording.format(used=used, window=self.context_window))
            self.violations.append("The prompt was cut without a word.")
        if not (self.answers or self.respond):
            return self._refuse("The script has no answer left.")
        return await self._deliver(request, self.answers.popleft() if self.answers else self.respond, body, used)

    async def _transcribe(self, request):
        self.headers.append(request.headers)
        if self.api_key and request.headers.get("Authorization") != f"Bearer {self.api_key}":
            return self._refuse("Incorrect API key provided.", 401)
        form = await request.post()
        if not (form.get("model") and isinstance(upload := form.get("file"), web.FileField)):
            return self._refuse("'model' and 'file' are required, as multipart/form-data.")
        with upload.file as file:
            self.recordings.append((upload.filename, file.read()))
        if upload.filename.rpartition(".")[2] not in _AUDIO:
            return self._refuse(f"Invalid file format. Supported formats: {_AUDIO}")
        heard = self._transcripts.popleft() if self._transcripts else ""
        return await self._deliver(request, Raw({"text": heard}) if isinstance(heard, str) else heard, {}, 0)

    async def _deliver(self, request, answer, body, used):
        if callable(answer):
            answer = answer(body)
        if inspect.isawaitable(answer):
            answer = await answer
        match answer:
            case Hang(then):
                await self._released.wait()
                return await self._deliver(request, then or fail(504), body, used)
            case Drop():
                request.transport.abort()
                return web.Response()
            case Failure(status, message, headers):
                return self._error(status, message, headers)
            case Raw(bytes(data)):
                return web.Response(body=data, content_type="application/json")
            case Raw(value):
                return web.json_response(value)
        completion = self._completion(say(answer) if isinstance(answer, str) else answer, body, used)
        return web.json_response(model_responses.answer(completion) if request.path == "/v1/responses" else completion)

    def _refuse(self, message, status=400):
        self.violations.append(message)
        return self._error(status, message)

    def _error(self, status, message, headers=None):
        error = {"error": {"message": message, "type": "invalid_request_error" if status < 500 else "server_error"}}
        return web.json_response([error] if self.provider == "gemini" else error, status=status, headers=headers)

    def _completion(self, said, body, used):
        message = {"role": "assistant", "content": said.text}
        made = [self._call(name, arguments) for name, arguments in said.calls]
        if made:
            message["tool_calls"] = made
        thought = f"Thought {next(self._numbers)}."
        if self.provider == "deepseek":
            message["reasoning_content"] = thought
            self._reasoning.update({one["id"]: thought for one in made})
        elif self.provider in {"vllm", "ollama"}:
            message["reasoning"] = thought
        elif self.provider == "llama_cpp":
            message["content"] = f"<think>{thought}</think>\n\n{said.text or ''}"
        elif self.provider == "gemini" and made:
            self._signatures.add(signature := f"signature-{next(self._numbers)}")
            made[0]["extra_content"] = {"google": {"thought_signature": signature}}
        finish = {"gemini": "stop", "ollama": None}.get(self.provider, "tool_calls" if made else "stop")
        output = count_tokens(message)
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {"prompt_tokens": used, "completion_tokens": output, "total_tokens": used + output},
        }

    def _call(self, name, arguments):
        if self.provider == "llama_cpp":  # As some builds have: no id, and the arguments as an object.
            return {"type": "function", "function": {"name": name, "arguments": arguments}}
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        return {"id": f"call_{next(self._numbers)}", "type": "function", "function": {"name": name, "arguments": text}}

    def _parameter_faults(self, body):
        if not (body.get("model") and body.get("messages")):
            yield "'model' and 'messages' are required."
        if self.provider in {"openai", "azure"}:
            yield from (f"Unrecognized request argument supplied: {key}" for key in body.keys() - _PARAMETERS)
            if "max_tokens" in body:
                yield "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
            if "astra" in body["model"] and body.get("reasoning_effort") == "none":
                yield "Unsupported value: 'reasoning_effort' does not support 'none' with this model."
            if body.get("tools") and re.search(r"5\.6|astra", body["model"]) and body.get("reasoning_effort") != "none":
                yield (
                    f"Function tools with reasoning_effort are not supported for {body['model']} "
                    "in /v1/chat/completions. To use function tools, use /v1/responses "
                    "or set reasoning_effort to 'none'."
                )
        elif self.provider in {"deepseek", "ollama"} and "max_completion_tokens" in body:
            yield "Unknown parameter: max_completion_tokens"
        if self.provider in {"deepseek", "qwen"} and body.get("tool_choice", "auto") not in ("auto", "none"):
            yield "This tool_choice is not supported."
        if self.provider == "qwen" and body["model"].startswith("qwen3-") and body.get("enable_thinking") is not False:
            yield "parameter.enable_thinking must be set to false for non-streaming calls"

    def _tool_faults(self, body):
        if "tools" in body and not 0 < len(body["tools"] or ()) <= 128:
            yield "'tools' must have from 1 to 128 items."
        names = set()
        for tool in body.get("tools", ()):
            function = tool.get("function", {})
            name = function.get("name", "")
            if tool.get("type") != "function" or not _NAME.fullmatch(name):
                yield f"Invalid tool {name!r}: it needs type 'function' and a name that matches {_NAME.pattern}."
            if name in names or (self.provider == "qwen" and name == "search"):
                yield f"The tool name {name!r} is repeated or reserved."
            for fault in schema_faults(function.get("parameters", {"type": "object"}), self.provider):
                yield f"Invalid schema for function {name!r}: {fault}"
            names.add(name)

    def _order_faults(self, body):
        waiting = []
        for message in [*body["messages"], {"role": "user"}]:
            if message.get("role") == "tool":
                if message.get("tool_call_id") not in waiting:
                    yield "A message with role 'tool' must be a response to a preceding message with 'tool_calls'."
                waiting.remove(message["tool_call_id"])
            elif waiting:
                yield f"These tool_call_ids did not have response messages: {', '.join(waiting)}"
            else:
                waiting = [str(one.get("id")) for one in message.get("tool_calls") or ()]
                if len(set(waiting)) < len(waiting):
                    yield "Duplicate value for 'tool_call_id'."

    def _message_faults(self, body):
        for index, message in enumerate(body["messages"]):
            role, content = message.get("role"), message.get("content")
            if role not in {"system", "user", "assistant", "tool"}:
                yield f"Invalid role in messages[{index}]."
            if not _is_content(content, role) and not (content is None and message.get("tool_calls")):
                yield f"Invalid content in messages[{index}]: expected a string, or a list of parts."
            if role == "system" and index and self.provider in {"qwen", "vllm", "llama_cpp"}:
                yield "System message must be at the beginning."
            if self.provider in {"openai", "azure", "gemini"} and (unknown := message.keys() - _FIELDS):
                yield f"Unknown field in messages[{index}]: {sorted(unknown)}"
            if "tool_calls" in message:
                yield from self._call_faults(message)

    def _call_faults(self, message):
        if not message["tool_calls"]:
            yield "'tool_calls' cannot be empty."
        for one in message["tool_calls"]:
            function = one.get("function", {})
            if not 0 < len(one.get("id") or "") <= 40 or not _NAME.fullmatch(function.get("name", "")):
                yield "A tool call needs an id of at most 40 characters and a valid name."
            if one.get("type") != "function" or not _is_json_object(function.get("arguments")):
                yield "A tool call needs type 'function', and arguments that are a JSON object in a string."
            if "extra_content" in one and self.provider != "gemini":
                yield "Unknown field in a tool call: extra_content"
        first = message["tool_calls"][0]
        reasoning = message.get("reasoning_content")
        if self.provider == "deepseek" and (
            reasoning is None or reasoning != self._reasoning.get(first["id"], reasoning)
        ):
            yield "The reasoning_content in the thinking mode must be passed back to the API."
        signature = first.get("extra_content", {}).get("google", {}).get("thought_signature")
        if self.provider == "gemini" and signature not in self._signatures:
            yield "Function call is missing a thought_signature in functionCall parts."


def _is_content(content, role):
    kinds = {"text", "image_url"} if role == "user" else {"text"}
    if isinstance(content, list):
        return all(part.get("type") in kinds and part.keys() == {"type", part["type"]} for part in content)
    return isinstance(content, str)


def _is_json_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except (TypeError, ValueError):
        return False
