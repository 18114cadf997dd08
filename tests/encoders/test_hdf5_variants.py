"""HDF5 files of vectors in their usual variants, and damaged ones."""

import gzip

import h5py
import numpy as np
import pytest

import syntaxprobe as sp

WORDS = [["Otters", "swam"], ["Dive"]]
ARRAYS = [np.arange(16.0).reshape(2, 2, 4), np.arange(8.0).reshape(2, 1, 4)]


def write_vectors(path, file_options=(), **options):
    with h5py.File(path, "w", **dict(file_options)) as file:
        for number, array in enumerate(ARRAYS):
            file.create_dataset(str(number), data=array, **options)
    return path


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": "<f2"},
        {"dtype": ">f4"},
        {"compression": "gzip", "shuffle": True},
        {"compression": "lzf", "fletcher32": True},
        {"file_options": {"libver": "latest", "userblock_size": 512}},
    ],
    ids=str,
)
def test_variants_of_an_hdf5_file_give_its_vectors(tmp_path, options):
    vectors = sp.from_hdf5(write_vectors(tmp_path / "a.hdf5", **options), WORDS).embed(WORDS, 1)
    assert [found.tolist() for found in vectors] == [array[1].tolist() for array in ARRAYS]


def test_an_hdf5_file_that_is_cut_short_or_compressed_is_refused(tmp_path):
    sound = write_vectors(path := tmp_path / "a.hdf5").read_bytes()
    for content in [gzip.compress(sound), *(sound[:end] for end in range(0, len(sound), 97))]:
        path.write_bytes(content)
        with pytest.raises(sp.InputError, match=r"a\.hdf5 is damaged, or is not an HDF5 file"):
            sp.from_hdf5(path, WORDS).embed(WORDS, 1)
