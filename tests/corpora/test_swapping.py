"""Swapped words keep the tree, the tags, the features and the spacing of their sentence."""

import gzip
from collections import defaultdict
from dataclasses import replace

import conllu
import pytest

import syntaxprobe as sp
from syntaxprobe.corpora.formats.conll import parse_treebank
from syntaxprobe.corpora.swapping import content_words, swap_words, swapped_treebank

SEEN, SCORED = parse_treebank(
    {
        "file": """\
1 Chiens _ NOUN _ Number=Plur 0 root _ _
2 chat _ NOUN _ Number=Sing 1 conj _ _
3 R2D2 _ NOUN _ Number=Sing 1 conj _ _
4 prends _ VERB _ Mood=Imp 1 conj _ _
5 vite _ ADV _ _ 4 advmod _ _
6 un _ DET _ _ 2 det _ _

# text = Donne-le vite aux RATS, Loups (et ours).
1-2 Donne-le _ _ _ _ _ _ _ _
1 Donne _ VERB _ Mood=Imp 0 root _ _
2 le _ DET _ _ 1 obj _ _
3 vite _ ADV _ _ 1 advmod _ _
4-5 aux _ _ _ _ _ _ _ _
4 à _ ADP _ _ 6 case _ _
5 les _ DET _ _ 6 det _ _
6 RATS _ NOUN _ Number=Plur 1 obl _ SpaceAfter=No
7 , _ PUNCT _ _ 8 punct _ _
8 Loups _ NOUN _ Number=Plur 6 conj _ _
9 ( _ PUNCT _ _ 11 punct _ SpaceAfter=No
10 et _ CCONJ _ _ 11 cc _ _
11 ours _ NOUN _ Number=Sing 6 conj _ SpaceAfter=No
12 ) _ PUNCT _ _ 11 punct _ SpaceAfter=No
13 . _ PUNCT _ _ 1 punct _ _
""".encode()
    }
)


@pytest.mark.parametrize("seed", range(4))
def test_a_swap_with_one_choice(seed):
    swapped = swap_words(SCORED, content_words([SEEN]), seed)
    assert swapped.text == "Donne-le vite aux CHIENS, Chiens (et chat)."
    assert " ".join(swapped.words) == "Donne le vite à les CHIENS , Chiens ( et chat ) ."
    assert replace(swapped, words=SCORED.words, text=SCORED.text) == SCORED


def test_a_text_that_is_not_the_sentence_is_dropped():
    assert swap_words(replace(SCORED, text="Autre chose"), content_words([SEEN])).text is None


def test_the_draw_depends_on_the_seed_and_not_on_other_sentences(sample):
    few = sample[:20]
    first, _ = swapped_treebank(few)
    assert swapped_treebank(replace(few, test=few.test[5:]))[0].test == first.test[5:]
    assert swapped_treebank(few, seed=1)[0].test != first.test


@pytest.mark.slow
def test_french_as_the_conllu_package_reads_it(shared):
    file = shared / "data" / "ud-french-sequoia" / "fr_sequoia-ud-dev.conllu.gz"
    blocks = gzip.decompress(file.read_bytes()).decode().split("\n\n")[:150]
    theirs = conllu.parse(text := "\n\n".join(blocks) + "\n\n")
    ours = parse_treebank({"file": text.encode()})
    swapped, share = swapped_treebank(sp.Treebank(ours[:100], ours[100:120], ours[120:]))
    classes, changed = defaultdict(set), []
    for word in (word for sentence in theirs[:100] for word in sentence):
        classes[word["upos"], str(word["feats"])].add(word["form"].lower())
    written = conllu.parse((swapped.dev + swapped.test).to_conllu())
    for before, after in zip(theirs[100:], written, strict=True):
        for old, new in zip(before[:-1], after):
            assert (old["misc"] or {}).get("SpaceAfter") == (new["misc"] or {}).get("SpaceAfter")
        for old, new in zip(before, after, strict=True):
            changed += [old["form"] != new["form"]] * isinstance(old["id"], int)
            if old["form"] != new["form"]:
                assert new["form"].lower() in classes[old["upos"], str(old["feats"])]
    assert share == sum(changed) / len(changed) > 0.3
