"""Check that the manual's examples run, its links resolve and it covers every public name."""

import contextlib
import functools
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import mlcore
from mlcore.cli import main
from mlcore.findings import FindingCode
from mlcore.plan import Plan
from tests.helpers.scripts import patch_verification_process
from tests.processes import ROOT, wait_until

PAGE_TEXT_BY_NAME = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
MANUAL_TEXT = "\n".join(PAGE_TEXT_BY_NAME.values())
# A line with an uppercase placeholder is a usage pattern, not an example.
COMMAND_PATTERN = re.compile(
    r"^(?:mlcore (?:train|predict|inspect|runs)|python \w+\.py|dask )(?!.*[A-Z]{4}).*", re.M
)
EXPORTING_PAGE = "reference.md"  # Its Python example writes the bundle.
BUNDLE_PAGE = "bundle.md"  # Its examples run inside that bundle.
ARCHITECTURE_PAGE = "architecture.md"  # Its Python blocks are fragments of source files.
DOCUMENTED_DASK_PORT = "8786"


def extract_commands(page):
    blocks = re.findall(r"^```\w*\n(.*?)^```", PAGE_TEXT_BY_NAME[page], re.S | re.M)
    return COMMAND_PATTERN.findall("".join(blocks).replace("\\\n", ""))


def extract_python_examples(page):
    return re.findall(r"```python\n(.*?)```", PAGE_TEXT_BY_NAME[page], re.S)


def run_python_examples(page):
    for example in extract_python_examples(page):
        exec(example, {"mlcore": mlcore})


def write_example_files(directory):
    customers = mlcore.sample("bank_churn", 200).assign(gender=["female", "male"] * 100)
    for name in ("customers", "new_customers", "new_rows", "training_file", "sales"):
        customers.to_csv(directory / f"{name}.csv", index=False)
    wine = mlcore.sample("wine").rename(columns={"ash": "sulphates", "hue": "chlorides"})
    wine.assign(quality=wine.index % 6 + 3).to_csv(directory / "wine.csv", index=False)


@pytest.fixture(scope="module")
def bundle_directory(tmp_path_factory):
    """Run the Python examples of `EXPORTING_PAGE`, and return the bundle that they export."""
    directory = tmp_path_factory.mktemp("examples")
    write_example_files(directory)
    with contextlib.chdir(directory), patch_verification_process():
        run_python_examples(EXPORTING_PAGE)
    return directory / "bundle"


@pytest.fixture
def working_directory(page, request, tmp_path, monkeypatch):
    """Change to a directory with the files that the examples of `page` refer to."""
    if page == BUNDLE_PAGE:
        shutil.copytree(request.getfixturevalue("bundle_directory"), tmp_path, dirs_exist_ok=True)
    write_example_files(tmp_path)
    monkeypatch.chdir(tmp_path)


def test_export_example_writes_the_model_card(bundle_directory):
    assert "Retention team" in (bundle_directory / "model_card.md").read_text(encoding="utf-8")


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGE_TEXT_BY_NAME
        if extract_python_examples(page) and page not in (EXPORTING_PAGE, ARCHITECTURE_PAGE)
    ],
)
def test_python_examples_run(page):
    run_python_examples(page)


@contextlib.contextmanager
def run_in_background(arguments):
    with subprocess.Popen(
        [sys.executable, "-m", *arguments], cwd=ROOT, start_new_session=True
    ) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def has_dask_workers(port):
    from distributed import Client

    with Client(f"tcp://127.0.0.1:{port}", set_as_default=False) as client:
        return bool(client.nthreads())


def run_mlcore_command(arguments):
    """Run the command in this process, which saves its imports, and return its exit status."""
    with mock.patch.object(sys, "argv", ["mlcore", *arguments]):
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize("page", list(filter(extract_commands, PAGE_TEXT_BY_NAME)))
def test_command_examples_run(page):
    port = find_free_port()
    with contextlib.ExitStack() as stack, patch_verification_process():
        for command in extract_commands(page):
            command = command.replace(DOCUMENTED_DASK_PORT, str(port))
            program, *arguments = shlex.split(command, comments=True)
            if program == "dask":
                stack.enter_context(run_in_background([program, *arguments]))
                is_ready = is_listening if arguments[0] == "scheduler" else has_dask_workers
                wait_until(functools.partial(is_ready, port))
                continue
            if program == "mlcore":
                exit_status = run_mlcore_command(arguments)
            else:
                exit_status = subprocess.call([sys.executable, *arguments])
            assert exit_status == 0, command
            if "--out" in arguments:
                assert Path(arguments[arguments.index("--out") + 1]).exists()


def test_every_option_and_function_is_documented():
    names = [*Plan.model_fields, *filter(str.islower, mlcore.__all__)]
    assert [name for name in names if not re.search(rf"`(mlcore\.)?{name}\b", MANUAL_TEXT)] == []


def test_every_finding_code_is_documented():
    assert [code for code in FindingCode if f"`{code}`" not in PAGE_TEXT_BY_NAME["checks.md"]] == []


def list_anchors(path):
    headings = re.findall("^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "path", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda path: path.name
)
def test_links_resolve(path):
    links = re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", path.read_text(encoding="utf-8"))
    for relative_path, anchor in links:
        target = path.parent / (relative_path or path.name)
        assert target.exists()
        if anchor:
            assert anchor in list_anchors(target)
