"""Start the dashboard, from a checkout or from an installed wheel."""

import os
import secrets
from pathlib import Path

TOKEN_VARIABLE = "MLCORE_TOKEN"


def launch_dashboard(port: int | None) -> None:
    from streamlit.web import cli

    os.environ[TOKEN_VARIABLE] = os.environ.get(TOKEN_VARIABLE) or secrets.token_urlsafe(24)
    package_directory = Path(__file__).resolve().parents[1]
    installed_script = package_directory / "_app" / "app.py"
    script = installed_script if installed_script.exists() else package_directory.parent / "app.py"
    # Only `streamlit run` reads the settings in .streamlit/ beside the script.
    # Its welcome message would print a URL without the token.
    flags = ["--logger.hideWelcomeMessage", "true"]
    if port is not None:
        flags += ["--server.port", str(port)]
    cli.main(["run", str(script), *flags])
