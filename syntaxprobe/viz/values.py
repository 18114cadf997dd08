"""Stands in until the last import of this module has moved."""

from syntaxprobe.drawing.depths import *  # noqa: F403
from syntaxprobe.drawing.distances import *  # noqa: F403
