"""How the cuda device finds the libraries that pip installs, with mocks of them, of the module and of the driver."""

import shutil
import venv

import pytest
from c_plugins import PLUGINS, build, negations
from conftest import PACKAGES
from test_cuda_memory import cuda_folder, expect_no_cuda, on_mock, plugin  # noqa: F401

# As in NVIDIA's wheels.
LAYOUTS = {
    12: """cuda_runtime/lib/libcudart.so.12 nvjitlink/lib/libnvJitLink.so.12 cublas/lib/libcublasLt.so.12
        cublas/lib/libcublas.so.12 cusparse/lib/libcusparse.so.12 cusolver/lib/libcusolver.so.11""",
    13: """cu13/lib/libcudart.so.13 cu13/lib/libnvJitLink.so.13 cu13/lib/libcublasLt.so.13 cu13/lib/libcublas.so.13
        cu13/lib/libcusparse.so.12 cu13/lib/libcusolver.so.12""",
}


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """A site-packages for each version. Each library needs the one before it, by a name that no real one has."""
    folder = tmp_path_factory.mktemp("pip's packages")
    (folder / "empty.c").write_text("int empty;")
    for major, layout in LAYOUTS.items():
        needed = []
        for index, name in enumerate(layout.split()):
            library = folder / str(major) / "nvidia" / name
            library.parent.mkdir(parents=True, exist_ok=True)
            soname = f"-Wl,--no-as-needed,-soname,libmock{index}.so.{major}"
            needed = [build(folder / "empty.c", library, soname, *needed)]
    return folder


@pytest.fixture
def built_for(request, packages, tmp_path):
    """Gives a copy of opvet a cuda module that needs one version, and a Python without packages."""
    opvet, mock, folder = map(request.getfixturevalue, ("on_mock", "plugin", "cuda_folder"))
    (tmp_path / "share/opvet").mkdir(parents=True)
    (tmp_path / "share/opvet/python").symlink_to(PACKAGES)
    venv.create(tmp_path / "bare", symlinks=True)
    opvet.environment["OPVET_PYTHON"] = str(tmp_path / "bare/bin/python")

    def install(major):
        solver = packages / str(major) / "nvidia" / LAYOUTS[major].split()[-1]
        libraries = ["-Wl,--no-as-needed", solver, mock.parent / "libcuda.so.1"]
        build(PLUGINS / "on_mock_gpu.c", folder / "libopvet_cuda.so", *libraries)
        (folder / "cuda-major").write_text(f"{major}\n")
        return opvet

    return install


def expect_lack(opvet, major, words, **environment):
    lack = f"libmock5.so.{major}: cannot open shared object file: No such file or directory"
    python = environment.get("OPVET_PYTHON", opvet.environment["OPVET_PYTHON"])
    expect_no_cuda(opvet, f"the system's CUDA libraries do not load ({lack}), and {python} {words}", **environment)


@pytest.mark.parametrize("major", LAYOUTS)
def test_it_takes_its_own_version_from_any_site_packages(built_for, packages, major):
    opvet = built_for(major)
    spec = opvet.spec(*negations([3], checks={"output": {}}))
    done = opvet("run", spec, "--device", "cuda", status=0, PYTHONPATH=f"{packages}/12:{packages}/13")
    assert "1 passed" in done.stdout


@pytest.mark.parametrize(("major", "other"), [(12, 13), (13, 12)])
def test_another_version_is_named(built_for, packages, major, other):
    words = f"has only those of CUDA {other}. This opvet needs CUDA {major}: pip install 'cuda-toolkit["
    expect_lack(built_for(major), major, words, PYTHONPATH=f"{packages}/{other}")


def test_what_is_missing_is_named(built_for, packages, tmp_path):
    opvet = built_for(13)
    expect_lack(opvet, 13, "has none from pip. This opvet needs CUDA 13")
    expect_lack(opvet, 13, "does not run", OPVET_PYTHON="no-such-python")
    shutil.copytree(packages / "13", tmp_path / "some", ignore=shutil.ignore_patterns("libcusparse*"))
    expect_lack(opvet, 13, "has no libcusparse", PYTHONPATH=str(tmp_path / "some"))
