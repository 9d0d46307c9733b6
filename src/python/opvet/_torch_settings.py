"""The caller's settings of PyTorch that change results, for a worker to take over."""

import contextlib
from collections.abc import Iterator

import torch


class TorchSettings:
    def __init__(self) -> None:
        self.default_dtype = torch.get_default_dtype()
        self.gpu = torch.cuda.current_device() if torch.cuda.is_initialized() else None
        self.autocasts = {
            kind: torch.get_autocast_dtype(kind) for kind in ("cpu", "cuda") if torch.is_autocast_enabled(kind)
        }
        self.products = ("highest", True)
        with contextlib.suppress(RuntimeError):  # these refuse to answer once the newer `fp32_precision` has been set
            self.products = (torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32)

    def apply(self) -> None:
        torch.set_default_dtype(self.default_dtype)
        torch.set_float32_matmul_precision(self.products[0])
        torch.backends.cudnn.allow_tf32 = self.products[1]
        if self.gpu is not None:
            torch.cuda.set_device(self.gpu)

    @contextlib.contextmanager
    def autocast(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for kind, dtype in self.autocasts.items():
                stack.enter_context(torch.autocast(kind, dtype, cache_enabled=False))
            yield
