"""The sections of the benchmark. Each adds its tables and its verdicts to the findings."""

import json
import math
import os
import signal
import time
from collections.abc import Callable
from functools import partial

from .endurance import growth, series
from .loads import TUNED, Burst, Load, Program, compilation, redis
from .results import Figures, Findings, Table
from .rig import CPUS, GB, MIB, Failure, Recorder, Recording, Rig
from .rig import newest_perf, output_of, perf, status_field, warm_page_cache
from .slow_disk import slow_disk
from .stalls import measure_stall

LOSS_METRICS = ["offered_gb_per_second", "lost_percent", "slowdown", "cpu_seconds_per_gb"]
THREADS = perf("--threads")
# Like perf -B, it leaves binaries alone, so that costs per GB compare.
NO_SYMBOLS = "--symbols=none"
# How far apart two figures may be and still count as the same.
SAME = 1.1
WORKER_THREAD = "rs-worker"
NEWEST_TUNED = newest_perf("--threads", "-m", "8M")


def compare(rig: Rig, name: str, title: str, burst: Burst, *more: Recorder) -> Table:
    rows = rig.interleave(rig.choose(perf(), TUNED, rig.ringspool(), *more), burst.measure)
    return Table(name, title, [*LOSS_METRICS, "page_cache_mib"], rows)


def stacks8(rig: Rig, findings: Findings) -> None:
    """8 KiB stack dumps at 1 GB/s: loss, CPU per GB, page cache, equal ring sizes"""
    ours, equal_rings = rig.ringspool().name, rig.ringspool("-m", "512K")
    title = f"8 KiB stack dumps, {rig.scale:g} GB at 1 GB/s. perf's default ring is 512 KiB"
    burst = Load(rig, 8192).sized(1, gb_per_second=1)
    more = (NEWEST_TUNED, THREADS, equal_rings, rig.ringspool("--io=zero-copy"))
    table = findings.add(compare(rig, "stacks8", title, burst, *more))
    slowdown = table.ratio("slowdown", ours, TUNED.name)
    findings.at_most("Slow-down at 1 GB/s, of tuned perf's", slowdown, 1.02)
    ratio = table.ratio("cpu_seconds_per_gb", ours, TUNED.name)
    findings.at_most("CPU per GB, of tuned perf's", ratio, 0.4)
    for label, metric in (("CPU per GB", "cpu_seconds_per_gb"), ("loss", "lost_percent")):
        ratio = table.ratio(metric, equal_rings.name, THREADS.name)
        findings.at_most(f"512 KiB rings on both sides: {label}, of perf's", ratio, 0.5)
    findings.at_most("Page cache left", table.median(ours, "page_cache_mib"), 1, " MiB")


def worst(rig: Rig, findings: Findings) -> None:
    """The worst loss in 20 runs at 1 GB/s"""
    burst, ours = Load(rig, 8192).sized(1, gb_per_second=1), rig.ringspool()
    rows = {ours.name: [burst.measure(ours) for _ in range(max(1, round(20 * rig.scale)))]}
    table = findings.add(Table("worst", "Twenty runs at 1 GB/s", LOSS_METRICS, rows))
    findings.at_most("Loss at 1 GB/s, worst run", max(table.values(ours.name, "lost_percent")), 0, "%")


def stall(rig: Rig, findings: Findings) -> None:
    """A file system, and then a device, that stands still for 5 s at 200 MB/s"""
    burst, seconds = Load(rig, 8192).sized(1.2, gb_per_second=0.2), 5 * rig.scale
    ours = [rig.ringspool(*more) for more in ([], ["--switch-output=1s"], ["--keep-size=2G"])]
    for what in ("file system", "device"):
        measure = partial(measure_stall, burst, seconds, what == "device")
        rows = rig.interleave(rig.choose(TUNED, NEWEST_TUNED, *ours), measure)
        title = f"The {what} stands still for {seconds:g} s, at 200 MB/s"
        table = findings.add(Table(f"stalled {what}", title, ["lost_percent"], rows))
        losses = [loss for row in ours for loss in table.values(row.name, "lost_percent")]
        findings.at_most(f"Loss in a stall of the {what}, worst run", max(losses, default=None), 0, "%")


def stacks32(rig: Rig, findings: Findings) -> None:
    """32 KiB stack dumps, flat out"""
    title = "32 KiB stack dumps, flat out"
    findings.add(compare(rig, "stacks32", title, Load(rig, 32768).sized(1)))


def small(rig: Rig, findings: Findings) -> None:
    """Small tracepoint samples, flat out"""
    findings.add(compare(rig, "small", "Small samples, flat out", Load(rig, 0).sized(0.3)))


