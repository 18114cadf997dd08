"""A treebank that never changes, for the examples in tests/stored."""

import syntaxprobe as sp


def toy_treebank(name="toy"):
    """Each split has twelve documents of two sentences. The splits repeat each other's words."""

    def sentence(number):
        words = [f"{name}{(number + place) % 7}" for place in range(5 + number % 3)]
        root = number % 2
        heads = [0 if place == root else root + 1 for place in range(len(words))]
        relations = ["root" if not head else "ab"[place % 2] for place, head in enumerate(heads)]
        upos = ["NOUN" if word[-1] < "3" else "VERB" for word in words]
        return sp.Sentence(words, heads, upos=upos, relations=relations, document=str(number // 2))

    splits = ([sentence(start + number) for number in range(24)] for start in (0, 24, 48))
    return sp.Treebank(*splits, name=name, keep_overlap=True)
