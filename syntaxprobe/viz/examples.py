"""Stands in until the last import of this module has moved."""

from syntaxprobe.experiments.examples import *  # noqa: F403
