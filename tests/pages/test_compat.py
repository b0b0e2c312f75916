"""Pin the private Streamlit interfaces that the dashboard uses, so that an upgrade fails here."""

import ast

import pytest
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.util import patch_config_options

from pages.server import _compat
from tests.processes import ROOT


@pytest.mark.parametrize(
    ("host", "expected"),
    [("localhost:8501", True), ("a.example.com", True), ("example.org", False), (None, False)],
)
def test_host_is_checked_against_allowed_hosts(host, expected):
    with patch_config_options({"server.allowedHosts": ["localhost", "*.example.com"]}):
        assert _compat.is_host_allowed(host) is expected


def test_server_url_has_configured_port_and_base_path():
    options = {"browser.serverPort": 8600, "server.port": 8600, "server.baseUrlPath": "models"}
    with patch_config_options(options):
        assert _compat.get_server_url("localhost") == "http://localhost:8600/models"


def test_fragments_are_unregistered():
    def run_script():
        import streamlit as st
        from streamlit.runtime.scriptrunner import get_script_run_ctx

        from pages.server._compat import unregister_fragments

        storage = get_script_run_ctx().fragment_storage
        st.fragment(lambda: None, run_every=1)()
        [fragment_id] = storage.ids_registered_after(0)
        st.text(storage.contains(fragment_id))
        unregister_fragments()
        st.text(storage.contains(fragment_id))

    app = AppTest.from_function(run_script, default_timeout=60).run()
    assert [element.value for element in app.text] == ["True", "False"]


def test_only_compat_module_imports_streamlit_submodules():
    def list_imported_modules(path):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        return [node.module for node in nodes if isinstance(node, ast.ImportFrom)] + [
            alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names
        ]

    importers = [
        path.name
        for path in [ROOT / "app.py", *ROOT.glob("pages/**/*.py")]
        if any(module.startswith("streamlit.") for module in list_imported_modules(path))
    ]
    assert importers == ["_compat.py"]
