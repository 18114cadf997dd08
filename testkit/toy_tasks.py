"""A task for each metric, whose labels follow from the words' letters; and an encoder of those."""

import numpy as np

import syntaxprobe as sp

LETTERS = "abcdefgh"


class Spelling:
    """Layer 0 knows a word's length, and layer 1 its first letter and that of the word before."""

    layers = (0, 1)

    def __init__(self, name="spelling"):
        self.name, self.seen = name, []

    def embed(self, sentences, layer):
        self.seen += [sentence.words for sentence in sentences]
        return [self._vectors(sentence.words)[layer] for sentence in sentences]

    def _vectors(self, words):
        own = np.eye(8)[[(ord(word[0]) - ord("a")) % 8 for word in words]]
        before = np.vstack([np.zeros(8), own[:-1]])
        return np.eye(16)[[len(word) % 16 for word in words]], np.hstack([own, before])


def _tags(name, letters, rng):
    for before, letter in zip([" ", *letters], letters):
        is_noise = rng.random() < 0.1
        if name == "classes":
            yield "early" if (letter < "c") != is_noise else "late"
        elif name == "spans":
            yield "O" if letter > "d" or is_noise else "I-X" if before in "abcd" else "B-X"
        elif name == "rare":
            yield "i" if letter == "a" and rng.random() < 0.6 else "c"
        else:
            yield ord(before) % 8 + round(rng.normal(), 2) if letter < "c" else None


def toy_tasks():
    rng, tasks = np.random.RandomState(0), {}  # Its stream never changes.
    scoring = {"classes": [], "spans": ["span_f1"], "rare": ["f1", "i"], "numbers": ["pearson"]}
    for name, arguments in scoring.items():
        sentences = []
        for _ in range(160):
            letters = [LETTERS[number] for number in rng.randint(8, size=rng.randint(3, 9))]
            words = [letter + "x" * rng.randint(3) for letter in letters]
            sentences.append(sp.TaggedSentence(words, list(_tags(name, letters, rng))))
        corpus = sp.Splits(sentences[:80], sentences[80:120], sentences[120:], name=f"toy-{name}")
        tasks[name] = sp.ProbeTask(name, corpus, *arguments)
    return tasks
