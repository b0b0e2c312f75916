"""Render the model card and its summary as offline HTML files, and the card as Markdown."""

import functools
from typing import Any

import jinja2
import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from mlcore.reporting.benefit_summary import BenefitSummary
from mlcore.reporting.card_blocks import LeadParagraph, Sections
from mlcore.reporting.model_card.sections import build_card_sections
from mlcore.reporting.model_card.summary_sections import (
    CardContext,
    build_summary_sections,
)
from mlcore.reporting.presenters.registry import get_presenter
from mlcore.run import Run
from mlcore.runtime.formatting import split_first_sentence
from mlcore.utils.escaping import escape_markdown, format_cell_html, format_front_matter_value

_EMPTY_CONTEXT = CardContext()


@functools.cache
def _build_jinja_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mlcore.reporting"),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell_html"] = format_cell_html
    environment.filters["md"] = escape_markdown
    environment.filters["front_matter"] = format_front_matter_value
    environment.tests["table"] = lambda block: isinstance(block, pd.DataFrame)
    environment.tests["figure"] = lambda block: isinstance(block, go.Figure)
    environment.tests["lead"] = lambda block: isinstance(block, LeadParagraph)
    environment.tests["bars"] = lambda block: isinstance(block, BenefitSummary)
    environment.filters["split_first_sentence"] = split_first_sentence
    return environment


def build_card_html(run: Run, context: CardContext = _EMPTY_CONTEXT) -> str:
    return _build_html("Model card", run, build_card_sections(run, context), get_plotlyjs())


def build_summary_html(run: Run, context: CardContext = _EMPTY_CONTEXT) -> str:
    subtitle = f"From {run.prepared_data.table.name}, trained on {run.trained_at:%Y-%m-%d}."
    if run.plan.name:  # Otherwise the objective is the title.
        subtitle = f"{run.task.describe_general_objective()} {subtitle}"
    if run.plan.owner:
        subtitle += f" Owner: {run.plan.owner}"
    sections = build_summary_sections(run, context)
    return _build_html("Model summary", run, sections, subtitle=subtitle)


def _build_html(
    document_type: str, run: Run, sections: Sections, plotly_js: str = "", subtitle: str = ""
) -> str:
    template = _build_jinja_environment().get_template("card.html")
    return template.render(
        document_type=document_type,
        title=_get_title(run),
        sections=sections,
        plotly_js=plotly_js,
        subtitle=subtitle,
    )


def _get_title(run: Run) -> str:
    return run.plan.name or run.task.describe_general_objective()


def _build_front_matter(run: Run) -> dict[str, Any]:
    """Return the model card metadata in Hugging Face's format."""
    pipeline_tag = get_presenter(run).pipeline_tag
    scores = [
        {"type": name, "value": score.model}
        for name, score in run.scores.items()
        if score.model is not None
    ]
    result = {
        "task": {"type": pipeline_tag},
        "dataset": {"name": run.prepared_data.table.name, "type": "private"},
        "metrics": scores,
    }
    return {
        "library_name": "sklearn",
        "pipeline_tag": pipeline_tag,
        "tags": ["sklearn", "tabular", run.task.name],
        "model-index": [{"name": _get_title(run), "results": [result]}],
    }


def build_card_markdown(run: Run, context: CardContext = _EMPTY_CONTEXT) -> str:
    template = _build_jinja_environment().get_template("card.md")
    return template.render(
        title=_get_title(run),
        sections=build_card_sections(run, context),
        front_matter=_build_front_matter(run),
    )
