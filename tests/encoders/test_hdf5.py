"""HDF5 files of all three kinds, and the 2019 code's way of running BERT."""

import h5py
import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

import syntaxprobe as sp
from testkit.plain_2019 import bert_pieces, is_word, mean_of_pieces, read_rows, write_hdf5

# A sentence a line, of IDs and forms. The first word is the root.
OUTLINE = """\
1:Otters 2-3:don't 2:do 3:n't 4:sink 5:.
1:Swim 2:!
1-2:It's 1:It 2:'s 3:U.S. 4:-LRB- 5:unsinkability 6:-RRB- 6.1:floats 7:☃ 7.1:too
1:Swim 2:!
""" + "".join(f"1:Count 2:to 3:{n}{' 4:now' * (n % 2)}\n" for n in range(9))
TEXT = "\n\n".join(
    "\n".join(
        f"{label}\t{form}\t_\t_\t_\t_\t{int(label != '1') if label.isdigit() else '_'}\t_\t_\t_"
        for label, form in (row.split(":") for row in line.split())
    )
    for line in OUTLINE.splitlines()
)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    (path := tmp_path_factory.mktemp("corpus") / "dev.conllu").write_text(TEXT, encoding="utf-8")
    return sp.read_treebank(path)


def make(kind, keeps_extra_rows=False, layers=3):
    """The arrays and index of a file, and each sentence's `(layers, words, width)` vectors."""
    rng, arrays, index, wanted = np.random.default_rng(0), [], {}, []
    sentences = [[r for r in rows if keeps_extra_rows or is_word(r)] for rows in read_rows(TEXT)]
    texts = [" ".join(row[1] for row in rows) for rows in sentences]
    if kind.startswith("liu"):  # Keys in another order, and one for a repeated sentence
        index = {text: key for key, text in enumerate(sorted(set(texts)))}
        arrays = [rng.normal(size=(layers, len(text.split()), 4)) for text in index]
    for number, (rows, text) in enumerate(zip(sentences, texts)):
        if kind == "pieces":
            owners = bert_pieces(text.split())[1]
            arrays.append(rng.normal(size=(layers, len(owners), 4)))
            by_form = mean_of_pieces(arrays[-1], owners)
        elif kind.startswith("liu"):
            by_form = arrays[index[text]]
        else:
            arrays.append(by_form := rng.normal(size=(layers, len(rows), 4)))
            index[text] = number
        wanted.append(by_form[:, list(map(is_word, rows))])
    if kind == "liu-flat":
        arrays, wanted = [array[0] for array in arrays], [array[:1] for array in wanted]
    return arrays, None if kind in ("words", "pieces") else index, wanted


SLOW = pytest.mark.slow  # A file of pieces needs BERT's tokenizer.
LAYERS = {
    "words": [0, 1, 2],
    "elmo": [0, 1, 2],
    "pieces": [1, 2, 3],
    "liu": [0, 1, 2],
    "liu-flat": [0],
}


@pytest.mark.parametrize("keeps_extra_rows", [False, True])
@pytest.mark.parametrize("kind", [pytest.param(k, marks=[SLOW] * (k == "pieces")) for k in LAYERS])
def test_each_word_gets_its_own_vector(tmp_path, corpus, kind, keeps_extra_rows):
    arrays, index, wanted = make(kind, keeps_extra_rows)
    encoder = sp.from_hdf5(write_hdf5(tmp_path / "dev.hdf5", arrays, index), corpus)
    assert encoder.layers == LAYERS[kind]
    for axis, layer in enumerate(encoder.layers):
        for found, vectors in zip(encoder.embed(corpus, layer), wanted, strict=True):
            np.testing.assert_allclose(found, vectors[axis], atol=1e-6)
    np.testing.assert_allclose(encoder.embed(corpus[::-1], layer)[2], wanted[10][axis], atol=1e-6)


@pytest.mark.slow
def test_layer_numbers_of_other_piece_files(tmp_path, corpus):
    path = write_hdf5(tmp_path / "dev.hdf5", make("pieces", layers=13)[0])
    assert sp.from_hdf5(path, corpus).layers == list(range(13))
    assert sp.from_hdf5(path, corpus, first_layer=4).layers == list(range(4, 17))


@pytest.mark.parametrize(
    ("kind", "keeps_extra_rows", "lengths"),
    [
        ("words", False, "has 7 words but 6 vectors"),
        ("elmo", True, "has 7 words and 3 multiword or empty row.s. but 9 vectors"),
        ("liu", False, "has 7 words but 6 vectors"),
        pytest.param(
            "pieces",
            False,
            "has 7 words, which make 22 pieces with .CLS. and .SEP., but 21 vectors",
            marks=SLOW,
        ),
    ],
)
def test_a_misfit_is_refused_from_shapes_alone(
    tmp_path, corpus, monkeypatch, kind, keeps_extra_rows, lengths
):
    arrays, index, _ = make(kind, keeps_extra_rows)
    longest = max(range(len(arrays)), key=lambda key: arrays[key].shape[1])
    arrays[longest] = arrays[longest][:, 1:]
    path = write_hdf5(tmp_path / "dev.hdf5", arrays, index)
    read, get_item = [], h5py.Dataset.__getitem__
    monkeypatch.setattr(
        h5py.Dataset, "__getitem__", lambda d, i: read.append(d.name) or get_item(d, i)
    )
    with pytest.raises(sp.InputError, match=rf"dev\.hdf5 .*sentence 3 \(.It.*\) {lengths}"):
        sp.from_hdf5(path, corpus)
    assert set(read) <= {"/sentence_to_index"}


