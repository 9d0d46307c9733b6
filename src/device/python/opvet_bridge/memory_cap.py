"""Makes a huge allocation in a variant fail, where it would otherwise get the process killed."""

import mmap
import resource

# No variant that is worth a verdict needs more.
MOST_NEW_BYTES = 1 << 30


class MemoryCap:
    """Setting it is slow, so calls may nest and share one."""

    def __init__(self) -> None:
        self.is_wanted = False  # for a call that nobody has asked for, and that may need any amount
        self.depth = 0
        self.limits = (0, 0)

    def __enter__(self) -> None:
        if self.is_wanted and self.depth == 0:
            self.limits = resource.getrlimit(resource.RLIMIT_DATA)
            with open("/proc/self/statm", "rb", buffering=0) as pages:
                cap = int(pages.read(mmap.PAGESIZE).split()[5]) * mmap.PAGESIZE + MOST_NEW_BYTES
            least = min(one for one in (cap, *self.limits) if one >= 0)
            resource.setrlimit(resource.RLIMIT_DATA, (least, self.limits[1]))
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
        if self.is_wanted and self.depth == 0:
            resource.setrlimit(resource.RLIMIT_DATA, self.limits)