def highest_lossless_rate(load: Load, recorder: Recorder) -> Figures:
    """Flat out first, then a bisection of the logarithm of the rate, from a hundredth of that."""
    best = load.sized(1.5).measure(recorder)
    if best["lost_percent"]:
        # Samples that are lost cost the workload little, so its pace was higher than any kept one.
        lossy = min(best["offered_gb_per_second"], 3 * CPUS)
        kept, best = lossy / 100, {"offered_gb_per_second": 0}
        for _ in range(6):
            rate = math.sqrt(kept * lossy)
            run = load.sized(min(rate, 1.5), rate).measure(recorder)
            kept, lossy, best = (kept, rate, best) if run["lost_percent"] else (rate, lossy, run)
    return {**best, "lossless_gb_per_second": best["offered_gb_per_second"]}


def lossless(rig: Rig, findings: Findings) -> None:
    """The highest rate with no loss"""
    ours = rig.ringspool()
    search = partial(highest_lossless_rate, Load(rig, 8192))
    rows = rig.interleave(rig.choose(THREADS, TUNED, ours), search)
    title = "The highest rate with no loss, 8 KiB stack dumps; at most the workload's own top rate"
    table = findings.add(Table("lossless", title, ["lossless_gb_per_second", "slowdown"], rows))
    ratio = table.ratio("lossless_gb_per_second", ours.name, THREADS.name)
    findings.at_least("Highest rate with no loss, of `perf record --threads`", ratio, 4)


def disk(rig: Rig, findings: Findings) -> None:
    """Synthetic rings to the disk, beside fio"""
    size = max(32, round(2048 * rig.scale)) * MIB
    fio = Recorder(
        "fio, io_uring, direct",
        "fio --name=limit --ioengine=io_uring --direct=1 --rw=write --bs=1M --iodepth=8".split()
        + "--end_fsync=1 --unlink=1 --group_reporting --output-format=json".split()
        + [f"--numjobs={CPUS}", f"--size={size // CPUS}", f"--directory={rig.scratch}"],
    )
    bench = [rig.binary, "bench", rig.scratch, f"--space={size * 8 // 7}", "--duration=10m"]
    bench += "--json --source=synthetic --threads=cpu --levels=none --loss-steps=0".split()
    ours = [Recorder("ringspool bench", bench).plus(f"--io={io}") for io in ("staged", "zero-copy")]

    def measure(recorder: Recorder) -> Figures:
        os.sync()
        result = json.loads(output_of(*recorder.command))
        if recorder is fio:
            return {"gb_per_second": result["jobs"][0]["write"]["bw_bytes"] / GB}
        return {key: result["results"][0][key] for key in metrics}

    metrics = ["gb_per_second", "cpu_seconds_per_gb"]
    rows = rig.interleave([fio, *ours], measure)
    table = findings.add(Table("disk", "Synthetic rings to the disk", metrics, rows))
    ratio = table.ratio("gb_per_second", ours[0].name, fio.name)
    findings.at_least("Synthetic rings to disk, `staged`, of fio's rate", ratio, 0.9)


def unwinding(name: str, program: Program, findings: Findings) -> None:
    rig = program.rig
    theirs, tuned, ours = perf("-z"), TUNED.plus("-z"), rig.ringspool("--unwind", "-z")
    metrics = ["samples", "lost_percent", "slowdown", "bytes_per_sample", "cpu_us_per_sample"]
    for kib, size in ((8, 0.1), (16, 0.05)):
        measure = partial(program.measure, stack=kib * 1024)
        rows = rig.interleave(rig.choose(theirs, tuned, rig.ringspool("-z"), ours), measure)
        title = f"{name}, {kib} KiB stack dumps at 4 kHz, compressed"
        table = findings.add(Table(f"{name} {kib}", title, metrics, rows))
        ratio = table.ratio("bytes_per_sample", ours.name, theirs.name)
        findings.at_most(f"{name}, {kib} KiB: bytes with `--unwind -z`, of perf's", ratio, size)
        ratio = table.ratio("cpu_us_per_sample", ours.name, tuned.name)
        findings.at_most(f"{name}, {kib} KiB: CPU with `--unwind -z`, of tuned perf's", ratio, 0.5)


def compiler(rig: Rig, findings: Findings) -> None:
    """-z and --unwind on a compiler run, with 8 and 16 KiB stack dumps"""
    unwinding("A compiler run", Program(rig, compilation(rig)), findings)


def server(rig: Rig, findings: Findings) -> None:
    """The same on Redis under load"""
    unwinding("Redis", Program(rig, redis(rig)), findings)