def test_missing_and_surplus_sentences_are_refused(tmp_path, corpus):
    arrays = make("words")[0]
    dropped = write_hdf5(tmp_path / "dropped.hdf5", arrays[:1] + arrays[2:])
    with pytest.raises(sp.InputError, match=r"sentence 2 .* 2 words but 7 .* 13 sentences .* 12$"):
        sp.from_hdf5(dropped, corpus)
    with pytest.raises(sp.InputError, match="the corpus has 5 sentences and the file 13"):
        sp.from_hdf5(write_hdf5(tmp_path / "whole.hdf5", arrays), corpus[:5])

    by_text = write_hdf5(tmp_path / "liu.hdf5", *make("liu")[:2])
    assert len(sp.from_hdf5(by_text, corpus[:5]).embed(corpus[:5], 0)) == 5
    with pytest.raises(sp.InputError, match=r"no vectors for sentence 2 \('Dive !'\)"):
        sp.from_hdf5(by_text, [["Swim", "!"], ["Dive", "!"]])


def test_an_elmo_file_of_respelled_text_goes_by_position(tmp_path, corpus):
    arrays, index, wanted = make("elmo")
    index = {text.replace("-LRB-", "("): key for text, key in index.items()}
    with pytest.warns(sp.SyntaxprobeWarning, match="lacks 1 of the sentences, such as sentence 3"):
        encoder = sp.from_hdf5(write_hdf5(tmp_path / "dev.hdf5", arrays, index), corpus)
    np.testing.assert_allclose(encoder.embed(corpus, 1)[2], wanted[2][1], atol=1e-6)


def test_nan_is_refused_in_the_layer_that_is_read(tmp_path, corpus):
    arrays = make("words")[0]
    arrays[1][2, 0, 0] = np.nan
    encoder = sp.from_hdf5(write_hdf5(tmp_path / "dev.hdf5", arrays), corpus)
    assert len(encoder.embed(corpus, 1)) == len(corpus)
    with pytest.raises(sp.InputError, match=r"dev\.hdf5: .*'Swim !'.* NaN or infinity in layer 2"):
        encoder.embed(corpus, 2)


def test_other_files_are_refused(tmp_path, corpus):
    path, arrays = tmp_path / "dev.hdf5", make("words")[0]
    encoder = sp.from_hdf5(write_hdf5(path, arrays), corpus)
    whole = path.read_bytes()
    write_hdf5(path, arrays[::-1])
    with pytest.raises(sp.InputError, match="has changed since"):
        encoder.embed(corpus, 0)
    for spoil, message in [
        (lambda: write_hdf5(path, []), "holds no vectors"),
        (lambda: write_hdf5(path, [np.ones(5)]), "'0' is not a sentence's array"),
        (lambda: write_hdf5(path, [*arrays[:-1], arrays[-1][:2]]), "layers and width must agree"),
        (lambda: path.write_bytes(whole[:2000]), "is damaged"),
        (lambda: path.write_text("text"), "not an HDF5 file"),
        (path.unlink, "no such file"),
    ]:
        spoil()
        with pytest.raises(sp.InputError, match=message):
            sp.from_hdf5(path, corpus)


@pytest.mark.slow
def test_a_sweep_over_files_is_the_sweep_over_their_arrays(tmp_path, sample, cache):
    rng, treebank = np.random.default_rng(0), sp.Treebank(*(c[:12] for c in sample.splits.values()))
    arrays = {
        split: [rng.normal(size=(2, len(s), 32)).astype(np.float32) for s in sentences]
        for split, sentences in treebank.splits.items()
    }
    files = {s: write_hdf5(tmp_path / f"raw.{s}.noise.hdf5", arrays[s]) for s in arrays}
    encoders = [sp.from_hdf5(files, treebank), sp.from_vectors(arrays, treebank)]
    table = sp.sweep(encoders, treebank, ranks=4, max_train=8).table
    ours, theirs = (table[table.model == name].value.tolist() for name in ("raw.noise", "vectors"))
    assert len(ours) == 16 and ours == theirs

    with pytest.raises(sp.InputError, match="a treebank with its three files"):
        sp.from_hdf5(files["train"], treebank)
    write_hdf5(files["test"], [array[:1] for array in arrays["test"]])
    with pytest.raises(sp.InputError, match=r"train.* holds 2 layer.*test.* holds 1 layer"):
        sp.from_hdf5(files, treebank)


@pytest.mark.slow
def test_the_2019_encoder_gives_what_a_piece_file_holds(tmp_path, corpus, tiny_bert):
    model, tokenizer = (
        AutoModel.from_pretrained(tiny_bert),
        AutoTokenizer.from_pretrained(tiny_bert),
    )
    arrays, wanted = [], []
    for sentence in corpus:
        pieces, owners = bert_pieces(sentence.words)
        ids = torch.tensor([tokenizer.convert_tokens_to_ids(list(pieces))])
        with torch.no_grad():
            output = model(ids, token_type_ids=torch.ones_like(ids), output_hidden_states=True)
        arrays.append(torch.cat(output.hidden_states[1:]).numpy())
        wanted.append(mean_of_pieces(torch.cat(output.hidden_states).numpy(), owners)[2])

    stored = sp.from_hdf5(write_hdf5(tmp_path / "dev.hdf5", arrays), corpus, tokenizer=tiny_bert)
    live = sp.load_encoder(tiny_bert, tokenization="2019", precision="float32")
    for encoder in (stored, live):
        found = np.concatenate(encoder.embed(corpus, layer=2))
        np.testing.assert_allclose(found, np.concatenate(wanted), atol=1e-5)
    standard = sp.load_encoder(tiny_bert, precision="float32").embed(corpus, layer=2)
    assert not np.allclose(standard[1], wanted[1], atol=1e-2)
