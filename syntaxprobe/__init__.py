"""Is syntax decodable from a language model, does it show, and does the model use it?"""

from importlib import import_module
from typing import TYPE_CHECKING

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
    "LabelledSentence": "corpora.sentences",
    "LinearBaseline": "probes.baselines",
    "LinearProbe": "probes.linear",
    "Parse": "probes.parses",
    "Parses": "probes.parses",
    "PolarProbe": "probes.polar",
    "ProbeTask": "experiments.probe_tasks",
    "Results": "results.results",
    "Sentence": "corpora.sentences",
    "SpanParser": "tasks.parser",
    "Splits": "corpora.splits",
    "SyntaxprobeWarning": "core.errors",
    "TaggedSentence": "corpora.sentences",
    "Tagger": "tasks.tagger",
    "Treebank": "corpora.splits",
    "attention_heads": "experiments.attention_heads",
    "audit": "audits.audit",
    "bracket_scores": "metrics.brackets",
    "breakdown": "experiments.breakdowns",
    "chunk": "chunking.chunker",
    "compare": "results.comparison",
    "compare_chunks": "experiments.downstream",
    "convert_tags": "corpora.schemes",
    "erase": "experiments.erasure",
    "explore": "viz.explorer.widget",
    "extract": "experiments.extraction",
    "from_hdf5": "encoders.hdf5",
    "from_vectors": "encoders.arrays",
    "interchange": "experiments.interchange",
    "judge": "experiments.judging",
    "load_classifier": "tasks.loading",
    "load_corpus": "corpora.loading",
    "load_encoder": "encoders.loading",
    "load_model": "tasks.trained_models",
    "load_pairs": "corpora.datasets.pair_sets",
    "load_parser": "tasks.loading",
    "load_pretraining": "msync.curves",
    "load_probe": "probes.loading",
    "load_reproduction": "papers.reproduce",
    "load_results": "results.results",
    "load_tagger": "tasks.loading",
    "load_treebank": "corpora.treebanks",
    "parse": "experiments.parsing",
    "plot_arcs": "drawing.arcs",
    "plot_breakdown": "viz.breakdowns",
    "plot_confusion": "viz.heat_maps",
    "plot_depths": "drawing.depths",
    "plot_differences": "viz.differences",
    "plot_distances": "drawing.distances",
    "plot_edges": "viz.edges",
    "plot_heads": "viz.behaviour",
    "plot_layers": "viz.curves",
    "plot_pairs": "viz.behaviour",
    "plot_ranks": "viz.curves",
    "plot_transfer": "viz.heat_maps",
    "pretrain": "msync.pretraining",
    "read_bracketed": "corpora.formats.bracketed",
    "read_tagged": "corpora.formats.tagged",
    "read_treebank": "corpora.formats.conll",
    "reproduce": "papers.reproduce",
    "run_config": "configs2019.runs",
    "span_f1": "metrics.spans",
    "span_table": "metrics.spans",
    "subspace_angles": "results.subspaces",
    "surprisal": "experiments.surprisal",
    "sweep": "experiments.sweeps",
    "to_tikz": "drawing.tikz",
    "train_chunker": "chunking.training",
    "train_model": "tasks.training",
    "transfer": "experiments.transfer",
    "tree_to_chunks": "chunking.conversion",
    "write_report": "viz.report",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from .audits.audit import audit as audit
    from .chunking.chunker import chunk as chunk
    from .chunking.conversion import tree_to_chunks as tree_to_chunks
    from .chunking.training import train_chunker as train_chunker
    from .configs2019.runs import run_config as run_config
    from .core.errors import InputError as InputError
    from .core.errors import SyntaxprobeWarning as SyntaxprobeWarning
    from .corpora.datasets.pair_sets import load_pairs as load_pairs
    from .corpora.formats.bracketed import read_bracketed as read_bracketed
    from .corpora.formats.conll import read_treebank as read_treebank
    from .corpora.formats.tagged import read_tagged as read_tagged
    from .corpora.loading import load_corpus as load_corpus
    from .corpora.schemes import convert_tags as convert_tags
    from .corpora.sentences import Corpus as Corpus
    from .corpora.sentences import LabelledSentence as LabelledSentence
    from .corpora.sentences import Sentence as Sentence
    from .corpora.sentences import TaggedSentence as TaggedSentence
    from .corpora.splits import Splits as Splits
    from .corpora.splits import Treebank as Treebank
    from .corpora.treebanks import load_treebank as load_treebank
    from .drawing.arcs import plot_arcs as plot_arcs
    from .drawing.depths import plot_depths as plot_depths
    from .drawing.distances import plot_distances as plot_distances
    from .drawing.tikz import to_tikz as to_tikz
    from .encoders.arrays import from_vectors as from_vectors
    from .encoders.baselines import BaselineEncoder as BaselineEncoder
    from .encoders.hdf5 import from_hdf5 as from_hdf5
    from .encoders.loading import load_encoder as load_encoder
    from .encoders.protocol import Encoder as Encoder
    from .experiments.attention_heads import attention_heads as attention_heads
    from .experiments.breakdowns import breakdown as breakdown
    from .experiments.downstream import compare_chunks as compare_chunks
    from .experiments.erasure import erase as erase
    from .experiments.extraction import extract as extract
    from .experiments.interchange import interchange as interchange
    from .experiments.judging import judge as judge
    from .experiments.parsing import parse as parse
    from .experiments.probe_tasks import ProbeTask as ProbeTask
    from .experiments.surprisal import surprisal as surprisal
    from .experiments.sweeps import sweep as sweep
    from .experiments.transfer import transfer as transfer
    from .metrics.brackets import bracket_scores as bracket_scores
    from .metrics.spans import span_f1 as span_f1
    from .metrics.spans import span_table as span_table
    from .msync.curves import load_pretraining as load_pretraining
    from .msync.pretraining import pretrain as pretrain
    from .papers.reproduce import load_reproduction as load_reproduction
    from .papers.reproduce import reproduce as reproduce
    from .probes.baselines import LinearBaseline as LinearBaseline
    from .probes.depprobe import DepProbe as DepProbe
    from .probes.linear import LinearProbe as LinearProbe
    from .probes.loading import load_probe as load_probe
    from .probes.parses import Parse as Parse
    from .probes.parses import Parses as Parses
    from .probes.polar import PolarProbe as PolarProbe
    from .probes.structural import DepthProbe as DepthProbe
    from .probes.structural import DistanceProbe as DistanceProbe
    from .results.comparison import compare as compare
    from .results.results import Results as Results
    from .results.results import load_results as load_results
    from .results.subspaces import subspace_angles as subspace_angles
    from .tasks.classifier import Classifier as Classifier
    from .tasks.loading import load_classifier as load_classifier
    from .tasks.loading import load_parser as load_parser
    from .tasks.loading import load_tagger as load_tagger
    from .tasks.parser import SpanParser as SpanParser
    from .tasks.tagger import Tagger as Tagger
    from .tasks.trained_models import load_model as load_model
    from .tasks.training import train_model as train_model
    from .viz.behaviour import plot_heads as plot_heads
    from .viz.behaviour import plot_pairs as plot_pairs
    from .viz.breakdowns import plot_breakdown as plot_breakdown
    from .viz.curves import plot_layers as plot_layers
    from .viz.curves import plot_ranks as plot_ranks
    from .viz.differences import plot_differences as plot_differences
    from .viz.edges import plot_edges as plot_edges
    from .viz.explorer.widget import explore as explore
    from .viz.heat_maps import plot_confusion as plot_confusion
    from .viz.heat_maps import plot_transfer as plot_transfer
    from .viz.report import write_report as write_report
else:  # Hidden from type checkers, which would otherwise accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
