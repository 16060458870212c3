"""Runs recorders and measures them from outside."""

import contextlib
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .results import Figures

ROOT = Path(__file__).resolve().parents[3]
GB = 10**9
MIB = 2**20
CPUS = len(os.sched_getaffinity(0))

Words = Sequence[str | Path]

NEWEST_PERF = ROOT / "scripts/newest-perf"

# Goes before a workload, which then says when it starts. perf reads the kernel's symbols before it
# starts a workload and ringspool just after, so the pause puts that set-up behind both.
ANNOUNCED = ["sh", "-c", 'sleep 0.4; echo; exec "$@"', "sh"]


class Failure(Exception):
    """Something that should have worked did not."""


class Unavailable(Exception):
    """This machine cannot run a section."""


def output_of(*command: str | Path) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except FileNotFoundError as error:
        raise Unavailable(f"{command[0]} is missing") from error
    if done.returncode:
        raise Failure(f"{shlex.join(map(str, command))} failed: {done.stderr.strip()[-500:]}")
    return done.stdout


def status_field(task: Path, name: str) -> int:
    """A number from /proc/PID/status; 0 once the task has gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        if found := re.search(rf"^{name}:\s*(\d+)", (task / "status").read_text(), re.M):
            return int(found[1])
    return 0


def files_of(recording: Path) -> list[Path]:
    return [path for path in (recording, *recording.rglob("*")) if path.is_file()]


def page_cache_bytes(recording: Path) -> int:
    return sum(map(int, output_of("fincore", "-nbo", "RES", *files_of(recording)).split()))


def count_samples(recording: Path, recorder: Words = ()) -> tuple[int, int]:
    """The samples that stock perf finds, and those that the recording says were lost."""
    text = output_of(NEWEST_PERF if NEWEST_PERF in recorder else "perf", "report", "--stats", "-i", recording)
    # After the counts of records come each event's own, where LOST_SAMPLES is a total.
    records, *events = re.split(r"^(?!Aggregated)(?=\S.* stats:$)", text, flags=re.M)
    kept = re.search(r"\bSAMPLE events:\s*(\d+)", records)
    lost = re.findall(r"LOST_SAMPLES events:\s*(\d+)", events[0] if events else "")
    return int(kept[1]) if kept else 0, sum(map(int, lost))


def warm_page_cache(folder: Path, size: int) -> None:
    """Under a hypervisor, pages that the guest has not touched lately cost far more."""
    block = bytes(MIB)
    os.sync()
    with open(folder / "warm", "wb", buffering=0) as file:
        os.unlink(file.name)
        for _ in range((size + min(size // 2, 512 * MIB)) // MIB):
            file.write(block)
        # A guest hands free pages back two seconds after the first was freed. Letting that pass
        # before these are freed gives a large run the whole of the next two seconds.
        time.sleep(2.5 if size > 256 * MIB else 0)


@dataclass
class Recorder:
    name: str
    command: Words

    def plus(self, *options: str) -> "Recorder":
        return Recorder(" ".join((self.name, *options)), [*self.command, *options])


def perf(*options: str) -> Recorder:
    """Spared its pass over the output for build ids, and the wait for its BPF thread."""
    return Recorder("perf record", ["perf", "record", "-B", "-N", "--no-bpf-event"]).plus(*options)


def newest_perf(*options: str) -> Recorder:
    command = [NEWEST_PERF, *perf().command[1:]]
    return Recorder("newest-perf record", command).plus(*options)


class Recording:
    """A recorder's process, alone in its folder and its process group."""

    def __init__(self, command: Words, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "perf.data"
        self.command = command
        self.setup_cpu = self.cpu_seconds = self.seconds = 0.0
        with open(folder / "stderr", "w") as err:
            self.started = time.monotonic()
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env={**os.environ, "HOME": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=err,
                start_new_session=True,
            )
        self.proc = Path(f"/proc/{self.process.pid}")

    def running(self) -> bool:
        return not os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG)

    def cpu_so_far(self) -> float:
        """Of all its threads, io_uring's too, and of no child. A zombie still has this clock."""
        return time.clock_gettime((~self.process.pid << 3) | 2)  # clock_getcpuclockid()

    def read_line(self) -> bytes:
        assert self.process.stdout
        return self.process.stdout.readline()

    def await_workload(self) -> None:
        """For an ANNOUNCED one. perf's set-up costs as much as a GB, and is no cost per GB."""
        self.read_line()
        self.setup_cpu = self.cpu_so_far()

    def finish(self) -> None:
        ending = os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOWAIT)
        self.seconds = time.monotonic() - self.started
        self.cpu_seconds = self.cpu_so_far() - self.setup_cpu
        if ending and ending.si_status:
            said = (self.folder / "stderr").read_text(errors="replace").strip()[-500:]
            raise Failure(f"{shlex.join(map(str, self.command))} failed: {said}")

    @cached_property
    def workload_seconds(self) -> float:
        """Every timed workload prints this last."""
        return float(list(iter(self.read_line, b""))[-1])

    def end_group(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


@dataclass
class Rig:
    scratch: Path
    binary: Path
    workloads: Path
    options: list[str]
    also: list[str]
    only: str
    runs: int
    scale: float
    # Where recordings go, if not to `scratch`, and the words before each recorder's command.
    disk: Path | None = None
    launcher: list[str] = field(default_factory=list)

    def ringspool(self, *options: str) -> Recorder:
        return Recorder("ringspool record", [self.binary, "record", *self.options]).plus(*options)

    def choose(self, *recorders: Recorder) -> list[Recorder]:
        """Applies --also and --only."""
        extra = []
        for text in self.also:
            words = shlex.split(text)
            named = words and not words[0].startswith("-")
            binary = Path(words.pop(0)).resolve() if named else self.binary
            extra.append(Recorder(f"also: {text}", [binary, "record", *words]))
        return [recorder for recorder in recorders if re.search(self.only, recorder.name)] + extra

    @contextlib.contextmanager
    def record(
        self, recorder: Recorder, event: Words, workload: Words, announced: bool = True
    ) -> Iterator[Recording]:
        """Enters once the workload has started. Leaving ends it all and removes the files."""
        arguments = [*event, "-o", "perf.data", "--", *(ANNOUNCED if announced else []), *workload]
        folder = (self.disk or self.scratch) / "run"
        with contextlib.ExitStack() as cleanup:
            folder.mkdir()
            cleanup.callback(shutil.rmtree, folder)
            recording = Recording([*self.launcher, *recorder.command, *arguments], folder)
            cleanup.callback(recording.end_group)
            if announced:
                recording.await_workload()
            yield recording

    def interleave(
        self, recorders: list[Recorder], measure: Callable[[Recorder], Figures], repeat: int = 1
    ) -> dict[str, list[Figures]]:
        """Each round starts one recorder later, so that none always follows the same one."""
        rows: dict[str, list[Figures]] = {recorder.name: [] for recorder in recorders}
        for turn in range(self.runs * repeat):
            for place in range(len(recorders)):
                recorder = recorders[(turn + place) % len(recorders)]
                show_progress(f"run {turn + 1} of {self.runs * repeat}: {recorder.name}")
                rows[recorder.name].append(measure(recorder))
        show_progress("")
        return rows

    def describe_machine(self) -> dict[str, str]:
        if not self.binary.exists() or not (self.workloads / "numbered").exists():
            raise Failure("ringspool or its workloads are not built. Run make test-programs.")
        model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
        return {
            "cpus": f"{CPUS} × {model[1] if model else platform.machine()}",
            "kernel": f"Linux {platform.release().split('-')[0]}",
            "file_system": output_of("findmnt", "-nfo", "FSTYPE", "-T", self.scratch).strip(),
            "perf": output_of("perf", "--version").strip(),
            "ringspool": " ".join([*output_of(self.binary, "--version").split(), *self.options]),
            "method": f"median (least–most) of {self.runs} interleaved, at scale {self.scale:g}",
        }


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
