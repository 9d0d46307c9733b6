"""A pytest plugin that gives a CPU build of PyTorch a `cuda` device.

A tensor is on it if its storage has a mark, which ops pass on. As on a GPU, an index out of range breaks the device for
good, and the allocator keeps free blocks.
"""

import ctypes
from types import SimpleNamespace

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

GPU, HOST = torch.device("cuda", 0), torch.device("cpu")
FREE_BLOCK = ctypes.create_string_buffer(20 << 20)
faults = []
plain_to, plain_from_dlpack = torch.Tensor.to, torch.from_dlpack


def is_on_gpu(tensor):
    return tensor.layout == torch.strided and hasattr(tensor.untyped_storage(), "is_on_gpu")


def marked(result, on_gpu=True):
    for tensor in filter(torch.is_tensor, tree_leaves(result)):
        marks = vars(tensor.untyped_storage())
        marks.update(is_on_gpu=True) if on_gpu else marks.pop("is_on_gpu", None)
    return result


def names_device(value):
    return isinstance(value, (str, torch.device))


def to(tensor, *args, **kwargs):
    device = kwargs.pop("device", None) or next(filter(names_device, args), tensor.device)
    on_gpu = torch.device(device).type == "cuda"
    result = plain_to(tensor, *(arg for arg in args if not names_device(arg)), **kwargs)
    return marked(result.clone() if result is tensor and on_gpu != is_on_gpu(tensor) else result, on_gpu)


def synchronize(device=None):
    if faults:
        raise RuntimeError("CUDA error: device-side assert triggered")


class Marking(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if not any(map(is_on_gpu, filter(torch.is_tensor, tree_leaves((args, kwargs))))):
            return op(*args, **(kwargs or {}))
        try:
            result = op(*args, **(kwargs or {}))
        except (IndexError, RuntimeError) as error:
            if "out of" in str(error) and "Dimension" not in str(error):
                faults.append(op)
                synchronize()
            raise
        return result if op._schema.is_mutable else marked(result)


class Factories(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function is torch.as_tensor and hasattr(args[0], "__cuda_array_interface__"):
            return torch.frombuffer(FREE_BLOCK, dtype=torch.uint8)
        if not str(kwargs.get("device")).startswith("cuda"):
            return function(*args, **kwargs)
        return marked(function(*args, **{**kwargs, "device": HOST}))


def snapshot():
    block = {"state": "inactive", "address": ctypes.addressof(FREE_BLOCK), "size": len(FREE_BLOCK)}
    return [{"device": 0, "segment_pool_id": (0, 0), "blocks": [block]}]


torch.Tensor.to, torch.Tensor.cpu = to, lambda tensor: to(tensor, HOST)
torch.Tensor.device = property(lambda tensor: GPU if is_on_gpu(tensor) else HOST)
torch.Tensor.is_cuda, torch.Tensor.is_cpu = property(is_on_gpu), property(lambda tensor: not is_on_gpu(tensor))
torch.from_dlpack = lambda tensor: marked(plain_from_dlpack(torch.utils.dlpack.to_dlpack(tensor)))
torch.cuda.is_available = lambda: True
torch.cuda.get_device_name = lambda *_: "a mock"
torch.cuda.get_device_properties = lambda *_: SimpleNamespace(major=9, minor=0)
torch.cuda.get_allocator_backend = lambda: "native"
torch.cuda.manual_seed_all = lambda seed: None
torch.cuda.memory_snapshot, torch.cuda.synchronize = snapshot, synchronize
Marking().__enter__()
Factories().__enter__()
