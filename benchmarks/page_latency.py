"""Time page switches and control changes in Chromium, against an empty Streamlit app.

The browser does the timing, from the mouse or key event. A step has `ended` when the script has
finished and nothing on the page is stale or a placeholder. It is `drawn` at the first frame after
every chart and grid has been drawn too. The empty app's steps alternate with the dashboard's.
"""

import contextlib
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import psutil
from playwright.sync_api import sync_playwright

import mlcore
from benchmarks.synthetic_data import TABLE_GENERATORS, TARGET
from tests.browser import browser_session
from tests.browser.browser_session import (
    CHROMIUM_OFFLINE_FLAGS,
    CHROMIUM_PATH,
    BrowserSession,
    run_app_server,
)
from tests.processes import MLCORE_COMMAND, ROOT

MENU_DELAY_MS = 200
IDLE_POLL_SECONDS = 1.5
MAX_IDLE_CPU_SECONDS = 0.05  # For each poll.
BENCHMARK_TIMEOUT_MS = 900_000
WEBSOCKET_LISTENER_SCRIPT = """() => {
    const originalSend = WebSocket.prototype.send;
    const handleMessage = () => window.onServerMessage?.();
    WebSocket.prototype.send = function (message) {
        this.addEventListener('message', handleMessage);
        originalSend.call(this, message);
    };
}"""
TIMER_SCRIPT = """() => {
    const SETTLE_MS = 300, TIMEOUT_MS = 120000;
    const queryAll = selector => [...document.querySelectorAll(selector)];
    const getScriptState = () => queryAll('[data-test-script-state]')[0].dataset.testScriptState;
    const hasScriptEnded = () => getScriptState() == 'notRunning'
        && !queryAll('[data-stale=true], [data-testid=stSkeleton], [data-testid=stSpinner]').length
        && !queryAll('[data-testid=stMain] [data-testid=stSpinnerIcon]').length;
    const areDrawn = (testId, selector) => queryAll(`[data-testid=${testId}]`)
        .every(element => element.closest('details:not([open])') || element.querySelector(selector));
    const isPageDrawn = () =>
        areDrawn('stPlotlyChart', '.trace, .hm') && areDrawn('stDataFrame', 'canvas');
    window.timingPromise = new Promise(resolve => {
        let startTime, endTime, paintTime, settleTimer, hasScriptRun;
        for (const eventType of ['pointerdown', 'keydown'])
            addEventListener(
                eventType, event => startTime ??= event.timeStamp, {capture: true, once: true});
        const checkProgress = () => {
            endTime = hasScriptRun && hasScriptEnded() ? endTime ?? performance.now() : undefined;
            clearTimeout(settleTimer);
            if (endTime === undefined || !isPageDrawn()) return;
            requestAnimationFrame(() => setTimeout(() => paintTime = performance.now()));
            // Charts are often drawn twice, so wait until the DOM is unchanged for SETTLE_MS.
            settleTimer = setTimeout(() => requestAnimationFrame(() => setTimeout(() => {
                observer.disconnect();
                resolve([endTime, paintTime].map(time => (time - startTime) / 1000));
            })), SETTLE_MS);
        };
        // A short run starts and ends between two renders, so only its messages show that it ran.
        window.onServerMessage = () => { hasScriptRun = true; endTime = undefined; checkProgress(); };
        // A grid writes an invisible copy of its text inside its canvas, some time after drawing.
        const observer = new MutationObserver(
            changes => changes.every(change => change.target.closest('canvas')) || checkProgress());
        observer.observe(queryAll('[data-testid=stMain]')[0], {subtree: true, childList: true});
        observer.observe(queryAll('[data-test-script-state]')[0], {attributes: true});
        observer.observe(document.body, {subtree: true, attributeFilter: ['data-stale']});
        setTimeout(resolve, TIMEOUT_MS);
    });
}"""
TABLE_FACTORIES = {
    "small": lambda: (mlcore.sample("bank_churn", 2_000), "churn"),
    "large": lambda: (mlcore.sample("bank_churn", 200_000), "churn"),
    "wide": lambda: (TABLE_GENERATORS["wide"](), TARGET),
    "many_categories": lambda: (TABLE_GENERATORS["many_categories"](), TARGET),
    "many_classes": lambda: (TABLE_GENERATORS["many_classes"](), TARGET),
}


class Timing(NamedTuple):
    ended_seconds: float
    drawn_seconds: float


