"""An export over an existing bundle loses nothing, however it ends."""

import errno
import itertools
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

import mlcore
from tests.helpers.commands import run_command
from tests.pages.tables import build_members_table
from tests.processes import ROOT

USER_FILES = {"notes.txt": b"mine", "scored/rows.csv": b"a,b"}
KILLED_DURING_VERIFICATION = """
import os, signal, sys, mlcore
run = mlcore.load(sys.argv[1])
def kill_at_verification(event, arguments):
    if event == "subprocess.Popen" and "--model" in arguments[1]:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill_at_verification)
mlcore.export(run, sys.argv[2])
"""
KILLED_AT_FIFTH_RENAME = """
import contextlib, itertools, os, signal, sys, mlcore, mlcore.bundle.writer
mlcore.bundle.writer.verify_in_background = lambda *_: contextlib.nullcontext()
run = mlcore.load(sys.argv[1])
counter = itertools.count(1)
def kill_at_fifth_rename(event, arguments):
    if event == "os.rename" and sys.argv[2] in str(arguments[0]) and next(counter) == 5:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill_at_fifth_rename)
mlcore.export(run, sys.argv[2])
"""
TRAIN_AND_PREDICT = """
from tests.helpers.commands import run_command
run_command(*"train table.csv --target left --models linear --folds 2 --out volume".split())
run_command(*"predict volume table.csv --out out.csv".split())
"""


@pytest.fixture(scope="module")
def runs():
    return [
        mlcore.train(build_members_table(), "left", models="linear", seed=seed, folds=2)
        for seed in (0, 1)
    ]


@pytest.fixture
def bundle(runs, tmp_path):
    directory = mlcore.export(runs[0], tmp_path / "parent" / "bundle")
    for name, content in USER_FILES.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


def read_tree(directory):
    paths = filter(Path.is_file, directory.rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_directory_keeps_its_inode_and_every_mode(runs, bundle):
    bundle.chmod(0o700)
    (bundle / "model.joblib").chmod(0o600)
    inode = bundle.stat().st_ino
    mlcore.export(runs[1], bundle)
    assert (get_mode(bundle), get_mode(bundle / "model.joblib")) == (0o700, 0o600)
    assert bundle.stat().st_ino == inode
    assert json.loads((bundle / "plan.json").read_bytes())["seed"] == 1
    assert list(bundle.parent.rglob(".*")) == []


def test_a_zip_keeps_its_mode(runs, tmp_path):
    mlcore.export(runs[0], tmp_path / "bundle.zip").chmod(0o600)
    assert get_mode(mlcore.export(runs[1], tmp_path / "bundle.zip")) == 0o600


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.EIO, "Input/output error")])
@pytest.mark.parametrize("failing_call", [1, 2, 30, 70])
def test_a_failed_rename_leaves_the_earlier_bundle_whole(runs, bundle, error, failing_call):
    expected = read_tree(bundle.parent)
    counter = itertools.count(1)
    rename = os.rename

    def rename_or_fail(source, destination):
        if next(counter) == failing_call:
            raise error
        rename(source, destination)

    with (
        mock.patch("os.rename", rename_or_fail),
        pytest.raises((KeyboardInterrupt, mlcore.InputError)),
    ):
        mlcore.export(runs[1], bundle)
    assert read_tree(bundle.parent) == expected


def test_a_killed_export_leaves_no_mixed_bundle_and_the_next_one_recovers(runs, bundle, tmp_path):
    saved = mlcore.save(runs[1], tmp_path / "run")
    process = subprocess.run(
        [sys.executable, "-c", KILLED_AT_FIFTH_RENAME, saved, bundle], cwd=ROOT
    )
    assert process.returncode == -signal.SIGKILL
    assert USER_FILES.items() <= read_tree(bundle).items()
    build_members_table().to_csv(tmp_path / "new.csv", index=False)
    arguments = ("predict", bundle, tmp_path / "new.csv", "--out", tmp_path / "out.csv")
    run_command(*arguments, status=2)
    mlcore.export(runs[1], bundle)
    run_command(*arguments)
    assert list(bundle.parent.rglob(".*")) == []


def test_concurrent_writers_leave_one_whole_bundle(runs, bundle, tmp_path):
    models = [
        read_tree(mlcore.export(run, tmp_path / f"{index}"))["model.joblib"]
        for index, run in enumerate(runs)
    ]
    rename = Path.rename
    second_exports = []

    def start_second_export_after_first_rename(source, target):
        result = rename(source, target)
        if not second_exports and source.is_relative_to(bundle):
            second_exports.append(None)  # Set before the second writer can reach this hook.
            second_exports[0] = pool.submit(mlcore.export, runs[0], bundle)
            wait(second_exports, timeout=2)  # It times out while the second writer is locked out.
        return result

    with (
        mock.patch.object(Path, "rename", start_second_export_after_first_rename),
        ThreadPoolExecutor(1) as pool,
    ):
        mlcore.export(runs[1], bundle)
        second_exports[0].result()
    files = read_tree(bundle)
    assert files["model.joblib"] == models[json.loads(files["plan.json"]).get("seed", 0)]
    assert USER_FILES.items() <= files.items()
    assert list(bundle.parent.rglob(".*")) == []


def test_a_mount_point_can_be_the_destination(runs, tmp_path):
    (tmp_path / "volume").mkdir()
    (tmp_path / "host.csv").touch()
    (tmp_path / "out.csv").touch()
    build_members_table().to_csv(tmp_path / "table.csv", index=False)
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = "mount -t tmpfs none volume; mount --bind host.csv out.csv"
    if not shutil.which("unshare") or subprocess.run([*unshare, mount], cwd=tmp_path).returncode:
        pytest.skip("this test needs a private mount namespace")
    script = f'{mount}; mkdir volume/lost+found; "$@"'
    command = [*unshare, script, "sh", sys.executable, "-c", TRAIN_AND_PREDICT]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)
    assert len(pd.read_csv(tmp_path / "host.csv")["prediction"]) == 240


def test_a_users_package_named_runtime_is_not_overwritten(runs, bundle):
    shutil.rmtree(bundle / "runtime")
    (bundle / "runtime").mkdir()
    (bundle / "runtime" / "cli.py").write_text("mine")
    with pytest.raises(mlcore.InputError, match="left as it is"):
        mlcore.export(runs[1], bundle)


def test_a_killed_export_leaves_no_rows_in_the_temporary_directory(tmp_path):
    table = build_members_table()
    run = mlcore.train(table, "left", models="knn", scaler="none", folds=2)
    saved = mlcore.save(run, tmp_path / "run")
    (tmp_path / "tmp").mkdir()
    command = [sys.executable, "-c", KILLED_DURING_VERIFICATION, saved, tmp_path / "bundle"]
    process = subprocess.run(command, cwd=ROOT, env=os.environ | {"TMPDIR": str(tmp_path / "tmp")})
    assert process.returncode == -signal.SIGKILL
    paths = list(filter(Path.is_file, (tmp_path / "tmp").rglob("*")))
    assert {path.name for path in paths if path.suffix != ".py"} == {"schema.json", "rows.parquet"}
    rows = pd.read_parquet(next(path for path in paths if path.name == "rows.parquet"))
    assert not rows["fee"].dropna().isin(table["fee"]).any()
