const numbersIn = (view, key) => (view.get(key)?.match(/-?\d+/g) ?? []).map(Number);

/* A part of an event's samples: a range of the timeline's buckets, some CPUs and some threads. */
class Selection {
  constructor(view = new URLSearchParams()) {
    const numbers = (key) => numbersIn(view, key);

    this.buckets = numbers("buckets").length === 2 ? numbers("buckets") : [];
    this.cpus = numbers("cpus");
    this.threads = numbers("threads");
  }

  get isEverything() {
    return !this.buckets.length && !this.cpus.length && !this.threads.length;
  }

  writeTo(view) {
    for (const key of ["buckets", "cpus", "threads"])
      if (this[key].length) view.set(key, this[key].join(","));
  }

  /* The event with only the selected samples and loss. Its frames keep their numbers. */
  applyTo(event) {
    if (this.isEverything) return event;
    const { listed, timeline } = event;
    const [first = 0, last = Infinity] = this.buckets;
    const [start, end] = [first * timeline.bucketTime, (last + 1) * timeline.bucketTime];
    const [cpus, threads] = [new Set(this.cpus), new Set(this.threads)];
    const [samples, period] = [event.samples.map(() => 0), event.period.map(() => 0)];
    const hasCpu = (cpu) => !cpus.size || cpus.has(cpu);

    listed.frame.forEach((frame, i) => {
      const since = listed.waitStart[i] ?? -1;
      let own = listed.period[i];
      /* A wait counts for the part of it that lies in the range. */
      if (since >= 0) own = Math.min(since + own, end) - Math.max(since, start);
      if (since >= 0 ? own <= 0 : listed.bucket[i] < first || listed.bucket[i] > last) return;
      if (!hasCpu(listed.cpu[i])) return;
      if (threads.size && !threads.has(listed.threads[listed.thread[i]].tid)) return;
      samples[frame] += standsFor(listed, i);
      period[frame] += standsFor(listed, i) * own;
    });
    const rows = timeline.cpus.filter(({ cpu }) => hasCpu(cpu));
    const lost = sum(rows.map((row) => sum(row.lost.slice(first, last + 1))));
    return { ...event, samples, period, lost, hottest: [] };
  }

  /* Whether its range ends within a stretch of loss, whose samples have no times of their own. */
  dividesLoss({ timeline }) {
    const [first, last] = this.buckets;
    const rows = timeline.cpus.filter(({ cpu }) => !this.cpus.length || this.cpus.includes(cpu));
    return rows.some(({ lost }) => (lost[first - 1] && lost[first]) || (lost[last] && lost[last + 1]));
  }

  describe({ timeline, listed }) {
    if (this.isEverything) return "";
    const seconds = (bucket) => ((bucket * timeline.bucketTime) / 1e9).toPrecision(3);
    const parts = [
      this.buckets.length && `${seconds(this.buckets[0])} to ${seconds(this.buckets[1] + 1)} s`,
      this.cpus.length && `CPU ${this.cpus.join(", ")}`,
      this.threads.length && `thread ${this.threads.join(", ")}`,
      listed.oneIn > 1 && `estimated from ${counted(listed.frame.length, "sample")}`,
    ];
    return `Selected: ${parts.filter(Boolean).join("; ")}`;
  }
}

/* How many samples a listed one stands for. Where time is weighed, the long ones are all listed. */
function standsFor(listed, i) {
  return Math.max(1, listed.oneIn / (listed.waitStart.length ? listed.period[i] || 1 : 1));
}

/* Fills the list of threads, the busiest first. */
function listThreads({ listed }, names) {
  const weights = listed.threads.map(() => 0);
  listed.thread.forEach((thread, i) => {
    weights[thread] += standsFor(listed, i) * (listed.period[i] || 1);
  });
  const total = sum(weights);
  const options = listed.threads
    .map((thread, index) => ({ ...thread, weight: weights[index] }))
    .sort((a, b) => b.weight - a.weight)
    .map(({ tid, name, weight }) => new Option(`${names[name]} ${tid} (${formatShare(weight, total)})`, tid));
  byId("threads").replaceChildren();
  for (const option of options) byId("threads").add(option);
  byId("threads").size = clamp(options.length, 2, 4);
  byId("threads").parentElement.hidden = options.length < 2;
}
