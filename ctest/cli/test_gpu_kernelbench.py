"""`opvet kernelbench` with candidates on a GPU."""

import pytest
from gpus import needs_gpu, needs_on_gpu

pytestmark = [needs_gpu, needs_on_gpu("torch")]

PROBLEM = """
import torch

class Model(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.conv = torch.nn.Conv2d(in_channels, out_channels, 3)

    def forward(self, x):
        return 2 * torch.relu(self.conv(x))

batch_size = 16
in_channels = 64
out_channels = 128
height = width = 32

def get_inputs(): return [torch.rand(batch_size, in_channels, height, width)]
def get_init_inputs(): return [in_channels, out_channels]
"""
TRITON = """
import triton
import triton.language as tl

@triton.jit
def scaled_relu(x, out, count, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + places, 2 * tl.maximum(tl.load(x + places, places < count), 0), places < count)

class ModelNew(Model):
    def forward(self, x):
        y = self.conv(x).contiguous()
        out = torch.zeros_like(y)
        scaled_relu[(triton.cdiv(y.numel(), 256),)](y, out, {}, BLOCK=256)
        return out
"""
KEPT_CONVOLUTION = """
class ModelNew(Model):
    def forward(self, x):
        assert x.is_cuda and self.conv.weight.is_cuda
        with torch.autocast("cuda", torch.float16, enabled={}):
            return 2 * self.conv(x).float().clamp_min(0)
"""


def judge(opvet, addition, status):
    opvet.write("problem.py", PROBLEM)
    opvet.write("candidate.py", PROBLEM + addition)
    opvet("kernelbench", "problem.py", "candidate.py", "--cases", 10, "--jobs", 2, status=status)


@pytest.mark.parametrize(
    "count, status",
    [("y.numel()", 0), ("y.numel() // 256 * 256", 1), ("y.numel() - 256 * (y.shape[1] % 128 == 0)", 1)],
    ids=["right", "dropped tail", "wrong when aligned"],
)
def test_a_triton_candidate(opvet, count, status):
    judge(opvet, TRITON.format(count), status)


@pytest.mark.parametrize("in_float16, status", [(False, 0), (True, 1)])
def test_a_kept_convolution_of_cudnn(opvet, in_float16, status):
    judge(opvet, KEPT_CONVOLUTION.format(in_float16), status)
