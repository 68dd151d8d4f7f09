"""One self-contained HTML page from plain data."""

from tdar_tf.evaluation.comparison import verdict
from tdar_tf.evaluation.report.results import Report, write_report
from tdar_tf.evaluation.report.samples import Sample, Suggestion, sample_users

__all__ = ["Report", "Sample", "Suggestion", "sample_users", "verdict", "write_report"]
