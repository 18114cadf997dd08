"""The number of layers decides neither the batches nor whether a sweep can run."""

import os
from unittest.mock import patch

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import syntaxprobe as sp
from syntaxprobe.core import rows
from syntaxprobe.encoders import cache as cache_module
from syntaxprobe.encoders.shards import Shards
from testkit.tiny_models import tiny_model

pytestmark = pytest.mark.slow


def test_vectors_are_the_same_with_all_layers_in_scratch_files(encoder, sample, cache, tmp_path):
    alone = encoder.embed(sample.train[:60], 2)
    with (
        patch.dict(os.environ, SYNTAXPROBE_CACHE=str(tmp_path / "other")),
        patch.object(rows, "_SMALL", 0),
        patch.object(rows, "room", return_value=0),
    ):
        encoder.extract([sample.train[:60]], encoder.layers)
        np.testing.assert_equal(list(encoder.embed(sample.train[:60], 2)), list(alone))


def test_groups_do_not_shrink_with_width_or_depth(tiny_bert, sample, cache):
    wide = sp.load_encoder(tiny_bert)
    wide.widths, wide.layers = [4096] * 33, range(33)
    with patch.object(cache_module, "make_room"):
        one, every = (wide.prepare([sample.train], layers) for layers in ([5], wide.layers))
    assert [group.keys for group in one] == [group.keys for group in every]


def test_a_write_lists_no_folder(tmp_path):
    shards, listing = Shards(tmp_path), Shards.listing(["a"], [1])
    with patch("pathlib.Path.glob", side_effect=AssertionError):
        assert not shards.layers_of(listing)
        shards.write(listing, 0, np.ones((1, 2)))
    assert shards.layers_of(listing) == {0}


def test_a_sweep_past_the_cap_takes_its_layers_in_turns(encoder, treebank, cache, tmp_path):
    def sweep():
        return sp.sweep(encoder, treebank, ranks=2, probes="depth").table

    with patch.dict(os.environ, SYNTAXPROBE_CACHE=str(roomy := tmp_path / "roomy")):
        wanted = sweep()
    cap = 0.6 * sum(path.stat().st_size for path in roomy.rglob("*.h5"))
    with (
        patch.dict(os.environ, SYNTAXPROBE_CACHE_GB=str(cap / 1e9)),
        patch.object(encoder, "extract", wraps=encoder.extract) as extract,
    ):
        assert_frame_equal(sweep(), wanted, check_exact=True)
    assert [call.args[1] for call in extract.call_args_list] == [{0, 1}, {2, 3}]
    assert sum(path.stat().st_size for path in cache.rglob("*.h5")) <= cap


def test_a_sweep_hashes_a_live_model_once_and_still_sees_it_change(treebank, cache):
    model, tokenizer = tiny_model("bert")
    live = sp.load_encoder(model, tokenizer)

    def weights():
        return (
            sp.sweep(live, treebank, ranks=2, probes="depth").cell("depth").encoder_identity.weights
        )

    with patch.object(live.transformer, "hash_weights", wraps=live.transformer.hash_weights) as spy:
        before = weights()
    model.embeddings.LayerNorm.bias.data += 1
    assert spy.call_count == 1 and weights() != before
