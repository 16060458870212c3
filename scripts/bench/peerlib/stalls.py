"""File systems of our own that can be made to stand still."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Iterator
from pathlib import Path

from .loads import Burst
from .results import Figures
from .rig import GB, Recorder, Rig, Unavailable, count_samples, output_of, warm_page_cache


@contextlib.contextmanager
def file_system_in(folder: Path, size: int) -> Iterator[Path]:
    """Mounts a new image. The caller is in a private mount namespace."""
    if os.geteuid():
        raise Unavailable("it needs root, for a loop device")
    image, disk = folder / "image", folder / "disk"
    with contextlib.ExitStack() as cleanup:
        disk.mkdir(exist_ok=True)
        cleanup.callback(image.unlink, missing_ok=True)
        output_of("mkfs.ext4", "-q", "-b4096", "-Elazy_journal_init=1", image, f"{size >> 10}k")
        output_of("mount", "-o", "loop,noinit_itable", image, disk)
        cleanup.callback(output_of, "umount", disk)
        yield disk


def measure_stall(burst: Burst, seconds: float, device: bool, recorder: Recorder) -> Figures:
    """A device is stalled by freezing the file system that holds its image."""
    rig, size = burst.load.rig, 2 * burst.size + GB // 4
    with contextlib.ExitStack() as mounts:
        frozen = mounts.enter_context(file_system_in(rig.scratch, 2 * size))
        disk = mounts.enter_context(file_system_in(frozen, size)) if device else frozen
        stalled_rig: Rig = dataclasses.replace(rig, disk=disk)
        warm_page_cache(rig.scratch, burst.size)
        with stalled_rig.record(recorder, burst.load.event, burst.command) as recording:
            time.sleep(seconds / 10)
            output_of("fsfreeze", "--freeze", frozen)
            try:
                time.sleep(seconds)
            finally:
                output_of("fsfreeze", "--unfreeze", frozen)
            recording.finish()
            paths = recording.folder.glob("perf.data*")
            kept = sum(count_samples(path, recorder.command)[0] for path in paths)
            return {"lost_percent": 100 * max(0, 1 - kept / burst.samples)}
