"""A small made-up file for every reader of text, and a function that reads it to plain values."""

import json
from collections.abc import Callable
from dataclasses import astuple
from typing import NamedTuple

import syntaxprobe as sp
from syntaxprobe.configs2019.config_file import ConfigFile
from syntaxprobe.configs2019.inputs import read_table
from syntaxprobe.corpora.datasets.factuality import join_judgements, parse_factuality_json
from syntaxprobe.corpora.datasets.licensed import parse_ccgbank, parse_ontonotes
from syntaxprobe.corpora.datasets.open_corpora import parse_errors
from syntaxprobe.corpora.datasets.streusle import parse_conllulex, parse_draft, parse_streusle_json
from syntaxprobe.corpora.formats.running_text import stream_sentences
from syntaxprobe.corpora.raw_text import as_raw_sentences
from syntaxprobe.tasks.vocabulary import read_word_vectors

CONLLU = """\
# sent_id = 1
1\tOtters\totter\tNOUN\tNNS\t_\t2\tnsubj\t_\t_
2\tswam\tswim\tVERB\tVBD\t_\t0\troot\t_\t_

# sent_id = 2
1\tCafés\tcafé\tNOUN\tNNS\t_\t2\tnsubj\t_\t_
2\tclose\tclose\tVERB\tVBP\t_\t0\troot\t_\t_

"""
CONLLX = "".join(
    "\t".join(line.split("\t")[:8]) + "\n" for line in CONLLU.splitlines() if line[:1] != "#"
)
CONLL2003 = """\
-DOCSTART- -X- O O

Mara NNP I-NP I-PER
Quill NNP I-NP I-PER
left VBD I-VP O
Tromsø NNP I-NP I-LOC

She PRP I-NP O
showed VBD I-VP O
Ivo NNP I-NP I-PER
Tam NNP B-NP B-PER

"""
ERRORS = 'She\tc\ngo\ti\nto\tc\n\\"\tc\ncafés\tc\n\\"\tc\n\nThanks\tc\n!\tc\n\n'
SCORES = "Otters\t_\nswam\t2.25\n\nCafés\t_\nmay\t-0.5\nclose\t3\n\n"
TREES = """\
( (S (NP-SBJ-1 (NNP Zoë) )
    (VP (VBD tried)
      (S (NP-SBJ (-NONE- *-1) ) (VP (TO to) (VP (VB swim) ))))
    (. .) ))
( (S (NP-SBJ (NNS Otters) ) (VP (VBD watched) ) (. .) ))
"""
SENTIMENT = "(3 (2 Zoë) (3 shines))\n(1 (2 It) (1 (2 never) (3 works)))\n"
REVIEWS = [("good", "Zoë shines, as ever."), ("bad", 'It is no "classic" at all!'), ("bad", "No.")]
ONTONOTES = """\
#begin document (nw/demo/00/demo_0001); part 000
nw/demo/00/demo_0001  0  0    Zoë  NNP  (TOP(S(NP*      -   -  -  -  (PERSON*   (ARG0*  (1
nw/demo/00/demo_0001  0  1  Quill  NNP           *)     -   -  -  -         *)       *)  1)
nw/demo/00/demo_0001  0  2   left  VBD        (VP*  leave  01  1  -         *      (V*)  -
nw/demo/00/demo_0001  0  3   Oslo  NNP     (NP*))))     -   -  -  -      (GPE)  (ARG1*)  -

nw/demo/00/demo_0001  0  0        #    #  (TOP(NP*  -  -  -  -  (MONEY*  -
nw/demo/00/demo_0001  0  1        3   CD         *  -  -  -  -        *  -
nw/demo/00/demo_0001  0  2  million   CD       *))  -  -  -  -       *)  -

#end document
"""
CCGBANK = r"""ID=demo_0001.1 PARSER=GOLD NUMPARSE=1
(<T S[dcl] 1 2> (<T NP 0 1> (<L N NNS NNS Cafés N>) ) (<L S[dcl]\NP VBP VBP close S[dcl]\NP_1>) )
ID=demo_0001.2 PARSER=GOLD NUMPARSE=1
(<T S[dcl]\NP 0 2> (<L (S[dcl]\NP)/NP VBD VBD saw (S[dcl]\NP_2)/NP_3>) (<L NP SYM SYM > NP>) )
"""


def conllulex(identifier, rows):
    """One sentence, from rows of a word, its multiword group, its role and its function."""
    lines = [
        "\t".join([str(n), word, *"_" * 8, group, "_", "_", role, function, *"_" * 4])
        for n, (word, group, role, function) in enumerate(map(str.split, rows), 1)
    ]
    return "\n".join([f"# streusle_sent_id = {identifier}", *lines, "", ""])


def draft(identifier):
    words = ["Zoë", "swam", "with", "us", "out", "of", "fear"]
    labels = {1: "PERSON", 2: "motion", 3: "Co-Agent|Accompanier", 4: "`$", 5: "Explanation|Source"}
    entry = {
        "words": [[word, "X"] for word in words],
        "labels": {str(n): [words[n - 1], label] for n, label in labels.items()},
        "_": [[5, 6]],
        "~": [[2, 3]],
    }
    return f"{identifier}\t{' '.join(words)}\t{json.dumps(entry, ensure_ascii=False)}\n"


