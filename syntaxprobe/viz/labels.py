"""Stands in until the last import of this module has moved."""

from syntaxprobe.drawing.labels import *  # noqa: F403