def add_arguments(parser):
    parser.add_argument(
        "--tables",
        dest="table_names",
        nargs="+",
        choices=TABLE_FACTORIES,
        default=list(TABLE_FACTORIES),
    )
    parser.add_argument(
        "--repeats", dest="repeat_count", type=int, default=5, help="after the first visit"
    )


# An action takes (page, iteration), prepares a control, and returns the callable that changes it.
def make_link_action(title):
    return lambda page, iteration: (
        page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click
    )


def make_tab_action(title):
    return lambda page, iteration: page.get_by_role("tab", name=title).first.click


def make_dropdown_action(label):
    def prepare_action(page, iteration):
        combobox = page.get_by_role("combobox", name=label, exact=True)
        combobox.scroll_into_view_if_needed()
        page.wait_for_timeout(MENU_DELAY_MS)  # A menu closes if the page is still scrolling.
        combobox.click()
        unselected_options = page.locator("[role=option][aria-selected=false]")
        unselected_options.first.wait_for()
        page.wait_for_timeout(MENU_DELAY_MS)  # The menu must finish opening.
        return unselected_options.nth(iteration % unselected_options.count()).click

    return prepare_action


def prepare_slider_action(page, iteration):
    page.get_by_role("slider").focus()
    return lambda: page.keyboard.press("ArrowRight")


def prepare_effort_action(page, iteration):
    return page.get_by_role("radio", name=("Thorough", "Quick")[iteration % 2]).click


def make_field_action(label):
    def prepare_action(page, iteration):
        page.get_by_label(label, exact=True).fill(str(iteration + 2))
        return lambda: page.keyboard.press("Enter")

    return prepare_action


DASHBOARD_ACTIONS = {
    "Summary": {},
    "Performance": {
        "tab": make_tab_action(re.compile("Curves|All scores")),
        "other tab": make_tab_action("Models compared"),
    },
    "Decide": {"threshold": prepare_slider_action},
    "Explain": {"tab": make_tab_action("One column"), "column": make_dropdown_action("Column")},
    "Fairness": {"column": make_dropdown_action("Compare groups of")},
    "Validation": {"tab": make_tab_action("What was learned")},
    "Predict": {"row": make_field_action("Start from row")},
    "Download": {"owner": make_field_action("Owner")},
    "Runs": {"notes": make_field_action("Notes")},
    "Data": {},
    "Question": {"class": make_dropdown_action("Class of interest")},
    "Train": {"effort": prepare_effort_action},
}
BASELINE_ACTIONS = {
    "Control": {"choice": make_dropdown_action("Choice")},
    "Empty": {},
    "Chart": {},
}


def time_action(page, prepare_action, iteration):
    trigger_action = prepare_action(page, iteration)
    page.evaluate(TIMER_SCRIPT)
    trigger_action()
    seconds = page.evaluate("window.timingPromise")
    assert seconds, "The step did not finish within the timer script's TIMEOUT_MS."
    assert not page.get_by_test_id("stException").count()
    return Timing(*seconds)


def time_pages(session, actions_by_page, iteration, timings_by_step):
    """Append a timing to `timings_by_step[title, action name]`. A page switch has the name ""."""
    for title, actions in actions_by_page.items():
        if not session.page.get_by_test_id("stSidebarNav").get_by_text(title).count():
            continue  # This task has no such page.
        for name, action in ({"": make_link_action(title)} | actions).items():
            if name == "class" and not session.page.get_by_text("Class of interest").count():
                continue
            timings_by_step[title, name].append(time_action(session.page, action, iteration))


