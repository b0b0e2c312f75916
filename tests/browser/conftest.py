"""One browser and one server for all tests. A test that stops or restarts a server starts its own."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import mlcore
from mlcore.storage.run_store import RunStore
from tests.browser.browser_session import (
    CHROMIUM_OFFLINE_FLAGS,
    CHROMIUM_PATH,
    DEFAULT_VIEWPORT,
    OWNER_TOKEN,
    run_app_server,
)
from tests.pages.tables import build_members_table
from tests.processes import MLCORE_COMMAND

# Chromium reads only the last --disable-features, so this repeats the list that Playwright passes.
PLAYWRIGHT_DISABLED_FEATURES = (
    "AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose HttpsUpgrades "
    "HttpsFirstBalancedModeAutoEnable LensOverlay MediaRouter PaintHolding "
    "SuppressFullscreenFromUnfocusedView ThirdPartyStoragePartitioning "
    "AvoidCorsURLLoaderRestartOnRedirect TcpPortRandomizationWin OptimizationHints "
    "NetworkTimeServiceQuerying AimEnabled PreconnectToSearch "
    "SkipListAccountsWithoutGaiaCookies "
)
# Each of these starts a renderer process for every window, which no test uses.
UNUSED_RENDERER_FEATURES = (
    "SpareRendererForSitePerProcess WebUIOmniboxPopup WebUIOmniboxAimPopup PreloadTopChromeWebUI "
    "InitialWebUI WebUIReloadButton"
)
DISABLED_FEATURES = (PLAYWRIGHT_DISABLED_FEATURES + UNUSED_RENDERER_FEATURES).split()
CHROMIUM_LOW_CPU_FLAGS = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--force-prefers-reduced-motion",
    "--js-flags=--max-lazy --no-opt --no-maglev",
    f"--disable-features={','.join(DISABLED_FEATURES)}",
]
# Without a GPU, a spinner uses the CPU for as long as a test waits.
DISABLE_ANIMATIONS_SCRIPT = """
const sheet = new CSSStyleSheet();
sheet.replaceSync("*, ::before, ::after { animation: none !important; transition: none !important }");
document.adoptedStyleSheets.push(sheet);
"""


# Playwright runs an event loop in the main thread, so it must stop before other tests start.
@pytest.fixture(scope="module")
def browser():
    if CHROMIUM_PATH is None:
        pytest.skip("the browser tests need Chromium")
    flags = [*CHROMIUM_OFFLINE_FLAGS, *CHROMIUM_LOW_CPU_FLAGS]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=flags)

        def create_context(new_context=browser.new_context, **options):
            context = new_context(**options)
            context.add_init_script(DISABLE_ANIMATIONS_SCRIPT)
            return context

        browser.new_context = create_context
        yield browser


@pytest.fixture(scope="module")
def _shared_context(browser):
    return browser.new_context(viewport=DEFAULT_VIEWPORT)


@pytest.fixture
def context(_shared_context):
    """Yield a browser context without cookies, whose cache holds the app's compiled scripts."""
    yield _shared_context
    for page in _shared_context.pages:
        page.close()
    _shared_context.clear_cookies()


@pytest.fixture(scope="session")
def server_home(tmp_path_factory):
    return tmp_path_factory.mktemp("server_home")


@pytest.fixture(scope="session")
def app_server(server_home, tmp_path_factory):
    """Yield `mlcore app`, started in an unrelated directory."""
    with run_app_server(
        [*MLCORE_COMMAND, "app"],
        tmp_path_factory.mktemp("cwd"),
        MLCORE_HOME=str(server_home),
        MLCORE_TOKEN=OWNER_TOKEN,
        STREAMLIT_SERVER_ALLOWED_HOSTS="models.example.com 127.0.0.1",
    ) as server:
        yield server


@pytest.fixture(scope="session")
def members_run():
    return mlcore.train(build_members_table(), "left", models="linear")


@pytest.fixture
def owner_history(server_home):
    """Return the owner's history on `app_server`, emptied."""
    history = RunStore(server_home / "runs")
    shutil.rmtree(history.root, ignore_errors=True)
    return history
