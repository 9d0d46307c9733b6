"""Makes a huge allocation in a variant fail, where it would otherwise get the process killed."""

import contextlib
import mmap
import resource
from collections.abc import Iterator

# No variant that is worth a verdict needs more.
MOST_NEW_BYTES = 1 << 30


@contextlib.contextmanager
def capping_memory() -> Iterator[None]:
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    with open("/proc/self/statm", "rb", buffering=0) as pages:
        cap = int(pages.read(mmap.PAGESIZE).split()[5]) * mmap.PAGESIZE + MOST_NEW_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (min(one for one in (cap, *limits) if one >= 0), limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)
