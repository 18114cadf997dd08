"""Stands in until the last import of this module has moved."""

from syntaxprobe.drawing.svg import *  # noqa: F403
