"""Finds the CUDA libraries that pip installs with PyTorch, for the worker of the cuda device.

The argument is a file with the major version of CUDA. This prints a path a line, or else what is missing, with exit 1.
"""

import sys
from pathlib import Path

# Each library comes after those that it needs. Before CUDA 13, each has a folder of its own.
OWN_FOLDERS = {
    "cudart": "cuda_runtime",
    "nvJitLink": "nvjitlink",
    "cublasLt": "cublas",
    "cublas": "cublas",
    "cusparse": "cusparse",
    "cusolver": "cusolver",
}
FIRST_WITH_ONE_FOLDER = 13
FIRST_WITH_JIT_LINK = 12


def installed(pattern: str) -> list[Path]:
    """NVIDIA's packages share a namespace, which may be spread over several site-packages."""
    return [path for folder in sys.path for path in sorted(Path(folder, "nvidia").glob(pattern))]


def libraries_of(major: int) -> list[Path]:
    # The number in cuBLAS's name is that of CUDA. The other libraries count in their own ways.
    majors = sorted({path.suffix[1:] for path in installed("*/lib/libcublas.so.[0-9][0-9]")})
    if not majors:
        raise LookupError("none from pip")
    if str(major) not in majors:
        raise LookupError("only those of CUDA " + " and ".join(majors))
    libraries = []
    for name, own_folder in OWN_FOLDERS.items():
        if name == "nvJitLink" and major < FIRST_WITH_JIT_LINK:
            continue
        folder = f"cu{major}" if major >= FIRST_WITH_ONE_FOLDER else own_folder
        paths = installed(f"{folder}/lib/lib{name}.so.*")
        if not paths:
            raise LookupError(f"no lib{name}")
        libraries.append(paths[0])
    return libraries


def main() -> int:
    major = int(Path(sys.argv[1]).read_text())
    try:
        print(*libraries_of(major), sep="\n")
    except LookupError as lack:
        packages = f"cuda-toolkit[cublas,cudart,cusolver,cusparse,nvjitlink]=={major}.*"
        print(f"{sys.executable} has {lack}. This opvet needs CUDA {major}: pip install '{packages}'", end="")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