def wait_until_idle(process):
    """Wait until the children of `process` stop using CPU, which ends the background analyses."""

    def get_cpu_seconds():
        seconds = 0
        for child in psutil.Process(process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                seconds += sum(child.cpu_times()[:2])
        return seconds

    previous_seconds = -1
    while abs((current_seconds := get_cpu_seconds()) - previous_seconds) > MAX_IDLE_CPU_SECONDS:
        previous_seconds = current_seconds
        time.sleep(IDLE_POLL_SECONDS)


def serve_dashboard():
    return run_app_server([*MLCORE_COMMAND, "app"], ROOT)


def serve_baseline_app(directory):
    """Serve the empty app with the dashboard's config, part of which speeds up Streamlit."""
    shutil.copytree(ROOT / ".streamlit", directory / ".streamlit", dirs_exist_ok=True)
    script = shutil.copy(Path(__file__).with_name("baseline_app.py"), directory)
    return run_app_server([sys.executable, "-m", "streamlit", "run", script])


@contextlib.contextmanager
def open_first_screen(browser, server):
    """Start `server`, and yield a session, the process, and the seconds to the first screen."""
    start_time = time.perf_counter()
    with server as (address, process), browser.new_page() as page:
        page.goto(address)
        page.get_by_role("heading", level=1).wait_for()
        seconds = time.perf_counter() - start_time
        page.close()
        session = BrowserSession(browser, address)
        session.page.evaluate(WEBSOCKET_LISTENER_SCRIPT)
        with session.page.context:
            yield session, process, seconds


def compute_median_timing(timings):
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def format_latency(seconds, baseline_seconds):
    return f"{seconds:8.3f} s{seconds / baseline_seconds:5.1f}x"


def print_report(timings_by_step, baseline_timings):
    switch_baseline = compute_median_timing(baseline_timings["Empty", ""][1:])
    control_baseline = compute_median_timing(baseline_timings["Control", "choice"])
    chart_seconds = compute_median_timing(baseline_timings["Chart", ""][1:]).drawn_seconds
    print(
        f"Empty app, drawn: switch {switch_baseline.drawn_seconds:.3f} s, "
        f"control {control_baseline.drawn_seconds:.3f} s; switch to one chart of two bars "
        f"{chart_seconds:.3f} s ({chart_seconds / switch_baseline.drawn_seconds:.1f} times)"
    )
    print(f"{'':22}{'first, drawn':>16}{'later, ended':>16}{'later, drawn':>16}")
    ratios = []
    for (title, action_name), (first_timing, *later_timings) in timings_by_step.items():
        baseline = control_baseline if action_name else switch_baseline
        median_timing = compute_median_timing(later_timings)
        print(
            f"{title} {action_name}".ljust(22),
            format_latency(first_timing.drawn_seconds, baseline.drawn_seconds),
            format_latency(median_timing.ended_seconds, baseline.ended_seconds),
            format_latency(median_timing.drawn_seconds, baseline.drawn_seconds),
            sep="",
        )
        ratios.append(median_timing.drawn_seconds / baseline.drawn_seconds)
    print(f"Later, drawn: median {statistics.median(ratios):.1f}x, worst {max(ratios):.1f}x\n")


def measure_table(browser, name, repeat_count, directory):
    table, target = TABLE_FACTORIES[name]()
    path = directory / f"{name}.parquet"
    table.to_parquet(path)
    timings_by_step = defaultdict(list)
    baseline_timings = defaultdict(list)
    with contextlib.ExitStack() as stack:
        baseline_session, _, baseline_startup_seconds = stack.enter_context(
            open_first_screen(browser, serve_baseline_app(directory))
        )
        session, process, startup_seconds = stack.enter_context(
            open_first_screen(browser, serve_dashboard())
        )
        session.upload(path)
        session.open("Question")
        session.select_combobox_option("Column to predict", target)
        session.train()
        wait_until_idle(process)
        session.open("Train")
        for iteration in range(1 + repeat_count):
            time_pages(baseline_session, BASELINE_ACTIONS, iteration, baseline_timings)
            time_pages(session, DASHBOARD_ACTIONS, iteration, timings_by_step)
            time_pages(baseline_session, BASELINE_ACTIONS, iteration, baseline_timings)
    print(f"{name}: {len(table):,} rows, {table.shape[1]:,} columns")
    print(
        f"From the command to the first screen: {startup_seconds:.2f} s; "
        f"empty app {baseline_startup_seconds:.2f} s"
    )
    print_report(timings_by_step, baseline_timings)


@contextlib.contextmanager
def launch_browser():
    if CHROMIUM_PATH is None:
        raise SystemExit("This benchmark requires Chromium, which is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=CHROMIUM_OFFLINE_FLAGS)


@contextlib.contextmanager
def use_temporary_home():
    """Set MLCORE_HOME to a temporary directory, and yield that directory."""
    with (
        tempfile.TemporaryDirectory() as directory,
        mock.patch.dict(os.environ, MLCORE_HOME=directory),
    ):
        yield Path(directory)


def run_benchmark(table_names, repeat_count):
    with (
        launch_browser() as browser,
        mock.patch.object(browser_session, "BROWSER_TIMEOUT_MS", BENCHMARK_TIMEOUT_MS),
    ):
        for name in table_names:
            with use_temporary_home() as directory:
                measure_table(browser, name, repeat_count, directory)
