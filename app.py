"""The dashboard's entry point: navigation, and the layout shared by every page."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from pages.components.layout import render_layout
from pages.server.downloads import DOWNLOAD_ROUTE
from pages.server.quotas import Quota
from pages.server.session_cookies import AuthMiddleware, print_owner_url
from pages.server.worker_pool import close_workers, get_worker

LOGO_PATH = Path(__file__).parent / "pages" / "components" / "logo.svg"


def main() -> None:
    # The browser would fetch a Material icon for its tab from Google.
    st.set_page_config(page_title="mlcore", page_icon="📈", layout="wide")
    st.logo(str(LOGO_PATH), size="large")
    try:
        render_layout()
    finally:
        get_worker()  # Start the worker after the first render, so as not to delay it.


@contextlib.asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    Quota.from_environment()  # An invalid limit fails at startup, not in a session.
    print_owner_url()
    try:
        yield
    finally:
        close_workers()


# Passing a function stops a deep link from running a script in pages/ without this layout.
app = st.App(
    main, lifespan=lifespan, routes=[DOWNLOAD_ROUTE], middleware=[Middleware(AuthMiddleware)]
)

if __name__ == "__main__" and st.runtime.exists():
    main()  # AppTest runs this file as a plain script.
