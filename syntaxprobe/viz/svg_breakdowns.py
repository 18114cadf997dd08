"""Stands in until the last import of this module has moved."""

from syntaxprobe.viz.svg_charts import *  # noqa: F403
