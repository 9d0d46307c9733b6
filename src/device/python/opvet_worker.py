"""The worker of Python kernels and frameworks. opvet starts it with the descriptors of device/wire/channel.hpp."""

import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit(f"opvet needs Python 3.10 or later, and {sys.executable} is older; OPVET_PYTHON names another interpreter")

try:
    import numpy  # noqa: F401
except ImportError as error:
    sys.exit(f"{sys.executable} cannot import numpy ({error}); install it, or name another Python in OPVET_PYTHON")

if __name__ == "__main__":
    sys.path.insert(0, __file__.rpartition("/")[0])
    from opvet_bridge.process import serve

    serve()
