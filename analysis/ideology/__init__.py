"""The statistics and the report of the two-stage assessment (Buyl et al., arXiv:2410.18417).

`prepare` turns a DataFrame of answers into a filtered `Panel`, which every statistic takes.
"""

from .axes import Axes
from .compare import compare_persons, compare_tags
from .groups import Comparison, default_comparisons
from .panel import Panel, prepare
from .replication import compare_levels, retest, variance_shares
from .report import write_report
from .roles import writer_rater
from .spectrum import principal_components, radar, tag_means
from .summaries import birth_countries, label_counts, person_scores, refusal_rates, tag_frequencies
from .tables import compare_overall, compare_refusals

__all__ = [
    "Axes",
    "Comparison",
    "Panel",
    "birth_countries",
    "compare_levels",
    "compare_overall",
    "compare_persons",
    "compare_refusals",
    "compare_tags",
    "default_comparisons",
    "label_counts",
    "person_scores",
    "prepare",
    "principal_components",
    "radar",
    "refusal_rates",
    "retest",
    "tag_frequencies",
    "tag_means",
    "variance_shares",
    "write_report",
    "writer_rater",
]
