"""Small corpora for the four downstream tasks."""

import syntaxprobe as sp

PEOPLE, PLACES = ["Mara", "Ivo", "Tam", "Quill", "Noor", "Bea"], ["Oslo", "Lima", "Kyiv", "Pune"]
FACTS = [(p, verb, c) for p in PEOPLE for verb in ("loves", "hates") for c in PLACES]
LINES = {
    "ner": "{0}\tB-PER\n{1}\tO\n{2}\tB-LOC\n.\tO\n\n",
    "parsing": "(S (NP (NNP {0})) (VP (VBZ {1}) (NP (NNP {2}))) (. .))\n",
    "sentiment": "{1}\t{0} {1} {2} .\n",
}
LINES["fine-ner"] = LINES["ner"]


def write_corpus(folder, task):
    folder.mkdir()
    dev, test = FACTS[::7], FACTS[3::7]
    parts = {"train": [f for f in FACTS * 2 if f not in dev + test], "dev": dev, "test": test}
    for split, facts in parts.items():
        (folder / f"{split}.txt").write_text("".join(LINES[task].format(*fact) for fact in facts))
    return folder


def nouns(sample):
    """A few of the sample treebank's sentences, with their runs of nouns as spans."""

    def tagged(sentence):
        tags = ["I-N" if tag in ("NOUN", "PROPN") else "O" for tag in sentence.upos]
        return sp.TaggedSentence(sentence.words, sp.convert_tags(tags, "iob2"))

    parts = sample.train[:40], sample.dev[:8], sample.test[:20]
    return sp.Splits(*(map(tagged, part) for part in parts), name="nouns")
