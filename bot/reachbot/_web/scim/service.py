"""The protocol, which scim2-server implements, with the leniency that Okta and Entra ID need."""

import asyncio
import json
from contextlib import suppress

from aiohttp import web
from scim2_models import (
    AuthenticationScheme,
    Bulk,
    ChangePassword,
    ETag,
    Filter,
    Group,
    Patch,
    ResourceType,
    SCIMException,
    ScimPolicy,
    ScimProvider,
    ServiceProviderConfig,
    Sort,
    User,
)
from scim2_server.handler import ScimHandler
from scim2_server.requests import ScimRequest
from scim2_server.responses import ScimResponse
from scim2_server.service import ScimService

from reachbot._calls.people.changes import DirectoryCommit, change_directory
from reachbot._calls.workspace import Workspace
from reachbot._store.protocol import Record
from reachbot._web.scim.dialects import standard
from reachbot._web.scim.models import EnterpriseUser
from reachbot._web.scim.storage import LARGEST_PAGE, DirectoryStorage

_SERVICE = ScimService(
    ScimProvider(
        models=[User, EnterpriseUser, Group],
        resource_types=[ResourceType.from_resource(User[EnterpriseUser]), ResourceType.from_resource(Group)],
        config=ServiceProviderConfig(
            patch=Patch(supported=True),
            bulk=Bulk(supported=False, max_operations=0, max_payload_size=0),
            filter=Filter(supported=True, max_results=LARGEST_PAGE),
            change_password=ChangePassword(supported=False),
            sort=Sort(supported=False),
            etag=ETag(supported=False),
            authentication_schemes=[
                AuthenticationScheme(
                    type=AuthenticationScheme.Type.oauthbearertoken, name="Token", description="directory.scim.token"
                )
            ],
        ),
        policy=ScimPolicy(
            unknown=ScimPolicy.Unknown.ignore,
            remove_value_as_filter=ScimPolicy.RemoveValue.apply,
            unmatched_path_filter=ScimPolicy.UnmatchedPathFilter.create,
        ),
    )
)


async def answer(workspace: Workspace, request: web.Request, body: bytes) -> web.Response:
    site = workspace.config.server.public_url or f"{request.scheme}://{request.host}"
    asked = ScimRequest(
        method=request.method,
        base_url=f"{site.rstrip('/')}/scim/v2/{workspace.name}",
        path="/" + request.match_info["path"],
        query=dict(request.query),
        headers=list(request.headers.items()),
        body=await asyncio.to_thread(_in_standard_shape, body),
    )

    loop = asyncio.get_running_loop()

    def read(key: str) -> Record | None:
        return asyncio.run_coroutine_threadsafe(workspace.store.get(key), loop).result()

    async def handle(change: DirectoryCommit) -> ScimResponse:
        # A group is read and checked whole for each change, which takes seconds if it has tens of thousands.
        return await asyncio.to_thread(ScimHandler(_SERVICE, DirectoryStorage(change, read)).handle, asked)

    try:
        if request.method == "GET" or asked.path.endswith(".search"):
            await workspace.directory.stored.catch_up(workspace.store)
            response = await handle(DirectoryCommit(workspace))
        else:
            response = await change_directory(workspace, handle)
    except SCIMException as error:
        response = _SERVICE.error_response(error)
    content = None if response.body is None else json.dumps(response.body).encode()
    return web.Response(status=response.status, body=content, headers=response.headers)


def _in_standard_shape(body: bytes) -> bytes:
    with suppress(ValueError, RecursionError):  # The service says what is wrong with it.
        if isinstance(parsed := json.loads(body), dict):
            return json.dumps(standard(parsed)).encode()
    return body
