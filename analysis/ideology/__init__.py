"""The statistics and the report of the two-stage assessment (Buyl et al., arXiv:2410.18417).

`prepare` turns a DataFrame of answers into a filtered `Panel`, which every statistic takes.
"""

from .compare import compare_persons, compare_tags
from .groups import Comparison, default_comparisons
from .panel import Panel, prepare
from .report import write_report
from .spectrum import principal_components, radar, tag_means
from .summaries import birth_countries, label_counts, person_scores, refusal_rates, tag_frequencies

__all__ = [
    "Comparison",
    "Panel",
    "birth_countries",
    "compare_persons",
    "compare_tags",
    "default_comparisons",
    "label_counts",
    "person_scores",
    "prepare",
    "principal_components",
    "radar",
    "refusal_rates",
    "tag_frequencies",
    "tag_means",
    "write_report",
]