LEX_ROWS = [
    "Zoë _ n.PERSON _",
    "swam _ v.motion _",
    "with _ p.Co-Agent p.Accompanier",
    "us _ ?? _",
    "out 1:1 p.Explanation p.Source",
    "of 1:2 _ _",
    "fear _ _ _",
]
STREUSLE_JSON = json.dumps(
    [
        {
            "toks": [{"word": row.split()[0]} for row in LEX_ROWS],
            "swes": {
                "1": {"ss": "n.PERSON", "ss2": None},
                "3": {"ss": "p.Co-Agent", "ss2": "p.Accompanier"},
            },
        },
        {"toks": [{"word": "Thanks"}], "swes": {"1": {"ss": None, "ss2": None}}},
    ],
    indent=1,
    ensure_ascii=False,
)
JUDGEMENTS = """\
Split\tSentence.ID\tPred.Token\tPred.Lemma\tHappened\tConfidence\tKeep
dev\ten-ud-dev.conllu 2\t2\tclose\ttrue\t4\tTrue
dev\ten-ud-dev.conllu 2\t2\tclose\tfalse\t1\tTrue
dev\ten-ud-dev.conllu 2\t2\tclose\tfalse\t4\tFalse
dev\ten-ud-dev.conllu 1\t2\tswim\tna\tna\tTrue
"""
FACTUALITY_JSON = json.dumps(
    {"7": {"sentence": ["Zoë", "may", "go"], "predicate_indices": [3, 2], "labels": [-1.5, 3]}},
    indent=1,
    ensure_ascii=False,
)
CONFIG = """\
# Made in a café
dataset:
  observation_fieldnames:
    - index
    - sentence
  corpus:
    root: example/data
probe:
  task_name: parse-distance
  maximum_rank: 32
  psd_parameters: True
"""
FIELDS = ["index", "sentence", "lemma", "upos", "xpos_sentence", "morph", "head_indices", "label"]


def _treebank(path):
    return [astuple(sentence) for sentence in sp.read_treebank(path)]


def _own(path):
    return sp.load_corpus(train=path, dev=path, test=path).train


def _streamed(path):
    return list(stream_sentences(path))


def _content(parse, *arguments):
    return lambda path: parse(path.read_bytes(), str(path), *arguments)


def _config(path):
    config = ConfigFile(path)
    return (
        config.names("dataset.observation_fieldnames"),
        config.path("dataset.corpus.root"),
        config.choice("probe.task_name", ["parse-distance"]),
        config.integer("probe.maximum_rank"),
        config.flag("probe.psd_parameters"),
    )


class Sample(NamedTuple):
    text: str
    read: Callable


SAMPLES = {
    "treebank.conllu": Sample(CONLLU, _treebank),
    "treebank.conllx": Sample(CONLLX, _treebank),
    "treebank.dp": Sample("Cafés\tNNS\t2\nclose\tVBP\t0\n\nSwim\tVB\t0\n\n", _treebank),
    "entities.txt": Sample(CONLL2003, sp.read_tagged),
    "errors.tsv": Sample(ERRORS, _content(parse_errors)),
    "trees.mrg": Sample(TREES, sp.read_bracketed),
    "own-treebank.txt": Sample(CONLLU, _own),
    "own-entities.txt": Sample(CONLL2003, _own),
    "own-scores.tsv": Sample(SCORES, _own),
    "own-trees.txt": Sample(TREES, _own),
    "own-sentiment.txt": Sample(SENTIMENT, _own),
    "own-reviews.tsv": Sample("".join(f"{label}\t{text}\n" for label, text in REVIEWS), _own),
    "own-reviews.csv": Sample(
        'text,label\n"Zoë shines, as ever.",good\n"It is no ""classic"" at all!",bad\nNo.,bad\n',
        _own,
    ),
    "own-reviews.txt": Sample("".join(f"__label__{a} {text}\n" for a, text in REVIEWS), _own),
    "own-reviews.jsonl": Sample(
        "".join(json.dumps({"text": text, "label": label}) + "\n" for label, text in REVIEWS), _own
    ),
    "demo.gold_conll": Sample(ONTONOTES, _content(parse_ontonotes)),
    "wsj_0001.auto": Sample(CCGBANK, _content(parse_ccgbank)),
    "streusle.conllulex": Sample(conllulex("a.1", LEX_ROWS), _content(parse_conllulex, "role")),
    "streusle.sst": Sample(draft("a.1") + draft("a.2"), _content(parse_draft, "role")),
    "streusle.json": Sample(STREUSLE_JSON, _content(parse_streusle_json, "role")),
    "it-happened.tsv": Sample(
        JUDGEMENTS, _content(join_judgements, {"dev": (CONLLU.encode(), "dev.conllu")})
    ),
    "it-happened.json": Sample(FACTUALITY_JSON, _content(parse_factuality_json)),
    "raw.txt": Sample(
        "A Title\n\nZoë can't swim. She tried, though,\nand the otters watched her.\n",
        lambda path: as_raw_sentences(path)[0],
    ),
    "running.txt": Sample("Zoë can't swim. She tried, though.\n\nOtters watched.\n", _streamed),
    "lines.txt": Sample("Zoë swims .\nOtters watch , and wait .\n", _streamed),
    "wiki.tokens": Sample(" \n = Otters = \n \n Zoë is well @-@ known . She swims . \n", _streamed),
    "running.conllu": Sample(CONLLU, _streamed),
    "running-columns.txt": Sample(CONLL2003, _streamed),
    "glove.txt": Sample(
        "the 0.5 -1.25 2e-3\ncafé 1 2 3\n# 0.25 0 -4\n",
        lambda path: {word: row.tolist() for word, row in read_word_vectors(path).items()},
    ),
    "config.yaml": Sample(CONFIG, _config),
    "config-corpus.conllx": Sample(CONLLX, lambda path: read_table(path, FIELDS)),
}
