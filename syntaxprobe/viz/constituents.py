"""Stands in until the last import of this module has moved."""

from syntaxprobe.drawing.constituents import *  # noqa: F403
