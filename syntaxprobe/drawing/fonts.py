"""Stands in until the last import of this module has moved."""

from syntaxprobe.drawing.sheets import *  # noqa: F403
