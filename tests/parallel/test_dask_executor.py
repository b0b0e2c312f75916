"""Tests against a real Dask cluster of two worker processes, bound to loopback."""

import contextlib
import itertools
import multiprocessing
import os
import socket
import sys
import threading
import time

import dask
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context

import mlcore
from mlcore.cli import main
from mlcore.model_selection.cross_validation import PreprocessedFold
from mlcore.parallel.base import BroadcastArgument
from mlcore.parallel.dask_executor import active_cluster, use_cluster
from mlcore.parallel.executor import run_parallel
from mlcore.parallel.local_executor import PRELOADED_MODULE

SEARCH_OPTIONS = {"models": ["tree", "boosting"], "search": "optuna", "trials": 5, "folds": 3}


@pytest.fixture(scope="module", autouse=True)
def _fork_workers_with_modules_loaded():
    if "forkserver" not in multiprocessing.get_all_start_methods():
        yield
        return
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        get_mp_context().set_forkserver_preload(["distributed", PRELOADED_MODULE])
        yield


@contextlib.contextmanager
def start_cluster(worker_count):
    with (
        LocalCluster(
            n_workers=worker_count,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        if worker_count:
            client.wait_for_workers(worker_count, timeout=120)
        yield client


@pytest.fixture(scope="module")
def client():
    with start_cluster(2) as client:
        yield client


@pytest.fixture
def isolated_client():
    """A cluster for one test that kills a worker, as Dask does not always restart it."""
    with start_cluster(2) as client:
        yield client


@pytest.fixture(scope="module")
def table():
    return mlcore.sample("bank_churn", 700)


@pytest.fixture(scope="module")
def local_run(table):
    return mlcore.train(table, "churn")


def assert_runs_equal(left, right, table):
    assert [trial.scores for trial in left.model_selection.trials] == [
        trial.scores for trial in right.model_selection.trials
    ]
    assert left.plan == right.plan
    pd.testing.assert_frame_equal(left.predict(table), right.predict(table))


def get_executed_counts(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.mark.parametrize("options", [{}, SEARCH_OPTIONS])
def test_both_workers_fit_and_result_matches_local_run(client, table, options, monkeypatch):
    scattered = []
    scatter = Client.scatter

    def record_scatter(self, data, **arguments):
        scattered.append(data)
        return scatter(self, data, **arguments)

    monkeypatch.setattr(Client, "scatter", record_scatter)
    initial_counts = get_executed_counts(client)
    run = mlcore.train(table, "churn", scheduler=client.scheduler.address, **options)
    assert all(
        count > initial_counts[worker] + 2 for worker, count in get_executed_counts(client).items()
    )
    assert_runs_equal(run, mlcore.train(table, "churn", **options), table)
    folds = [data for data in scattered if isinstance(data, PreprocessedFold)]
    preprocessing_configs = {trial.candidate.preprocessing for trial in run.model_selection.trials}
    assert (
        0
        < len(folds)
        == len(set(folds))
        <= len(preprocessing_configs) * len(run.prepared_data.split.folds)
    )
    assert client.scheduler.address not in str([run.plan, run.prepared_data.plan])


def test_deadline_stops_iteration_on_cluster(client):
    deadline = time.perf_counter() + 600
    with use_cluster(client.scheduler.address):
        results = run_parallel(time.sleep, [(0,), (2,)], 1, lambda: deadline)
        assert next(results) is None
        deadline = time.perf_counter() + 0.2
        assert list(results) == []


def build_third_fit_callback(action):
    call_counter = itertools.count(1)
    return lambda progress: next(call_counter) == 3 and action()


def get_worker_process(client, worker):
    return psutil.Process(client.run(lambda: psutil.Process().pid, workers=[worker])[worker])


def test_worker_loss_does_not_change_result(isolated_client, table, local_run):
    process = get_worker_process(isolated_client, next(iter(isolated_client.nthreads())))
    callback = build_third_fit_callback(process.kill)
    run = mlcore.train(
        table, "churn", scheduler=isolated_client.scheduler.address, progress=callback
    )
    assert not process.is_running()
    assert_runs_equal(run, local_run, table)


def test_data_on_lost_worker_is_scattered_again(isolated_client):
    """Dask's memory manager drops replicas, so a fold may be stored on a single worker."""
    shared = BroadcastArgument()
    shared.factor = 3
    with use_cluster(isolated_client.scheduler.address):
        future = active_cluster.get().scatter_argument(shared)
        while len(worker_addresses := isolated_client.who_has([future])[future.key]) > 1:
            isolated_client.amm.run_once()
        worker_process = get_worker_process(isolated_client, worker_addresses[0])
        worker_process.suspend()  # Prevents the worker from responding or replicating the data.
        threading.Timer(1, worker_process.kill).start()
        results = run_parallel(
            lambda shared_data, number: shared_data.factor * number,
            [(shared, number) for number in range(4)],
            cell_count=1,
        )
        assert list(results) == [0, 3, 6, 9]
        assert future.status != "finished"


@pytest.mark.parametrize("component", ["workers", "scheduler"])
def test_permanent_cluster_loss_raises(table, component):
    with dask.config.set({"distributed.comm.timeouts.connect": "3s"}), start_cluster(1) as client:
        cluster = client.cluster
        address = client.scheduler.address
        server = cluster.scheduler if component == "scheduler" else cluster.workers[0]
        callback = build_third_fit_callback(lambda: cluster.sync(server.close))
        with pytest.raises(mlcore.InputError, match="cluster was lost"):
            mlcore.train(table, "churn", scheduler=address, progress=callback)


def test_worker_with_mismatched_packages_is_rejected(client, table, tmp_path, monkeypatch):
    (dist_info_directory := tmp_path / "pandas-0.0.dist-info").mkdir()
    (dist_info_directory / "METADATA").write_text("Name: pandas\nVersion: 0.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(mlcore.InputError, match=r"lacks pandas 0\.0"):
        mlcore.train(table, "churn", scheduler=client.scheduler.address)


def test_fit_that_kills_every_worker_raises():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        start_cluster(1) as client,
        use_cluster(client.scheduler.address),
        pytest.raises(mlcore.InputError, match="cluster was lost"),
    ):
        list(run_parallel(os._exit, [(1,)], cell_count=1))


def test_scheduler_without_workers_is_rejected(table):
    with start_cluster(0) as client, pytest.raises(mlcore.InputError, match="has no workers"):
        mlcore.train(table, "churn", scheduler=client.scheduler.address)


@pytest.mark.parametrize("listening", [False, True])
def test_unresponsive_scheduler_address_is_rejected(
    table, listening, tmp_path, monkeypatch, capsys
):
    table.to_csv(file := tmp_path / "table.csv", index=False)
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        if listening:
            bound_socket.listen()
        address = f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"
        command = f"mlcore train {file} --target churn --out {tmp_path}/out --scheduler {address}"
        monkeypatch.setattr(sys, "argv", command.split())
        with pytest.raises(SystemExit, match="2"):
            main()
    assert "No Dask scheduler responds" in capsys.readouterr().err


def test_missing_dask_error_names_extra(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(mlcore.InputError, match="'dask' extra"):
        mlcore.train(table, "churn", scheduler="tcp://127.0.0.1:1")
