"""The bar chart of the summary."""

import plotly.graph_objects as go

from mlcore.reporting.benefit_summary import BenefitSummary
from mlcore.reporting.plots.style import BLUE, GRAY, build_axis, build_figure, build_list_axis


def plot_benefit_summary(benefit: BenefitSummary) -> go.Figure:
    values = list(benefit.bars.values())
    texts = list(map(benefit.format_value, values))
    bars = go.Bar(
        x=values,
        orientation="h",
        marker={
            "color": [
                GRAY if benefit.is_baseline(bar_label) else BLUE for bar_label in benefit.bars
            ]
        },
        text=texts,
        textposition="outside",
        textfont={"size": 20},
        cliponaxis=False,
        hoverinfo="skip",
    )
    x_axis = build_axis(
        benefit.axis_label, showticklabels=False, showgrid=False, range=[0, benefit.axis_max]
    )
    y_axis = build_list_axis(list(benefit.bars)) | {"tickfont": {"size": 15}}
    bar_chart = build_figure([bars], x_axis, y_axis, min(70 + 55 * len(values), 280))
    # The right margin must fit the longest bar label.
    return bar_chart.update_layout(margin_r=16 + 12 * max(map(len, texts)))
