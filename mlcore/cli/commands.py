"""The CLI commands. Each imports lazily, so that `--help` does not load scikit-learn."""

import json
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from mlcore.cli.flags import add_option_flags, drop_unset_options
from mlcore.cli.launcher import launch_dashboard
from mlcore.cli.terminal import open_progress_bar, print_lines, print_table
from mlcore.plan import Plan
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_count, format_percent
from mlcore.runtime.messages import format_for_terminal
from mlcore.runtime.options import CAUTIONS_HELP, EXCLUDE_POSITIVE_HELP, ReadOptions

commands = typer.Typer(
    help="Train, evaluate, explain and export scikit-learn models on tabular data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
File = Annotated[Path, typer.Argument(help="A CSV, TSV, Excel or Parquet file.")]


def _build_switch(flag: str, help_text: str) -> Any:
    return typer.Option(flag, help=help_text, rich_help_panel="After training")


@commands.command()
def app(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: 8501.")] = None,
) -> None:
    """Open the dashboard."""
    launch_dashboard(port)


@commands.command()
@add_option_flags(ReadOptions)
def inspect(
    file: File,
    as_json: Annotated[bool, typer.Option("--json", help="Print the schema as JSON.")] = False,
    **options: Any,
) -> None:
    """Say how a file is read, and what is in each column."""
    from mlcore.data.profiling import build_column_profile
    from mlcore.runtime.reader import read_table

    table = read_table(file, **drop_unset_options(options))
    columns = build_column_profile(table)
    if as_json:
        schema = table.schema.model_dump(mode="json")
        statistics = columns[["kind", "gaps", "distinct"]].to_dict("records")
        for column, column_statistics in zip(schema["columns"], statistics, strict=True):
            column.update(
                used_as=column_statistics["kind"],
                gap_share=column_statistics["gaps"],
                distinct=column_statistics["distinct"],
            )
        print(json.dumps({"rows": len(table.frame), "notes": table.notes, **schema}, indent=2))
        return
    shape_text = f"{format_count(len(table.frame), 'row')}, {format_count(len(columns), 'column')}"
    print_lines(f"{table.name}: {shape_text}", *table.notes)
    formatted_profile = columns.drop(columns="shape").assign(
        gaps=columns["gaps"].map(format_percent)
    )
    print_table(formatted_profile.rename(columns=str.capitalize))


@commands.command()
@add_option_flags(Plan)
def train(
    file: File,
    out: Annotated[Path, typer.Option(help="Folder, or .zip, to write the bundle to.")],
    plan: Annotated[Path | None, typer.Option(help="A plan.json; flags override it.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="Address of a Dask scheduler, whose workers do the fits.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(help="A run in `mlcore runs`, for the card to compare with.")
    ] = None,
    learned: Annotated[
        bool, _build_switch("--learned", "Show what each step learned, and from which rows.")
    ] = False,
    prove: Annotated[
        bool, _build_switch("--prove", "Spoil the held-out rows, train again, and compare.")
    ] = False,
    compare_preprocessing: Annotated[
        bool,
        _build_switch(
            "--compare-preprocessing", "Score each model under each scaler, imputer and encoder."
        ),
    ] = False,
    **options: Any,
) -> None:
    """Train a model, and write it with its card as a bundle."""
    base_plan = Plan.from_file(plan) if plan else Plan()
    requested_plan = base_plan.with_options(**drop_unset_options(options))

    from mlcore.bundle.writer import export, validate_destination
    from mlcore.cli.results import (
        print_leakage_proof,
        print_learned_parameters,
        print_preprocessing_comparison,
        print_run_summary,
    )
    from mlcore.storage.run_store import RunStore
    from mlcore.training.trainer import train as train_model

    validate_destination(out)
    history = RunStore()
    reference_run = None if against is None else history.open(history.find_run(against).id)
    with open_progress_bar() as update_progress:
        run, save_result = history.train_and_save(
            lambda: train_model(
                file, plan=requested_plan, progress=update_progress, scheduler=scheduler
            )
        )
    export(run, out, against=reference_run)
    if isinstance(save_result, InputError):
        message = format_for_terminal(t"The run was not saved to the history. {save_result}")
        print_lines(message, stderr=True)
    else:
        history.save_card(save_result.id, run)
    print_lines(*run.prepared_data.table.notes, stderr=True)
    print_run_summary(run)
    for is_requested, print_section in (
        (learned, print_learned_parameters),
        (prove, print_leakage_proof),
        (compare_preprocessing, print_preprocessing_comparison),
    ):
        if is_requested:
            print_section(run)
    print_lines(f"Wrote the bundle to {out}")


@commands.command()
@add_option_flags(ReadOptions)
def predict(
    bundle: Annotated[Path, typer.Argument(help="A bundle that you trust: loading it runs code.")],
    file: File,
    out: Annotated[Path, typer.Option(help="CSV or Excel file to write.")],
    cautions: Annotated[bool, typer.Option("--cautions", help=CAUTIONS_HELP)] = False,
    exclude_positive: Annotated[
        bool, typer.Option("--exclude-positive", help=EXCLUDE_POSITIVE_HELP)
    ] = False,
    **options: Any,
) -> None:
    """Add predictions to each row of a file."""
    from mlcore.runtime.cli import predict_file

    read_options = ReadOptions.from_dict(drop_unset_options(options))
    predict_file(bundle, file, out, read_options, cautions, exclude_positive)


@commands.command()
def runs() -> None:
    """List the saved runs, newest first."""
    from mlcore.storage.run_store import RunStore

    history = RunStore()
    if saved_runs := history.list_runs():
        records = [{"Folder": metadata.id} | metadata.to_display_row() for metadata in saved_runs]
        print_table(pd.DataFrame(records))
    print_lines(f"{format_count(len(saved_runs), 'run')} in {history.root}")
