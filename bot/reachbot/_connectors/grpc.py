"""`grpc`: one unary method, whose messages are learnt by reflection."""

import asyncio
import os
import ssl
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import json_format
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc import StatusCode
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest, ServerReflectionResponse
from loguru import logger
from pydantic import JsonValue

from reachbot._config.connectors import Grpc
from reachbot._config.credentials import proxy_for
from reachbot._connectors.answers import MAX_BYTES, Picker, read_answer, within_limits
from reachbot._connectors.failures import known, may_have_run, not_run, quoted, refusal
from reachbot._connectors.placeholders import Values, each_argument, placeholders
from reachbot._connectors.section import Connection, ConnectorSection, UnhealthyError
from reachbot._connectors.web import call_headers, tls_context
from reachbot._types.context import ToolContext, ToolError
from reachbot._types.intent import Arguments

_OPTIONS = (
    ("grpc.enable_retries", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", MAX_BYTES),
    ("grpc.max_reconnect_backoff_ms", 2000),
)
_REFUSALS = {"INVALID_ARGUMENT", "ALREADY_EXISTS", "FAILED_PRECONDITION", "OUT_OF_RANGE", "ABORTED"}


def connect(settings: Grpc, section: ConnectorSection) -> Connection:
    if unknown := sorted(settings.errors.keys() - StatusCode.__members__.keys()):
        raise section.error("write a gRPC status, such as NOT_FOUND", "errors", unknown[0])
    request = each_argument(section) if settings.request is None else settings.request
    sends = placeholders(section, request, "request")
    result = Picker(section, "result_path", settings.result_path)
    client = _Client(settings, section)

    async def run(context: ToolContext, arguments: Arguments) -> JsonValue:
        message = Values(section, context, arguments).fields(request)
        return result.result(await client.call(message, call_headers(context, writes=section.spec.writes)))

    return Connection(run=run, sends=sends, probe=client.probe)


class _Client:
    def __init__(self, settings: Grpc, section: ConnectorSection) -> None:
        self._settings = settings
        self._site = section
        self._signer = section.signer(settings.credential)
        self._service, self._name = settings.method.strip("/").split("/")
        self._method: MethodDescriptor | None = None
        proxy = proxy_for(settings.proxy, f"https://{settings.target}")
        options = (*_OPTIONS, ("grpc.http_proxy", proxy) if proxy else ("grpc.enable_http_proxy", 0))
        if settings.plaintext:
            self._channel = grpc.aio.insecure_channel(settings.target, options)
        else:
            self._channel = grpc.aio.secure_channel(settings.target, _credentials(settings, section), options)
        section.stack.push_async_callback(self._channel.close)

    async def probe(self) -> None:
        await self._prepared()

    async def call(self, fields: dict[str, JsonValue], headers: dict[str, str]) -> JsonValue:
        try:
            method = await self._prepared()
        except UnhealthyError as error:
            logger.warning("{} cannot be called: {}", self._site.spec.name, error)
            ready = self._channel.get_state() == grpc.ChannelConnectivity.READY
            raise not_run("misconfigured" if ready else "unreachable") from None
        pool = method.containing_service.file.pool
        try:
            request = json_format.ParseDict(fields, GetMessageClass(method.input_type)(), descriptor_pool=pool)
        except json_format.ParseError as error:
            self._method = None  # The server may have a newer message than the one that was learnt.
            raise refusal("refused", detail=quoted(str(error).partition("\n")[0])) from None
        try:
            stub: Any = self._channel.unary_unary(f"/{self._service}/{self._name}")
            answer = await self._signed(stub, request.SerializeToString(), headers)
            return await read_answer(len(answer), lambda: _as_json(method, answer))
        except grpc.aio.AioRpcError as error:
            raise self._failure(error) from None
        except (DecodeError, json_format.Error, TypeError):
            self._method = None
            raise may_have_run("unreadable_response") from None

    async def _signed(self, send: Any, request: Any, headers: dict[str, str], *, again: bool = True) -> Any:
        proof = await self._signer.proof()
        pairs = {**headers, **proof.headers, **proof.query}
        try:
            return await send(request, metadata=tuple((name.lower(), value) for name, value in pairs.items()))
        except grpc.aio.AioRpcError as error:
            rejected = error.code() == StatusCode.UNAUTHENTICATED
            if not (again and rejected and self._signer.renew(proof)):
                raise
        return await self._signed(send, request, headers, again=False)

    def _failure(self, error: grpc.aio.AioRpcError) -> ToolError:
        status = error.code().name
        usual: ToolError = may_have_run("backend_error", detail=status)
        if status in _REFUSALS:
            usual = refusal("refused", detail=quoted(error.details() or status))
        elif status in {"NOT_FOUND", "PERMISSION_DENIED"}:
            usual = refusal("not_found" if status == "NOT_FOUND" else "forbidden")
        elif status == "UNAUTHENTICATED":
            usual = not_run("sign_in_failed")
        elif status == "RESOURCE_EXHAUSTED" and "larger than max" in (error.details() or ""):
            return may_have_run("response_too_large")
        else:
            self._method = None
        return known(self._settings.errors[status], usual) if status in self._settings.errors else usual

    async def _prepared(self) -> MethodDescriptor:
        """Connects first, since UNAVAILABLE does not say whether a request was sent. Raises `UnhealthyError`."""
        try:
            async with asyncio.timeout(self._site.connect_timeout):
                await self._channel.channel_ready()
        except TimeoutError:
            raise UnhealthyError(f"cannot connect to {self._settings.target}; check it, tls and plaintext") from None
        if self._method is None:
            pool = DescriptorPool()
            await self._load(pool, {}, ServerReflectionRequest(file_containing_symbol=self._service))
            try:
                method = pool.FindMethodByName(f"{self._service}.{self._name}")
            except KeyError:
                raise UnhealthyError(f"{self._service} has no method {self._name}") from None
            if method.client_streaming or method.server_streaming:
                raise UnhealthyError(f"{self._name} streams, and only unary methods can be called")
            self._method = method
        return self._method

    async def _load(self, pool: DescriptorPool, files: dict[str, Any], request: ServerReflectionRequest) -> None:
        """Add a file to the pool, after those that it imports. `files` has None for each that is there."""
        if not (name := request.file_by_filename) or name not in files:
            received = [FileDescriptorProto.FromString(data) for data in await self._reflect(request)]
            files.update({file.name: file for file in received if file.name not in files})
            name = received[0].name
        if file := files[name]:
            files[name] = None
            for imported in file.dependency:
                await self._load(pool, files, ServerReflectionRequest(file_by_filename=imported))
            pool.Add(file)

    async def _reflect(self, request: ServerReflectionRequest) -> list[bytes]:
        for version in ("v1alpha", "v1"):  # Their messages are the same.
            stub: Any = self._channel.stream_unary(f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo")
            try:
                answer = await self._signed(stub, [request.SerializeToString()], {})
            except grpc.aio.AioRpcError as error:
                if error.code() == StatusCode.UNIMPLEMENTED:
                    continue
                raise UnhealthyError(f"reflection failed with {error.code().name}") from None
            except ToolError:
                raise UnhealthyError("the credential has no token") from None
            if files := ServerReflectionResponse.FromString(answer).file_descriptor_response.file_descriptor_proto:
                return list(files)
            raise UnhealthyError(f"the server does not know {request.file_by_filename or self._service}")
        raise UnhealthyError("the server does not offer reflection")


def _as_json(method: MethodDescriptor, answer: bytes) -> JsonValue:
    fields = json_format.MessageToDict(
        GetMessageClass(method.output_type).FromString(answer),
        always_print_fields_with_no_presence=True,
        preserving_proto_field_name=True,
        descriptor_pool=method.containing_service.file.pool,
    )
    return within_limits(fields)


def _credentials(settings: Grpc, section: ConnectorSection) -> grpc.ChannelCredentials:
    if not (tls := settings.tls):
        return grpc.ssl_channel_credentials(_named_authorities())
    tls_context(section, tls)  # It says what is wrong with the files, as gRPC would not.
    ca, key, cert = (path.read_bytes() if path else None for path in (tls.ca, tls.key or tls.cert, tls.cert))
    return grpc.ssl_channel_credentials(ca or _named_authorities(), key, cert)


def _named_authorities() -> bytes | None:
    """gRPC has its own list, and does not read `SSL_CERT_FILE`. The system's are added, so public ones still count."""
    if not (named := os.environ.get("SSL_CERT_FILE")) or "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH" in os.environ:
        return None
    system = ssl.get_default_verify_paths()
    files = [Path(named), Path(system.openssl_cafile), *Path(system.openssl_capath).glob("*.0")]
    return b"\n".join(file.read_bytes() for file in files if file.is_file()) or None
