"""The presenter of clustering."""

from typing import Any

import pandas as pd

from mlcore.analysis.cluster_profile import cluster_profile, cluster_stability
from mlcore.formats.records import dump_record
from mlcore.formats.report import ClusterStructureReport
from mlcore.reporting.benefit_summary import BenefitSummary
from mlcore.reporting.card_blocks import Blocks
from mlcore.reporting.plots.explanations import MAX_DISPLAYED_FEATURES
from mlcore.reporting.presenters.base import Presenter
from mlcore.reporting.text.decisions import (
    CLUSTERING_CAVEAT,
    build_cluster_stability_table,
    describe_cluster_stability,
)
from mlcore.reporting.text.explanations import describe_cluster_traits
from mlcore.runtime.formatting import format_percent, join_items
from mlcore.tasks.clustering import Clustering
from mlcore.training.evaluation import has_signal

_MAX_LISTED_SIZES = 12
_MAX_SUMMARIZED_CLUSTERS = 6


class ClusteringPresenter(Presenter[Clustering]):
    drivers_title = "What sets them apart"
    label_noun = "group"
    rescoring_instruction = "Score each batch"
    pipeline_tag = "other"

    def describe_overall_result(self) -> str:
        if has_signal(self.run):
            return f"The rows fall into {self.task.clusters} groups."
        return "The rows form no real groups."

    def summarize_benefit(self) -> BenefitSummary:
        sizes = cluster_profile(self.run).sizes
        sizes_text = join_items(map(format_percent, sizes), _MAX_LISTED_SIZES)
        degree = "clearly" if has_signal(self.run) else "not clearly"
        return BenefitSummary(
            headline_text=(
                f"The {len(sizes)} groups hold {sizes_text} of the rows. Rows in a group resemble "
                "each other; that does not mean that the groups predict anything."
            ),
            uncertainty_text=(
                f"They are {degree} tighter than the groups found when the same values are "
                "shuffled between the rows."
            ),
            axis_label="Of 100 rows",
            bars={f"Group {cluster}": 100 * fraction for cluster, fraction in sizes.items()},
        )

    def list_key_drivers(self) -> list[str]:
        return describe_cluster_traits(self.run, max_traits=2)[:_MAX_SUMMARIZED_CLUSTERS]

    def list_next_steps(self) -> list[str]:
        if not has_signal(self.run):
            return ["Use these groups only as convenient cuts, or try other columns."]
        return [
            "Name the groups with people who know these rows.",
            "Test whether treating them differently helps.",
        ]

    def describe_primary_score(self) -> str:
        structure = self.run.model_selection.structure
        assert structure is not None
        if has_signal(self.run):
            verdict = f"The rows fall into {self.task.clusters} groups."
        else:
            verdict = f"The {self.task.clusters} groups are not clearly real."
        return (
            f"{verdict} Rows lie {structure.mean_distance:.2f} from their centre on average, "
            f"against {structure.null_mean_distance:.2f} in like tables that have no groups."
        )

    def iter_metric_blocks(self) -> Blocks:
        profile = cluster_profile(self.run)
        yield f"{describe_cluster_stability(self.run)} {CLUSTERING_CAVEAT}"
        yield build_cluster_stability_table(self.run, profile.sizes)
        column_labels = {cluster: f"Group {cluster}" for cluster in profile.sizes.index}
        column_labels["all"] = "All rows"
        typical_values = profile.typical_values.head(MAX_DISPLAYED_FEATURES)
        yield typical_values.rename(columns=column_labels).reset_index(names="Column")

    def describe_target_column(self) -> str:
        return "none"

    @property
    def score_drop_label(self) -> str:
        return "share of rows that change group"

    def describe_score_drop(self, score_drop: float) -> str:
        return f"{format_percent(score_drop)} of the rows change group"

    def iter_explanation_blocks(self) -> Blocks:
        yield describe_cluster_traits(self.run)

    def build_report_fields(self) -> dict[str, Any]:
        profile = cluster_profile(self.run)
        stability = cluster_stability(self.run)
        structure = dump_record(
            ClusterStructureReport,
            self.run.model_selection.structure,
            stability=stability.mean_adjusted_rand_index,
        )
        clusters = [
            {
                "cluster": cluster,
                "share": row_fraction,
                "overlap": stability.jaccard_by_cluster[cluster],
                "typical": profile.typical_values[cluster].to_dict(),
            }
            for cluster, row_fraction in profile.sizes.items()
        ]
        return {"structure": structure, "groups": clusters}

    def format_row_prediction(self, prediction: pd.Series) -> tuple[str, str]:
        return f"Group {prediction['cluster']}", "The nearest centre."
