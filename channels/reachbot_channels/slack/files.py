"""The files that people attach."""

from pydantic import SecretStr

from reachbot import Attachment, File, SendError
from reachbot_channels._common.downloads import as_file, download, fetching, is_page
from reachbot_channels.slack.api import WebApi
from reachbot_channels.slack.payloads import SharedFile

READ_SCOPE = "files:read"

_HOSTS = r"([\w-]+\.)*slack(-gov)?\.com"


async def fetch(api: WebApi, token: SecretStr, attachment: Attachment, limit: int) -> File:
    with fetching(attachment, limit):
        if "/" not in attachment.reference:  # An event from Slack Connect gives only the file's id.
            attachment = await _look_up(api, attachment.reference)
        bearer = {"Authorization": f"Bearer {token.get_secret_value()}"}
        # The sign-in page must be told from a file that is too large, so a small limit does not cut it short.
        response = await download(api.session, attachment.reference, max(limit, 2**18), hosts=_HOSTS, headers=bearer)
        if response.status == 200 and is_page(response, "text/html"):
            raise SendError("refused", f"Slack sent its sign-in page for the file: the bot needs {READ_SCOPE}")
        return as_file(attachment, response, limit)


async def _look_up(api: WebApi, file_id: str) -> Attachment:
    answer = await api.call("files.info", repeatable=True, data={"file": file_id})
    try:
        return SharedFile.model_validate(answer.get("file")).attachment()
    except ValueError:
        raise SendError("never_sent", "files.info: the answer is malformed") from None
