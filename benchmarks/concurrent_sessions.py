"""Measure page latency and memory with ten browsers on one server, directly and through nginx."""

import contextlib
import statistics
import time

import psutil

from benchmarks.page_latency import (
    WEBSOCKET_LISTENER_SCRIPT,
    launch_browser,
    make_link_action,
    serve_dashboard,
    time_action,
    use_temporary_home,
    wait_until_idle,
)
from tests.browser.concurrent_sessions import (
    NGINX_PATH,
    click_train_in_sessions,
    open_concurrent_sessions,
    run_nginx,
    start_long_training,
)

PAGE_TITLES = ("Performance", "Explain", "Fairness", "Summary")


def add_arguments(parser):
    parser.add_argument(
        "--rows", dest="row_count", type=int, default=5_000, help="for each session"
    )


def describe_memory(process):
    """Return the PSS of the server and its workers, which counts shared memory pages once."""
    server = psutil.Process(process.pid)
    processes = [server, *server.children(recursive=True)]
    sizes_mb = [member.memory_full_info().pss / 1024**2 for member in processes]
    return f"{sizes_mb[0]:,.0f} MB in the server, {sum(sizes_mb):,.0f} MB with its workers"


def measure_page_switches(sessions):
    """Switch pages in each of `sessions`, and describe the median and the slowest time."""
    switch_seconds = [
        time_action(session.page, make_link_action(title), 0).drawn_seconds
        for session in sessions
        for title in PAGE_TITLES
    ]
    return f"median {statistics.median(switch_seconds):.2f} s, slowest {max(switch_seconds):.2f} s"


def measure_sessions(browser, address, process, directory, row_count):
    with open_concurrent_sessions(browser, address, directory, row_count) as sessions:
        print(f"  With ten tables: {describe_memory(process)}")
        start_time = time.perf_counter()
        click_train_in_sessions(sessions)
        for session in sessions:
            session.page.evaluate(WEBSOCKET_LISTENER_SCRIPT)
            session.expect_text("What drives it")
        print(
            f"  Ten trainings, to the last full summary: {time.perf_counter() - start_time:.0f} s"
        )
        wait_until_idle(process)
        measure_page_switches(sessions)  # Warm-up: each browser loads its scripts.
        print(f"  Page switches, server idle: {measure_page_switches(sessions)}")
        print(f"  With ten runs: {describe_memory(process)}")
        *idle_sessions, training_session = sessions
        start_long_training(training_session)
        print(f"  Page switches, one session training: {measure_page_switches(idle_sessions)}")


def run_benchmark(row_count):
    with launch_browser() as browser:
        for is_proxied in (False, True) if NGINX_PATH else (False,):
            with contextlib.ExitStack() as stack:
                directory = stack.enter_context(use_temporary_home())
                address, process = stack.enter_context(serve_dashboard())
                if is_proxied:
                    address = stack.enter_context(run_nginx(address, directory))
                print("Through nginx" if is_proxied else "Direct", flush=True)
                measure_sessions(browser, address, process, directory, row_count)