def slow(rig: Rig, findings: Findings) -> None:
    """A disk of 100 MB/s, offered 400 MB/s for 60 s; one run"""
    burst, ours = Load(rig, 8192).sized(24, gb_per_second=0.4), rig.ringspool()
    with slow_disk(rig, round((0.8 + 9 * rig.scale) * GB), GB // 10) as slow_rig:
        with slow_rig.record(ours, burst.load.event, burst.command) as recording:
            recording.finish()
            rows = {ours.name: [{"seconds": recording.seconds, **burst.figures(recording)}]}
    title = f"A disk of 100 MB/s, offered 400 MB/s for {60 * rig.scale:g} s; one run"
    table = findings.add(Table("slow", title, [*LOSS_METRICS, "seconds"], rows))
    findings.at_most("Loss on a slow disk", table.median(ours.name, "lost_percent"), 0, "%")


def calm(rig: Rig, findings: Findings) -> None:
    """The recorder's own CPU and memory at 99 Hz, while every CPU is busy"""
    seconds = max(0.5, 4 * rig.scale)
    spin = f"{rig.workloads}/spin {1000 * seconds + 1500:.0f}"
    busy = f"for _ in $(seq {CPUS}); do {spin} & done; wait"

    def measure(recorder: Recorder) -> Figures:
        with rig.record(recorder, ["-e", "cpu-clock", "-F", "99"], ["sh", "-c", busy]) as recording:
            time.sleep(1)
            before = recording.cpu_so_far()
            time.sleep(seconds)
            share = (recording.cpu_so_far() - before) / (CPUS * seconds)
            memory = status_field(recording.proc, "RssAnon")
            recording.finish()
            return {"memory_mib": memory / 1024, "cpu_percent": 100 * share}

    plain, unwound = rig.ringspool("-g"), rig.ringspool("--unwind", "-z")
    rows = rig.interleave(rig.choose(plain, unwound), measure)
    title = f"Every CPU busy, at 99 Hz: {seconds:g} s from the middle of a recording"
    table = findings.add(Table("calm", title, ["memory_mib", "cpu_percent"], rows))
    findings.at_most("Memory when calm", table.median(plain.name, "memory_mib"), 8 * CPUS, " MiB")
    for metric, bound, unit in (("memory_mib", 128, " MiB"), ("cpu_percent", 0.2, "% CPU")):
        findings.at_most("`--unwind` at 99 Hz", table.median(unwound.name, metric), bound, unit)


def off_cpu(rig: Rig, findings: Findings) -> None:
    """What --off-cpu adds to each context switch"""
    round_trips = round(100000 * rig.scale)
    pipes = f"taskset -c {min(os.sched_getaffinity(0))} perf bench -f simple sched pipe -l {round_trips}"
    unrecorded = min(float(output_of(*pipes.split())) for _ in range(3))

    def measure(recorder: Recorder) -> Figures:
        with rig.record(recorder, [], pipes.split()) as recording:
            recording.finish()
            added, switches = recording.workload_seconds - unrecorded, 2 * round_trips
            return {
                "added_us_per_switch": 1e6 * added / switches,
                "cpu_us_per_sample": 1e6 * recording.cpu_seconds / switches,
            }

    recorders = [rig.ringspool("--off-cpu", stacks) for stacks in ("-g", "--unwind")]
    metrics = ["added_us_per_switch", "cpu_us_per_sample"]
    title = "Two processes on one CPU that wake each other, flat out"
    findings.add(Table("off_cpu", title, metrics, rig.interleave(rig.choose(*recorders), measure)))


def startup(rig: Rig, findings: Findings) -> None:
    """Start to exit, recording `true`"""

    def measure(recorder: Recorder) -> Figures:
        with rig.record(recorder, [], ["true"], announced=False) as recording:
            recording.finish()
            return {"seconds": recording.seconds}

    theirs = Recorder("perf record", ["perf", "record"]).plus("--no-bpf-event")
    default, bare = rig.ringspool(), rig.ringspool(NO_SYMBOLS)
    os.sync()
    rows = rig.interleave(rig.choose(theirs, default, bare), measure, repeat=3)
    table = findings.add(Table("startup", "Recording `true`", ["seconds"], rows))
    for label, recorder, bound in (("default", default, 0.7), (f"`{NO_SYMBOLS}`", bare, 0.33)):
        ratio = table.ratio("seconds", recorder.name, theirs.name)
        findings.at_most(f"Start to exit, {label}, of perf's", ratio, bound)


def sleeps_by_thread(recording: Recording) -> dict[tuple[str, str], int]:
    return {
        (task.name, (task / "comm").read_text()): status_field(task, "voluntary_ctxt_switches")
        for task in (recording.proc / "task").iterdir()
    }


def idle(rig: Rig, findings: Findings) -> None:
    """Wake-ups while the workload sleeps"""
    settle, seconds = 1, max(2, round(4 * rig.scale))

    def measure(recorder: Recorder) -> Figures:
        with rig.record(recorder, [], ["sleep", "1h"]) as recording:
            time.sleep(settle)
            before = sleeps_by_thread(recording)
            time.sleep(seconds)
            if not recording.running():
                recording.finish()
            after = sleeps_by_thread(recording)
        rates = {thread: (after[thread] - before.get(thread, 0)) / seconds for thread in after}
        figures = {"wakeups_per_second": sum(rates.values())}
        workers = [rate for (_, name), rate in rates.items() if name.startswith(WORKER_THREAD)]
        return {**figures, "worker_wakeups_per_second": max(workers)} if workers else figures

    ours = rig.ringspool()
    rows = {recorder.name: [measure(recorder)] for recorder in rig.choose(THREADS, ours)}
    metrics = ["wakeups_per_second", "worker_wakeups_per_second"]
    table = findings.add(Table("idle", "Recording `sleep`, one run", metrics, rows))
    findings.at_most("Idle wake-ups of a worker", table.median(ours.name, metrics[1]), 1.5, "/s")


def duration(rig: Rig, findings: Findings) -> None:
    """Memory and CPU per GB, at ten times the duration"""
    load, ours = Load(rig, 8192), rig.ringspool(NO_SYMBOLS)
    bursts = {f"{ours.name}, {s * rig.scale:g} s": load.sized(0.4 * s, 0.4) for s in (1, 10)}

    def measure(recorder: Recorder) -> Figures:
        burst, peak = bursts[recorder.name], 0
        warm_page_cache(rig.scratch, min(burst.size, GB))
        with rig.record(recorder, burst.load.event, burst.command) as recording:
            while recording.running():
                peak = max(peak, status_field(recording.proc, "VmHWM"))
                time.sleep(0.05 * rig.scale)
            recording.finish()
            return {**burst.figures(recording), "memory_mib": peak / 1024}

    short, long = bursts
    rows = rig.interleave([Recorder(name, ours.command) for name in bursts], measure)
    title = "Ten times the duration, at 0.4 GB/s"
    table = findings.add(Table("duration", title, [*LOSS_METRICS, "memory_mib"], rows))
    for label, metric in (("memory", "memory_mib"), ("CPU per GB", "cpu_seconds_per_gb")):
        findings.at_most(f"Ten times the duration: {label}", table.ratio(metric, long, short), SAME)


def wait_until(recording: Recording, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if not recording.running():
            recording.finish()
        if time.monotonic() > deadline:
            raise Failure("the recorder has done nothing for 30 s")
        time.sleep(0.002)


def rotate(recording: Recording) -> Figures:
    """Asks for a new segment, and measures once that has its name."""

    def newest() -> str:
        return max((path.name for path in recording.folder.glob("perf.data.[0-9]*")), default="")

    before = newest()
    os.kill(recording.process.pid, signal.SIGUSR2)
    wait_until(recording, lambda: newest() != before)
    fds = len(os.listdir(recording.proc / "fd"))
    return {"memory_mib": status_field(recording.proc, "VmRSS") / 1024, "fds": fds}


def rotation(rig: Rig, findings: Findings) -> None:
    """Memory and fds over 1,000 rotations of a workload that forks all the time"""
    count = max(20, round(1000 * rig.scale))
    recorder = rig.ringspool("--switch-output=signal", "--switch-max-files=4")
    forks = "while [ ! -e stop ]; do /bin/true; done"
    with rig.record(recorder, ["-g"], ["sh", "-c", forks]) as recording:
        readings = [rotate(recording) for _ in range(count)]
        (recording.folder / "stop").touch()
        recording.finish()
    tenth = count // 10
    rows = {
        f"rotations {start + 1} to {start + tenth}": readings[start : start + tenth]
        for start in (2 * tenth, 5 * tenth, count - tenth)
    }
    early, _, late = rows
    title = f"{count} rotations of a workload that forks all the time"
    table = findings.add(Table("rotation", title, ["memory_mib", "fds"], rows))
    for label, metric in (("memory", "memory_mib"), ("fds", "fds")):
        ratio = table.ratio(metric, late, early)
        findings.at_most(f"{count} rotations: {label}, late over early", ratio, SAME)


SECTIONS: dict[str, Callable[[Rig, Findings], None]] = {
    section.__name__: section
    for section in (stacks8, worst, stall, slow, compiler, server, calm, off_cpu, stacks32, small)
    + (lossless, disk, startup, idle, duration, rotation, growth, series)
}
