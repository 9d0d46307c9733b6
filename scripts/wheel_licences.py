"""wheel_licences.py WHEEL TOOLS DEBIAN: gives an unpacked wheel the licences of all that scripts/build-wheel put into it."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

# What is compiled into the programs. The shared libraries are read off the wheel.
FROM_CONDA = ["cli11", "dlpack", "fmt", "hdf5-static", "libboost-headers", "libstdcxx", "nlohmann_json", "openblas"]
FROM_DEBIAN = {
    "protozero": ["doc/libprotozero-dev/copyright"],
    "random123": ["doc/librandom123-dev/copyright"],
    # GCC's libraries come with only their exception to the GPL. libquadmath is under the LGPL.
    "gnu": ["common-licenses/GPL-3", "common-licenses/LGPL-2.1"],
}

Package = dict[str, Any]


def owner_of(library: Path, packages: list[Package]) -> Package:
    """auditwheel turns libzip.so.5.6 into libzip-0a1b2c3d.so.5.6."""
    stem, _, suffixes = library.name.partition(".")
    original = f"lib/{stem.rpartition('-')[0]}.{suffixes}"
    for package in packages:
        if original in package["files"]:
            return package
    sys.exit(f"{library.name} is bundled, and is from none of the tools' packages")


def copy_licences(package: Package, tools: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for file in package["files"]:
        if file.startswith("share/licenses/"):
            shutil.copy(tools / file, folder)
    cached = Path(package["extracted_package_dir"], "info/licenses")
    if cached.is_dir():
        shutil.copytree(cached, folder, dirs_exist_ok=True)
    if not any(folder.iterdir()):
        sys.exit(f"{package['name']} has no licence in {cached}. If that cache was cleaned, remove {tools}")


def main(wheel: Path, tools: Path, debian: Path) -> None:
    packages = [json.loads(file.read_text()) for file in tools.glob("conda-meta/*.json")]
    by_name = {package["name"]: package for package in packages}
    bundled = [owner_of(library, packages) for library in wheel.glob("*.data/data/lib/opvet/bundled/*")]
    (metadata,) = wheel.glob("*.dist-info")
    licences = metadata / "licenses"
    licences.mkdir(exist_ok=True)
    for package in [*(by_name[name] for name in FROM_CONDA), *bundled]:
        copy_licences(package, tools, licences / f"{package['name']}-{package['version']}")
    for name, files in FROM_DEBIAN.items():
        (licences / name).mkdir()
        for file in files:
            shutil.copy(debian / "usr/share" / file, licences / name)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
