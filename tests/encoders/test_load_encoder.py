"""Ways to get an encoder: by the table of families, as it is, or from arrays."""

import numpy as np
import pytest
import torch

import syntaxprobe as sp
from syntaxprobe.encoders import loading
from syntaxprobe.encoders.cache import CachedEncoder
from syntaxprobe.encoders.identity import EncoderIdentity
from syntaxprobe.encoders.loading import Family, find_family
from syntaxprobe.encoders.recorded import recorded_encoder


class Letters(CachedEncoder):
    """A family of one notebook: `letters:st` counts each word's s and t."""

    def __init__(self, location, name, precision, device):
        self.letters = location.removeprefix("letters:")
        super().__init__(name, [len(self.letters)], precision)

    @property
    def identity(self):
        return EncoderIdentity(self.name, self.letters, kind="letters", precision=self.precision)

    def encode(self, sentences, layers):
        words = [word for sentence in sentences for word in sentence]
        return {0: np.float32([[word.count(c) for c in self.letters] for word in words])}


def test_a_new_family_needs_only_a_row(monkeypatch, cache):
    row = Family("a letter counter", f"{__name__}:Letters", prefixes=("letters:",))
    monkeypatch.setattr(loading, "FAMILIES", [*loading.FAMILIES, row])
    encoder = sp.load_encoder("letters:st", precision="float32")
    assert encoder.embed([["Otters", "swim"]], 0)[0].tolist() == [[1, 2], [1, 0]]
    assert recorded_encoder(encoder.identity).identity == encoder.identity
    assert sp.load_encoder(**encoder.arguments).identity == encoder.identity
    assert sp.load_encoder("letters:st", name="mine").identity.name == "mine"
    with pytest.raises(sp.InputError, match="pooling does not apply to a letter counter"):
        sp.load_encoder("letters:st", pooling="first")


@pytest.mark.parametrize(
    ("files", "label"),
    [
        (["pretrained.safetensors", "config.json"], "ELMo-transformer or mSynC"),
        (["config.json", "tf_model.h5"], "a Hugging Face model"),
        (["MODEL.HDF5"], "ELMo"),
        (["elmo_options.json"], "ELMo"),
        (["._weights.hdf5", "adapter_config.json"], None),
    ],
)
def test_a_folder_is_known_by_its_files(files, label, tmp_path):
    for name in files:
        (tmp_path / name).touch()
    family = find_family(str(tmp_path))
    assert (family and family.label) == label


def test_an_encoder_passes_through_unless_it_would_have_to_change():
    encoder = sp.from_vectors([np.ones((1, 2))], [["Yes"]])
    assert sp.load_encoder(encoder, device="cpu", dtype="float32") is encoder
    with pytest.raises(sp.InputError, match="name does not apply to vectors, which is already"):
        sp.load_encoder(encoder, name="mine")


def test_own_vectors_keep_repeated_sentences_apart():
    corpus = [["a", "b"], ["c"], ["a", "b"]]
    encoder = sp.from_vectors([torch.full((len(w), 2), n) for n, w in enumerate(corpus)], corpus)
    for request in (corpus, [list(words) for words in corpus]):
        assert [words[0, 0] for words in encoder.embed(request, 0)] == [0, 1, 2]
    assert encoder.embed(corpus[:1], 0)[0][0, 0] == 0
