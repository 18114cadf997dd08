"""Find where syntax is decodable in a language model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# The public interface. Each name loads on first use, so importing the package costs nothing.
_MODULES = {
    "BaselineEncoder": "encoders.baselines",
    "Corpus": "corpora.sentences",
    "DepthProbe": "probes.structural",
    "DistanceProbe": "probes.structural",
    "Encoder": "encoders.protocol",
    "InputError": "core.errors",
    "LinearBaseline": "probes.baselines",
    "Parse": "viz.parses",
    "Parses": "viz.parses",
    "Results": "experiments.results",
    "Sentence": "corpora.sentences",
    "SyntaxprobeWarning": "core.errors",
    "Treebank": "corpora.treebanks",
    "explore": "viz.explorer",
    "from_hdf5": "encoders.hdf5",
    "from_vectors": "encoders.arrays",
    "load_encoder": "experiments.loading",
    "load_probe": "experiments.stored",
    "load_reproduction": "workflows.reproduction",
    "load_results": "experiments.results",
    "load_treebank": "corpora.treebanks",
    "parse": "workflows.parse",
    "plot_arcs": "viz.arcs",
    "plot_depths": "viz.depths",
    "plot_distances": "viz.distances",
    "plot_layers": "viz.curves",
    "plot_ranks": "viz.curves",
    "read_treebank": "corpora.conll",
    "reproduce": "workflows.reproduction",
    "run_config": "workflows.config_runs",
    "sweep": "experiments.sweeps",
    "to_tikz": "viz.tikz",
    "write_report": "viz.report",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from .core.errors import InputError as InputError
    from .core.errors import SyntaxprobeWarning as SyntaxprobeWarning
    from .corpora.conll import read_treebank as read_treebank
    from .corpora.sentences import Corpus as Corpus
    from .corpora.sentences import Sentence as Sentence
    from .corpora.treebanks import Treebank as Treebank
    from .corpora.treebanks import load_treebank as load_treebank
    from .encoders.arrays import from_vectors as from_vectors
    from .encoders.baselines import BaselineEncoder as BaselineEncoder
    from .encoders.hdf5 import from_hdf5 as from_hdf5
    from .encoders.protocol import Encoder as Encoder
    from .experiments.loading import load_encoder as load_encoder
    from .experiments.results import Results as Results
    from .experiments.results import load_results as load_results
    from .experiments.stored import load_probe as load_probe
    from .experiments.sweeps import sweep as sweep
    from .probes.baselines import LinearBaseline as LinearBaseline
    from .probes.structural import DepthProbe as DepthProbe
    from .probes.structural import DistanceProbe as DistanceProbe
    from .viz.arcs import plot_arcs as plot_arcs
    from .viz.curves import plot_layers as plot_layers
    from .viz.curves import plot_ranks as plot_ranks
    from .viz.depths import plot_depths as plot_depths
    from .viz.distances import plot_distances as plot_distances
    from .viz.explorer import explore as explore
    from .viz.parses import Parse as Parse
    from .viz.parses import Parses as Parses
    from .viz.report import write_report as write_report
    from .viz.tikz import to_tikz as to_tikz
    from .workflows.config_runs import run_config as run_config
    from .workflows.parse import parse as parse
    from .workflows.reproduction import load_reproduction as load_reproduction
    from .workflows.reproduction import reproduce as reproduce


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
