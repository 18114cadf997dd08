"""Stands in until the last import of this module has moved."""

from syntaxprobe.drawing.arcs import *  # noqa: F403
