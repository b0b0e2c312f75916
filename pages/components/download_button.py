"""A button that builds a file on click and starts its download."""

import uuid
from collections.abc import Callable
from typing import Any

import streamlit as st

from pages.components.bound_widgets import render_guarded_button
from pages.state.session import get_active_run, get_workspace

# The click reaches the script together with any text that was typed just before it. A plain link
# would race that text to the server.
START_DOWNLOAD_SCRIPT = """<script>
if (window.lastDownloadClick !== "{click_id}") {{
    window.lastDownloadClick = "{click_id}";
    Object.assign(document.createElement("a"), {{href: "{url}", download: ""}}).click();
}}
</script>"""


def render_download_button(
    label: str, file_name: str, build_content: Callable[[], bytes], **arguments: Any
) -> None:
    """Render a button that downloads `build_content()`. `arguments` go to `st.button`."""
    key = f"download_{file_name}"
    with st.container(width="content", gap=None):
        if not render_guarded_button(label, key=key, icon=":material/download:", **arguments):
            return
        with st.spinner("Preparing the file"):
            content = build_content()
        download = get_active_run().register_download(get_workspace().identity, file_name, content)
        script = START_DOWNLOAD_SCRIPT.format(click_id=uuid.uuid4().hex, url=download.relative_url)
        st.html(script, unsafe_allow_javascript=True)
