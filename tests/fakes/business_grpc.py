"""A stock service on a real gRPC server, with reflection."""

from contextlib import asynccontextmanager

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2
from grpc_reflection.v1alpha import reflection

_FILE = """
name: "shop.proto" package: "shop" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
message_type { name: "Item" field { name: "sku" number: 1 type: TYPE_STRING } }
message_type {
  name: "Level"
  field { name: "on_hand" number: 1 type: TYPE_INT32 }
  field { name: "counted" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "note" number: 3 type: TYPE_STRING }
}
service {
  name: "Stock"
  method { name: "Get" input_type: ".shop.Item" output_type: ".shop.Level" }
  method { name: "Watch" input_type: ".shop.Item" output_type: ".shop.Level" server_streaming: true }
}
"""


class Stock:
    """`Get` knows SKU-12. A status's name as the SKU fails with it, and `huge` answers with 11 MB."""

    def __init__(self):
        self.calls = []
        self.token = None
        self.delay = None
        """An async function that each call waits for."""
        self._pool = descriptor_pool.DescriptorPool()
        self._pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
        self._pool.Add(text_format.Parse(_FILE, descriptor_pb2.FileDescriptorProto()))
        self._item, self._level = (
            message_factory.GetMessageClass(self._pool.FindMessageTypeByName(name))
            for name in ("shop.Item", "shop.Level")
        )

    @asynccontextmanager
    async def serving(self, credentials=None, reflects=True):
        get = grpc.unary_unary_rpc_method_handler(self._get, self._item.FromString, self._level.SerializeToString)
        server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("shop.Stock", {"Get": get})])
        if reflects:
            reflection.enable_server_reflection(["shop.Stock"], server, self._pool)
        address = "127.0.0.1:0"
        port = server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
        self.target = f"127.0.0.1:{port}"
        await server.start()
        try:
            yield self
        finally:
            await server.stop(None)

    async def _get(self, item, context):
        self.calls.append(metadata := dict(context.invocation_metadata()))
        if self.delay:
            await self.delay(item)
        if self.token and metadata.get("authorization") != f"Bearer {self.token}":
            await context.abort(grpc.StatusCode.UNAUTHENTICATED)
        if item.sku == "huge":
            return self._level(note="x" * 11_000_000)
        if item.sku != "SKU-12":
            await context.abort(grpc.StatusCode.__members__.get(item.sku, grpc.StatusCode.NOT_FOUND), "As asked")
        return self._level(on_hand=0, counted={"seconds": 86400})
