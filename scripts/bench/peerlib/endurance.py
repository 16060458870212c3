"""The sections about long recordings: what grows with processes, time and segments."""

import os
import time
from pathlib import Path

from .results import Figures, Findings, Table
from .rig import CPUS, Recorder, Rig, output_of, status_field


def growth(rig: Rig, findings: Findings) -> None:
    """The memory of --unwind with ten times the processes, and ten times the duration"""
    ours = rig.ringspool("--unwind", "-z")
    shapes = {
        f"{count} loops of 20 ms processes, {seconds:g} s": (count, seconds)
        for count, seconds in ((CPUS, 4 * rig.scale), (10 * CPUS, 4 * rig.scale), (CPUS, 40 * rig.scale))
    }

    def measure(name: str) -> Figures:
        count, seconds = shapes[name]
        loop = f"timeout {seconds} sh -c 'while {rig.workloads}/spin 20; do :; done'"
        command = ["sh", "-c", f"for _ in $(seq {count}); do {loop} & done; wait"]
        with rig.record(ours, ["-e", "cpu-clock", "-F", "99"], command) as recording:
            peak = 0
            while recording.running():
                peak = max(peak, status_field(recording.proc, "RssAnon"))
                time.sleep(0.1)
            recording.finish()
            return {"memory_mib": peak / 1024}

    rows = {name: [measure(name)] for name in shapes}
    title = "`--unwind -z` at 99 Hz: the peak of its own memory; one run"
    table = findings.add(Table("growth", title, ["memory_mib"], rows))
    worst = max(rows[name][0]["memory_mib"] for name in table.rows)
    findings.at_most("`--unwind` with ten times the processes or duration", worst, 128, " MiB")


def timed_report(rig: Rig, recording: Path) -> Figures:
    usage = rig.scratch / "usage"
    report = [rig.binary, "report", "-i", recording, "--time", f"last:{20 * rig.scale:g}s"]
    started = time.monotonic()
    output_of("time", "-f", "%M", "-o", usage, *report)
    return {"seconds": time.monotonic() - started, "memory_mib": int(usage.read_text()) / 1024}


def series(rig: Rig, findings: Findings) -> None:
    """A report on the last 20 s of 1,000 segments, and of fewer"""
    count, folder = max(30, round(1000 * rig.scale)), rig.scratch / "fewer"
    recorder = rig.ringspool("--switch-output=80ms")
    busy = ["sh", "-c", f"until [ -e stop ]; do {rig.workloads}/spin 500; done"]
    with rig.record(recorder, ["-e", "cpu-clock", "-F", "999", "-g"], busy) as recording:
        while recording.running() and len(list(recording.folder.glob("perf.data.[0-9]*"))) < count:
            time.sleep(0.5)
        (recording.folder / "stop").touch()
        recording.finish()
        segments = sorted(recording.folder.glob("perf.data.[0-9]*"))
        fewer = segments[-count // 3 :]
        folder.mkdir()
        output_of("cp", "-al", *fewer, folder)
        paths = {f"{len(fewer)} segments": folder / "perf.data", f"{len(segments)} segments": recording.path}
        os.sync()
        rows = rig.interleave([Recorder(name, []) for name in paths], lambda row: timed_report(rig, paths[row.name]))
    title = f"`report --time last:{20 * rig.scale:g}s` on segments of 80 ms"
    table = findings.add(Table("series", title, ["seconds", "memory_mib"], rows))
    findings.at_most(f"The last 20 s of {count:,} segments", table.median(list(rows)[1], "seconds"), 1, " s")
