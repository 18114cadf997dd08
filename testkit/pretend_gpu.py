"""A make-believe CUDA device. The CPU does its work, and it refuses what a real one would.

A tensor is on it if its storage is marked, so views and parameters go where their data does.
"""

from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
_PROPERTIES = {"device": (CPU, GPU), "is_cuda": (False, True), "is_cpu": (True, False)}
_MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "backward"}


def _storage(tensor):
    return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


def is_on_gpu(tensor):
    return getattr(_storage(tensor), "is_on_gpu", False)


def _tensors(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _placed(result, on_gpu=True):
    for tensor in _tensors(result) if on_gpu else ():
        _storage(tensor).is_on_gpu = True
    return result


def _moved(tensor, *args, **kwargs):
    if args and isinstance(args[0], Tensor):
        device, dtype = GPU if is_on_gpu(args[0]) else CPU, args[0].dtype
    else:
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
    on_gpu = is_on_gpu(tensor) if device is None else device.type == "cuda"
    return _placed(tensor.to(dtype or tensor.dtype, copy=on_gpu != is_on_gpu(tensor)), on_gpu)


class _Rules(TorchFunctionMode):
    operations = 0  # On the device

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__" and (field := function.__self__.__name__) in _PROPERTIES:
            return (
                _PROPERTIES[field][is_on_gpu(args[0])] if not args[0].is_meta else function(*args)
            )
        if name in ("to", "cpu") and not args[0].is_meta:
            return _moved(*args, **kwargs) if name == "to" else _moved(args[0], CPU)
        if (device := kwargs.get("device")) is not None and torch.device(device).type == "cuda":
            return _placed(function(*args, **kwargs | {"device": CPU}).clone())
        tensors = _tensors(args, kwargs)
        if name == "_parse_to" or not any(map(is_on_gpu, tensors)):
            return function(*args, **kwargs)
        if name in ("numpy", "__array__"):
            raise TypeError("a tensor on the GPU cannot be made an array")
        # Indices and single numbers may stay on the CPU.
        is_indexing = name in ("__getitem__", "__setitem__", "index_put_") and is_on_gpu(args[0])
        checked = _tensors(args[2:]) if is_indexing else tensors
        is_copy = name in _MAY_MIX or (name == "__setitem__" and not _tensors(args[1]))
        if not is_copy and any(own.ndim and not is_on_gpu(own) for own in checked):
            raise RuntimeError(f"{name} mixes tensors on the GPU and on the CPU")
        self.operations += 1
        return _placed(function(*args, **kwargs), not is_copy and device is None)


@contextmanager
def pretend_gpu():
    """Yields an object whose `operations` counts what has been done on the device."""
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "mem_get_info": (80e9, 80e9),
        "get_device_capability": (7, 0),
        "is_current_stream_capturing": False,
        "get_rng_state": torch.zeros(16, dtype=torch.uint8),
        "set_rng_state": None,
    }
    functions = {name: lambda *_, answer=answer, **__: answer for name, answer in answers.items()}
    fork = torch.random.fork_rng
    with (
        patch.multiple(torch.cuda, **functions),
        patch.object(torch.random, "fork_rng", lambda *_, **__: fork([])),
        patch.object(torch, "autocast", lambda *_, **__: nullcontext()),
        _Rules() as rules,
    ):
        yield rules
