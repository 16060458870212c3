"""What the benchmark found."""

import statistics
from dataclasses import dataclass, field

# One run's figures, by metric.
Figures = dict[str, float]

# The heading of each metric, and its decimal places.
METRICS = {
    "lost_percent": ("Lost, %", 2),
    "slowdown": ("Slow-down, ×", 2),
    "offered_gb_per_second": ("Offered, GB/s", 2),
    "cpu_seconds_per_gb": ("Recorder CPU, s/GB", 3),
    "page_cache_mib": ("Page cache left, MiB", 0),
    "lossless_gb_per_second": ("Highest rate with no loss, GB/s", 2),
    "gb_per_second": ("GB/s, synced", 2),
    "bytes_per_sample": ("Bytes per sample", 0),
    "cpu_us_per_sample": ("Recorder CPU, µs/sample", 1),
    "samples": ("Samples", 0),
    "cpu_percent": ("Recorder CPU, % of all CPUs", 3),
    "added_us_per_switch": ("Added to each switch, µs", 1),
    "seconds": ("Start to exit, s", 3),
    "wakeups_per_second": ("Wake-ups/s, all threads", 1),
    "worker_wakeups_per_second": ("Wake-ups/s, each worker", 1),
    "memory_mib": ("Resident, MiB", 1),
    "fds": ("Open fds", 0),
}


@dataclass
class Table:
    name: str
    title: str
    metrics: list[str]
    rows: dict[str, list[Figures]]

    def values(self, row: str, metric: str) -> list[float]:
        return [run[metric] for run in self.rows.get(row, []) if metric in run]

    def median(self, row: str, metric: str) -> float | None:
        values = self.values(row, metric)
        return statistics.median(values) if values else None

    def ratio(self, metric: str, row: str, other: str) -> float | None:
        ours, theirs = self.median(row, metric), self.median(other, metric)
        if ours is None or theirs is None:
            return None
        return ours / theirs if theirs else float("inf") if ours else None


@dataclass
class Target:
    measure: str
    goal: str
    measured: str
    met: bool


@dataclass
class Findings:
    machine: dict[str, str]
    tables: list[Table] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)

    def add(self, table: Table) -> Table:
        self.tables.append(table)
        return table

    def at_most(self, measure: str, value: float | None, bound: float, unit: str = "×") -> None:
        """A value of None, from a row that was left out, gives no verdict."""
        if value is not None:
            goal = f"at most {bound:g}{unit}"
            self.targets.append(Target(measure, goal, f"{value:.3g}{unit}", value <= bound))

    def at_least(self, measure: str, value: float | None, bound: float) -> None:
        if value is not None:
            goal = f"at least {bound:g}×"
            self.targets.append(Target(measure, goal, f"{value:.3g}×", value >= bound))
