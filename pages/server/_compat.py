"""Every use of Streamlit's private interfaces. tests/pages/test_compat.py pins their behavior."""

from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.web.server import server_util
from streamlit.web.server.starlette import starlette_websocket


def is_host_allowed(host: str | None) -> bool:
    """Return whether the Host header `host` matches the option `server.allowedHosts`."""
    return starlette_websocket.is_host_allowed(host)


def get_server_url(host: str) -> str:
    """Return the app's URL on `host`, with the configured scheme, port and base path."""
    return server_util.get_url(host)


def unregister_fragments() -> None:
    """Unregister the session's fragments, so that Streamlit ignores their pending timers."""
    if context := get_script_run_ctx():
        context.fragment_storage.clear()
