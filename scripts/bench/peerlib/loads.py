"""The workloads, and one measured run of each."""

import os
import shlex
import statistics
from dataclasses import dataclass
from functools import cached_property

from .results import Figures
from .rig import CPUS, GB, MIB, ROOT, Failure, Recorder, Recording, Rig, Unavailable, Words
from .rig import count_samples, files_of, output_of, page_cache_bytes, perf, warm_page_cache

TUNED = perf("--threads", "-m", "8M")
TRACEPOINT = "syscalls:sys_enter_lseek"


def data_bytes(recording: Recording) -> int:
    """Leaves out binaries that were kept for their symbols."""
    files = files_of(recording.path)
    return sum(file.stat().st_size for file in files if recording.path in (file, file.parent))


@dataclass
class Load:
    """A thread on each CPU that makes a known number of tracepoint events."""

    rig: Rig
    stack: int  # bytes dumped with each sample

    @property
    def event(self) -> list[str]:
        return ["-e", TRACEPOINT] + (["--call-graph", f"dwarf,{self.stack}"] if self.stack else [])

    def command(self, events: int, rate: int) -> Words:
        each = ["-n", str(events), "-r", str(rate)]
        return [self.rig.workloads / "numbered", "-p", "-v", "-t", str(CPUS), *each]

    @cached_property
    def sample_size(self) -> float:
        """As perf writes it. Every recorder's GB are counted in samples of this size."""
        if not os.access("/sys/kernel/tracing/events/syscalls/sys_enter_lseek/id", os.R_OK):
            raise Unavailable("it needs root, for system call tracepoints")
        with self.rig.record(TUNED, self.event, self.command(200, 0)) as recording:
            recording.finish()
            written = sum(file.stat().st_size for file in recording.path.glob("data.*"))
            return written / count_samples(recording.path)[0]

    def sized(self, gigabytes: float, gb_per_second: float = 0) -> "Burst":
        """Flat out, unless a rate is given."""
        per_thread = GB / self.sample_size / CPUS
        events = max(1, round(gigabytes * self.rig.scale * per_thread))
        return Burst(self, events, round(gb_per_second * per_thread))


@dataclass
class Burst:
    load: Load
    events: int  # of each thread
    rate: int  # a second, of each thread

    @property
    def command(self) -> Words:
        return self.load.command(self.events, self.rate)

    @property
    def samples(self) -> int:
        return self.events * CPUS

    @property
    def size(self) -> int:
        return round(self.samples * self.load.sample_size)

    @cached_property
    def unrecorded_seconds(self) -> float:
        if self.rate:
            return self.events / self.rate
        return statistics.median(float(output_of(*self.command)) for _ in range(3))

    def figures(self, recording: Recording) -> Figures:
        """Of a finished recording. The page cache comes first, since counting reads the files."""
        cached = page_cache_bytes(recording.path)
        made, (kept, _) = self.samples, count_samples(recording.path, recording.command)
        # perf record 6.1 now and then gives a few samples twice. We may not.
        if not kept or (kept > made and "--no-bpf-event" not in recording.command):
            raise Failure(f"perf finds {kept} of {made} samples from {recording.command}")
        return {
            "lost_percent": 100 * max(0, made - kept) / made,
            "slowdown": recording.workload_seconds / self.unrecorded_seconds,
            "offered_gb_per_second": self.size / GB / recording.workload_seconds,
            "cpu_seconds_per_gb": recording.cpu_seconds / (kept * self.load.sample_size / GB),
            "page_cache_mib": cached / MIB,
        }

    def measure(self, recorder: Recorder) -> Figures:
        warm_page_cache(self.load.rig.scratch, self.size)
        with self.load.rig.record(recorder, self.load.event, self.command) as recording:
            recording.finish()
            return self.figures(recording)


def compilation(rig: Rig) -> Words:
    """The compiler, on some of this project's sources."""
    build = rig.scratch / "objects"
    sources = sorted(ROOT.glob("core/*/*.c"))[: max(2, round(48 * CPUS * rig.scale))]
    objects = [build / "obj" / source.relative_to(ROOT).with_suffix(".o") for source in sources]
    make = ["make", "-sB", f"-j{CPUS}", "-C", ROOT, f"BUILD={build}", *objects]
    timed = f"TIMEFORMAT=%R; {{ time MAKEFLAGS= {shlex.join(map(str, make))}; }} 2>&1"
    return ["bash", "-c", timed]


def redis(rig: Rig) -> Words:
    output_of("redis-server", "--version")
    return ["env", "-C", rig.scratch, ROOT / "scripts/bench/redis-load", f"{600000 * rig.scale:.0f}"]


@dataclass
class Program:
    """A real program, sampled by the clock. Its command prints its own time last."""

    rig: Rig
    command: Words

    @cached_property
    def unrecorded_seconds(self) -> float:
        """The first run also brings the program into memory."""
        return min(float(output_of(*self.command).split()[-1]) for _ in range(2))

    def measure(self, recorder: Recorder, stack: int) -> Figures:
        unrecorded = self.unrecorded_seconds
        event = ["-e", "cpu-clock", "-F", "4000", "--call-graph", f"dwarf,{stack}"]
        warm_page_cache(self.rig.scratch, round(64 * MIB * self.rig.scale))
        with self.rig.record(recorder, event, self.command) as recording:
            recording.finish()
            kept, lost = count_samples(recording.path)
            if not kept:
                raise Failure(f"perf finds no samples from {recorder.name}")
            return {
                "samples": kept,
                "lost_percent": 100 * lost / (kept + lost),
                "slowdown": recording.workload_seconds / unrecorded,
                "bytes_per_sample": data_bytes(recording) / kept,
                "cpu_us_per_sample": 1e6 * recording.cpu_seconds / kept,
            }
