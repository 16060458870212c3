/* A part of an event's samples: a range of the timeline's buckets, some CPUs and some threads. */
class Selection {
  constructor(view = new URLSearchParams()) {
    const numbers = (key) => (view.get(key)?.match(/-?\d+/g) ?? []).map(Number);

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

  /* The event with only the selected samples. Its frames keep their numbers. */
  applyTo(event) {
    if (this.isEverything) return event;
    const { listed } = event;
    const [first = 0, last = Infinity] = this.buckets;
    const [cpus, threads] = [new Set(this.cpus), new Set(this.threads)];
    const [samples, period] = [event.samples.map(() => 0), event.period.map(() => 0)];

    listed.frame.forEach((frame, i) => {
      if (listed.bucket[i] < first || listed.bucket[i] > last) return;
      if (cpus.size && !cpus.has(listed.cpu[i])) return;
      if (threads.size && !threads.has(listed.threads[listed.thread[i]].tid)) return;
      samples[frame] += listed.oneIn;
      period[frame] += listed.oneIn * listed.period[i];
    });
    return { ...event, samples, period };
  }

  describe({ timeline, listed }) {
    if (this.isEverything) return "";
    const seconds = (bucket) => ((bucket * timeline.bucketTime) / 1e9).toPrecision(3);
    const parts = [
      this.buckets.length && `${seconds(this.buckets[0])} to ${seconds(this.buckets[1] + 1)} s`,
      this.cpus.length && `CPU ${this.cpus.join(", ")}`,
      this.threads.length && `thread ${this.threads.join(", ")}`,
      listed.oneIn > 1 && `estimated from one sample in ${listed.oneIn}`,
    ];
    return `Selected: ${parts.filter(Boolean).join("; ")}`;
  }
}

/* Fills the list of threads, the busiest first. */
function listThreads({ listed }, names, selection) {
  const counts = listed.threads.map(() => 0);
  for (const thread of listed.thread) counts[thread]++;
  const options = listed.threads
    .map((thread, index) => ({ ...thread, count: counts[index] }))
    .sort((a, b) => b.count - a.count)
    .map(({ tid, name, count }) => {
      const label = `${names[name]} ${tid} (${formatShare(count, listed.thread.length)})`;
      return new Option(label, tid, false, selection.threads.includes(tid));
    });
  byId("threads").replaceChildren();
  for (const option of options) byId("threads").add(option);
  byId("threads").size = clamp(options.length, 1, 4);
}
