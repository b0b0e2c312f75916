"""The content blocks that make up a section of the model card."""

from collections.abc import Iterator

import pandas as pd
import plotly.graph_objects as go

from mlcore.reporting.benefit_summary import BenefitSummary

# A paragraph, a definition list, a bullet list, a table, a figure or a bar chart.
type Block = str | dict[str, str] | list[str] | pd.DataFrame | go.Figure | BenefitSummary
type Blocks = Iterator[Block]
type Sections = dict[str, list[Block]]  # By title.


class LeadParagraph(str):
    """A paragraph whose first sentence is emphasized."""
