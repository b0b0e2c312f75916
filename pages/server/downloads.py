"""The route that serves each download to the browser that requested it."""

import mimetypes
import secrets
import weakref
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from pages.server.session_cookies import Credentials

ROUTE_NAME = "downloads"


@dataclass(frozen=True, eq=False)
class Download:
    """A file that is served for as long as its workspace holds a reference to it."""

    identity: str = field(repr=False)
    file_name: str  # One of the app's own ASCII names, never a user's text.
    content: bytes = field(repr=False)
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)

    def __post_init__(self) -> None:
        _downloads[self.token] = self

    @property
    def relative_url(self) -> str:
        return f"{ROUTE_NAME}/{self.token}/{self.file_name}"


_downloads: weakref.WeakValueDictionary[str, Download] = weakref.WeakValueDictionary()


async def serve_download(request: Request) -> Response:
    download = _downloads.get(request.path_params["token"])
    credentials = Credentials.from_request(request.cookies, request.headers)
    if download is None or not credentials.can_act_as(download.identity):
        return PlainTextResponse("File not found", 404)
    headers = {
        "content-disposition": f'attachment; filename="{download.file_name}"',
        "cache-control": "private, no-store",
        "x-content-type-options": "nosniff",
    }
    media_type = mimetypes.guess_file_type(download.file_name)[0] or "application/octet-stream"
    return Response(download.content, headers=headers, media_type=media_type)


# Streamlit does not put an app's own routes under server.baseUrlPath, so any prefix matches.
DOWNLOAD_ROUTE = Route(f"/{{prefix:path}}{ROUTE_NAME}/{{token}}/{{file_name}}", serve_download)
