"""Stands in until the last import of this module has moved."""

from syntaxprobe.viz.heat_maps import *  # noqa: F403
