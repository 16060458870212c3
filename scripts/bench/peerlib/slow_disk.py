"""A loop device of our own, throttled for the processes of a cgroup of our own."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .rig import Failure, Rig, Unavailable
from .stalls import file_system_in

CGROUPS = Path("/sys/fs/cgroup")


def throttling(device: str, bytes_per_second: int) -> tuple[Path, str, str]:
    """The cgroup to make ours in, the file that sets the limit, and its text."""
    version_1 = re.search(r"^\d+:blkio:/(.*)", Path("/proc/self/cgroup").read_text(), re.M)
    if version_1:
        limit = f"{device} {bytes_per_second}"
        return CGROUPS / "blkio" / version_1[1], "blkio.throttle.write_bps_device", limit
    return CGROUPS, "io.max", f"{device} wbps={bytes_per_second}"


@contextlib.contextmanager
def slow_disk(rig: Rig, size: int, bytes_per_second: int) -> Iterator[Rig]:
    """Gives a rig that records to the slow disk. The caller is in a private mount namespace."""
    if os.geteuid():
        raise Unavailable("it needs root, for a loop device and a cgroup")
    with contextlib.ExitStack() as cleanup:
        try:
            disk = cleanup.enter_context(file_system_in(rig.scratch, size))
            number = disk.stat().st_dev
            device = f"{os.major(number)}:{os.minor(number)}"
            parent, setting, limit = throttling(device, bytes_per_second)
            cgroup = parent / rig.scratch.name
            cgroup.mkdir()
            cleanup.callback(cgroup.rmdir)
            (cgroup / setting).write_text(limit)
        except (Failure, OSError) as error:
            raise Unavailable(f"cannot make a throttled loop device: {error}") from error
        join = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(cgroup / "cgroup.procs")]
        yield dataclasses.replace(rig, disk=disk, launcher=join)
