"""Every error is `{"error": {"code", "message"}}`."""

from collections.abc import Mapping

from aiohttp import web
from aiohttp.typedefs import Handler
from loguru import logger

from reachbot._calls.workspace import new_trace_id
from reachbot._types.channel import UnavailableError

_NO_ROUTE = "There is no such route. The pages are /chat/<tenant> and /admin/<tenant>; /openapi.json has the API."
MAY_BE_STORED = "The store did not answer, so this may or may not have been stored."
RETRY_SOON = {"Retry-After": "1"}


class HttpError(Exception):
    def __init__(self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.response = web.json_response({"error": {"code": code, "message": message}}, status=status, headers=headers)


def unavailable(request: web.Request, cause: UnavailableError, message: str, headers: Mapping[str, str]) -> HttpError:
    logger.warning("answered 503 on {}: {}", request.path, cause)
    return HttpError(503, "unavailable", message, headers)


@web.middleware
async def as_json_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except HttpError as error:
        return error.response
    except UnavailableError as error:
        if request.method in ("GET", "HEAD"):
            return unavailable(request, error, "The store did not answer. Please try again.", RETRY_SOON).response
        advice = "Send it again with the same id, and it will run only once."
        return unavailable(request, error, f"{MAY_BE_STORED} {advice}", RETRY_SOON).response
    except web.HTTPRequestEntityTooLarge:
        return HttpError(413, "too_large", "The body is over 1 MiB.").response
    except web.RequestPayloadError:
        return HttpError(400, "bad_request", "The body cannot be read.").response
    except web.HTTPMethodNotAllowed as error:
        allow = error.headers["Allow"]
        return HttpError(405, "method_not_allowed", f"This route takes {allow}.", {"Allow": allow}).response
    except web.HTTPError as error:
        message = _NO_ROUTE if error is request.match_info.http_exception else error.text or error.reason
        return HttpError(error.status, error.reason.lower().replace(" ", "_"), message).response
    except (web.HTTPException, ConnectionError):
        raise
    except Exception:  # noqa: BLE001 - the server's boundary
        trace_id = new_trace_id()
        logger.bind(trace=trace_id).exception("{} {} failed", request.method, request.path)
        return HttpError(500, "internal", f"Something broke. The trace id is {trace_id}.").response
