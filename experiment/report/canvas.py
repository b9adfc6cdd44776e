"""Where `Chart` was defined."""

from edgeledger.experiment.report.chart import Chart

__all__ = ["Chart"]
