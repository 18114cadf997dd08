"""Find where syntax is decodable in a language model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# The public interface. Each name loads on first use, so importing the package costs nothing.
_MODULES = {
    "BaselineEncoder": "encoders.baselines",
    "Classifier": "tasks.classifier",
    "Corpus": "corpora.sentences",
    "DepProbe": "probes.depprobe",
    "DepthProbe": "probes.structural",
    "DistanceProbe": "probes.structural",
    "Encoder": "encoders.protocol",
    "InputError": "core.errors",
    "LabelledSentence": "corpora.labelled",
    "LinearBaseline": "probes.baselines",
    "LinearProbe": "probes.linear",
    "Parse": "viz.parses",
    "Parses": "viz.parses",
    "PolarProbe": "probes.polar",
    "ProbeTask": "experiments.probe_tasks",
    "Results": "experiments.results",
    "Sentence": "corpora.sentences",
    "SpanParser": "tasks.parser",
    "Splits": "corpora.splits",
    "SyntaxprobeWarning": "core.errors",
    "TaggedSentence": "corpora.tagged",
    "Tagger": "tasks.tagger",
    "Treebank": "corpora.treebanks",
    "audit": "workflows.audit",
    "bracket_scores": "metrics.brackets",
    "breakdown": "experiments.breakdowns",
    "chunk": "workflows.chunk",
    "compare": "experiments.comparison",
    "compare_chunks": "workflows.chunk_question",
    "convert_tags": "corpora.schemes",
    "explore": "viz.explorer",
    "extract": "experiments.extraction",
    "from_hdf5": "encoders.hdf5",
    "from_vectors": "encoders.arrays",
    "load_classifier": "experiments.taggers",
    "load_corpus": "corpora.catalogue",
    "load_encoder": "experiments.loading",
    "load_model": "workflows.trained_models",
    "load_parser": "experiments.taggers",
    "load_pretraining": "workflows.pretrained_runs",
    "load_probe": "experiments.stored",
    "load_reproduction": "workflows.reproduction",
    "load_results": "experiments.results",
    "load_tagger": "experiments.taggers",
    "load_treebank": "corpora.treebanks",
    "parse": "workflows.parse",
    "plot_arcs": "viz.arcs",
    "plot_breakdown": "viz.breakdowns",
    "plot_depths": "viz.depths",
    "plot_distances": "viz.distances",
    "plot_edges": "viz.edges",
    "plot_layers": "viz.curves",
    "plot_ranks": "viz.curves",
    "plot_transfer": "viz.transfer",
    "pretrain": "workflows.pretrain",
    "read_bracketed": "corpora.bracketed",
    "read_tagged": "corpora.tagged",
    "read_treebank": "corpora.conll",
    "reproduce": "workflows.reproduction",
    "run_config": "workflows.config_runs",
    "span_f1": "metrics.spans",
    "span_table": "metrics.spans",
    "sweep": "experiments.sweeps",
    "to_tikz": "viz.tikz",
    "train_chunker": "workflows.chunker_training",
    "train_model": "workflows.task_training",
    "transfer": "experiments.transfer",
    "tree_to_chunks": "chunking.conversion",
    "write_report": "viz.report",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from .chunking.conversion import tree_to_chunks as tree_to_chunks
    from .core.errors import InputError as InputError
    from .core.errors import SyntaxprobeWarning as SyntaxprobeWarning
    from .corpora.bracketed import read_bracketed as read_bracketed
    from .corpora.catalogue import load_corpus as load_corpus
    from .corpora.conll import read_treebank as read_treebank
    from .corpora.labelled import LabelledSentence as LabelledSentence
    from .corpora.schemes import convert_tags as convert_tags
    from .corpora.sentences import Corpus as Corpus
    from .corpora.sentences import Sentence as Sentence
    from .corpora.splits import Splits as Splits
    from .corpora.tagged import TaggedSentence as TaggedSentence
    from .corpora.tagged import read_tagged as read_tagged
    from .corpora.treebanks import Treebank as Treebank
    from .corpora.treebanks import load_treebank as load_treebank
    from .encoders.arrays import from_vectors as from_vectors
    from .encoders.baselines import BaselineEncoder as BaselineEncoder
    from .encoders.hdf5 import from_hdf5 as from_hdf5
    from .encoders.protocol import Encoder as Encoder
    from .experiments.breakdowns import breakdown as breakdown
    from .experiments.comparison import compare as compare
    from .experiments.extraction import extract as extract
    from .experiments.loading import load_encoder as load_encoder
    from .experiments.probe_tasks import ProbeTask as ProbeTask
    from .experiments.results import Results as Results
    from .experiments.results import load_results as load_results
    from .experiments.stored import load_probe as load_probe
    from .experiments.sweeps import sweep as sweep
    from .experiments.taggers import load_classifier as load_classifier
    from .experiments.taggers import load_parser as load_parser
    from .experiments.taggers import load_tagger as load_tagger
    from .experiments.transfer import transfer as transfer
    from .metrics.brackets import bracket_scores as bracket_scores
    from .metrics.spans import span_f1 as span_f1
    from .metrics.spans import span_table as span_table
    from .probes.baselines import LinearBaseline as LinearBaseline
    from .probes.depprobe import DepProbe as DepProbe
    from .probes.linear import LinearProbe as LinearProbe
    from .probes.polar import PolarProbe as PolarProbe
    from .probes.structural import DepthProbe as DepthProbe
    from .probes.structural import DistanceProbe as DistanceProbe
    from .tasks.classifier import Classifier as Classifier
    from .tasks.parser import SpanParser as SpanParser
    from .tasks.tagger import Tagger as Tagger
    from .viz.arcs import plot_arcs as plot_arcs
    from .viz.breakdowns import plot_breakdown as plot_breakdown
    from .viz.curves import plot_layers as plot_layers
    from .viz.curves import plot_ranks as plot_ranks
    from .viz.depths import plot_depths as plot_depths
    from .viz.distances import plot_distances as plot_distances
    from .viz.edges import plot_edges as plot_edges
    from .viz.explorer import explore as explore
    from .viz.parses import Parse as Parse
    from .viz.parses import Parses as Parses
    from .viz.report import write_report as write_report
    from .viz.tikz import to_tikz as to_tikz
    from .viz.transfer import plot_transfer as plot_transfer
    from .workflows.audit import audit as audit
    from .workflows.chunk import chunk as chunk
    from .workflows.chunk_question import compare_chunks as compare_chunks
    from .workflows.chunker_training import train_chunker as train_chunker
    from .workflows.config_runs import run_config as run_config
    from .workflows.parse import parse as parse
    from .workflows.pretrain import pretrain as pretrain
    from .workflows.pretrained_runs import load_pretraining as load_pretraining
    from .workflows.reproduction import load_reproduction as load_reproduction
    from .workflows.reproduction import reproduce as reproduce
    from .workflows.task_training import train_model as train_model
    from .workflows.trained_models import load_model as load_model


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
