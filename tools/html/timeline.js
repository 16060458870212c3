const GUTTER = 72;
const TOTAL_HEIGHT = 56;
const CPUS_TOP = TOTAL_HEIGHT + 10;
const AXIS_HEIGHT = 22;
const LABEL_HEIGHT = 14;

function timelineRow(label, samples, lost) {
  const peak = largest(samples.map((count, bucket) => count + lost[bucket]));
  return { label, samples, lost, peak, total: { samples: sum(samples), lost: sum(lost) } };
}

/*
 * A row for all CPUs together, then one for each. Rows are bar charts while they are tall enough,
 * and then shrink to the lines of a heat map, so that 256 CPUs fit on a screen.
 */
class Timeline {
  /* `onSelect` is given the range of buckets and the CPUs that the user has chosen. */
  constructor(onSelect) {
    this.onSelect = onSelect;
    this.canvas = byId("timeline");
    byId("order").onchange = byId("lossy").onchange = () => this.chooseRows();
    this.listen();
  }

  show({ start, bucketTime, bucketCount, cpus }, selection) {
    this.selection = selection;
    const keepsCursor = cpus === this.source;
    this.source = cpus;
    if (keepsCursor) return this.draw();
    this.shown = Boolean(bucketCount && bucketTime && cpus.length);
    byId("timeline-section").hidden = !this.shown;
    if (!this.shown) return;
    const across = (field) =>
      Array.from({ length: bucketCount }, (_, bucket) => sum(cpus.map((c) => c[field][bucket])));

    this.start = start / 1e9;
    this.bucketSeconds = bucketTime / 1e9;
    this.bucketCount = bucketCount;
    this.cpus = cpus.map(({ cpu, samples, lost }) => ({
      cpu,
      ...timelineRow(cpu < 0 ? "No CPU" : `CPU ${cpu}`, samples, lost),
    }));
    this.all = timelineRow("All", across("samples"), across("lost"));
    this.peak = largest(this.cpus.map((row) => (row.total.samples ? row.peak : 0)));
    byId("peak").textContent =
      `samples, up to ${formatShort(this.peak / this.bucketSeconds)}/s on one CPU`;
    byId("lossy").disabled = !this.all.total.lost;
    if (byId("lossy").disabled) byId("lossy").checked = false;
    this.chooseRows();
  }

  listen() {
    const move = (rows, buckets) => (event) => {
      const steps = event.shiftKey ? 10 : 1;
      this.point(this.cursor.row + rows * steps, this.cursor.bucket + buckets * steps);
    };

    onKeys(this.canvas, {
      ArrowUp: move(-1, 0),
      ArrowDown: move(1, 0),
      ArrowLeft: move(0, -1),
      ArrowRight: move(0, 1),
      Enter: () => (this.anchor ? this.endSelection() : this.beginSelection()),
      Escape: () => {
        this.anchor = null;
        this.onSelect([], []);
      },
    });
    const follow = (event) => {
      const { x, y } = pointerIn(this.canvas, event);
      this.point(
        Math.floor((y - CPUS_TOP) / this.rowHeight),
        Math.floor((x - GUTTER) / this.bucketWidth),
      );
    };
    this.canvas.onpointermove = follow;
    this.canvas.onpointerdown = (event) => {
      follow(event);
      if (event.isTrusted) this.canvas.setPointerCapture(event.pointerId);
      this.beginSelection();
    };
    this.canvas.onpointercancel = () => (this.anchor = null);
    this.canvas.onpointerup = (event) => {
      follow(event);
      if (this.anchor) this.endSelection();
    };
  }

  beginSelection() {
    this.point(this.cursor.row, this.cursor.bucket);
    this.anchor = this.cursor;
  }

  /* One that begins in the top row takes every CPU. One with no width takes all of the time. */
  endSelection() {
    const ends = (field) => [this.anchor[field], this.cursor[field]].sort((a, b) => a - b);
    const [[top, bottom], buckets] = [ends("row"), ends("bucket")];
    const cpus = top < 0 ? [] : this.rows.slice(top, bottom + 1).map((row) => row.cpu);

    this.anchor = null;
    this.onSelect(buckets[0] === buckets[1] ? [] : buckets, cpus);
  }

  chooseRows() {
    const order = byId("order").value;
    const lossy = this.cpus.filter((row) => row.total.lost);

    this.rows = byId("lossy").checked ? [...lossy] : [...this.cpus];
    if (order !== "cpu") this.rows.sort((a, b) => b.total[order] - a.total[order]);
    this.rowHeight = clamp(Math.floor(520 / this.rows.length), 2, 30);
    this.cursor = { row: -1, bucket: -1 };
    byId("rows").textContent = `${counted(this.rows.length, "row")}, ${lossy.length} with loss`;
    byId("moment").replaceChildren(element("b", "All"), this.totalsOf(this.all));
    this.draw();
  }

  totalsOf({ total }) {
    return ` · in all ${counted(total.samples, "sample")}, ${formatCount(total.lost)} lost`;
  }

  /* Row -1 is that of all CPUs. */
  point(rowIndex, bucketIndex) {
    const bucket = clamp(bucketIndex, 0, this.bucketCount - 1);

    this.cursor = { row: clamp(rowIndex, -1, this.rows.length - 1), bucket };
    const row = this.rows[this.cursor.row] ?? this.all;
    const seconds = bucket * this.bucketSeconds;

    byId("moment").replaceChildren(
      element("b", row.label),
      ` at ${this.formatTime(seconds, this.bucketSeconds)}`,
      ` (timestamp ${(this.start + seconds).toFixed(6)})`,
      ` · ${formatCount(row.samples[bucket] / this.bucketSeconds)} samples/s`,
      `, ${formatCount(row.lost[bucket])} lost`,
      this.totalsOf(row),
    );
    this.drawCursor();
  }

  formatTime(seconds, step) {
    return `${seconds.toFixed(clamp(Math.ceil(-Math.log10(step) - 1e-9), 0, 9))} s`;
  }

  /* Whole pixels, so that neighbours leave no seam. */
  edgeOf(bucket) {
    return GUTTER + Math.round(bucket * this.bucketWidth);
  }

  draw() {
    if (!this.shown) return;
    const bottom = CPUS_TOP + this.rows.length * this.rowHeight;
    const context = prepareCanvas(this.canvas, bottom + AXIS_HEIGHT);
    const labelEvery = 2 ** Math.max(0, Math.ceil(Math.log2(LABEL_HEIGHT / this.rowHeight)));

    this.theme = themeValues("text", "muted", "page", "rate", "lost");
    this.bucketWidth = (this.canvas.clientWidth - GUTTER) / this.bucketCount;
    this.drawRow(context, this.all, 0, TOTAL_HEIGHT, this.all.peak);
    context.fillStyle = this.theme.muted;
    context.fillText(`${formatShort(this.all.peak / this.bucketSeconds)}/s`, 0, 7);
    context.fillText(this.all.label, 0, TOTAL_HEIGHT / 2);
    this.rows.forEach((row, index) => {
      const top = CPUS_TOP + index * this.rowHeight;
      this.drawRow(context, row, top, this.rowHeight - (this.rowHeight > 5), this.peak);
      context.fillStyle = this.theme.muted;
      if (index % labelEvery === 0) context.fillText(row.label, 0, top + this.rowHeight / 2);
    });
    this.dimUnselected(context, bottom);
    this.drawAxis(context, bottom);
    this.picture = context.getImageData(0, 0, this.canvas.width || 1, this.canvas.height);
  }

  dimUnselected(context, bottom) {
    const { buckets, cpus } = this.selection;
    const [left, right] = [buckets[0] ?? 0, (buckets[1] ?? this.bucketCount) + 1].map((bucket) =>
      this.edgeOf(bucket),
    );

    context.globalAlpha = 0.75;
    context.fillStyle = this.theme.page;
    context.fillRect(GUTTER, 0, left - GUTTER, bottom);
    context.fillRect(right, 0, this.canvas.clientWidth, bottom);
    this.rows.forEach(({ cpu }, index) => {
      if (cpus.length && !cpus.includes(cpu))
        context.fillRect(left, CPUS_TOP + index * this.rowHeight, right - left, this.rowHeight);
    });
    context.globalAlpha = 1;
  }

  drawRow(context, row, top, height, peak) {
    const bars = height >= LABEL_HEIGHT;
    const barHeight = (count) => Math.min(height, Math.ceil((count / peak) * height));

    context.fillStyle = this.theme.page;
    context.fillRect(GUTTER, top, this.edgeOf(this.bucketCount) - GUTTER, height);
    context.fillStyle = this.theme.lost;
    if (row.total.lost) context.fillRect(GUTTER - 7, top, 4, height);
    for (let bucket = 0; bucket < this.bucketCount; bucket++) {
      const [samples, lost] = [row.samples[bucket], row.lost[bucket]];
      const x = this.edgeOf(bucket);
      const width = Math.max(1, this.edgeOf(bucket + 1) - x);
      /* However few were lost, it shows. */
      const lostHeight = !lost ? 0 : bars ? Math.max(3, barHeight(lost)) : height;
      const keptHeight = Math.min(bars ? barHeight(samples) : height, height - lostHeight);

      if (samples) {
        context.globalAlpha = bars ? 1 : 0.1 + (0.9 * samples) / peak;
        context.fillStyle = this.theme.rate;
        context.fillRect(x, top + height - keptHeight, width, keptHeight);
        context.globalAlpha = 1;
      }
      if (lost) {
        context.fillStyle = this.theme.lost;
        context.fillRect(x, top + height - keptHeight - lostHeight, width, lostHeight);
      }
    }
  }

  drawAxis(context, top) {
    const width = this.canvas.clientWidth - GUTTER;
    const span = this.bucketCount * this.bucketSeconds;
    const least = (span * 90) / Math.max(width, 90);
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * [1, 2, 5, 10].find((factor) => decade * factor >= least);

    context.fillStyle = this.theme.muted;
    for (let tick = 0; ((tick * step) / span) * width < width - 44; tick++) {
      const x = GUTTER + Math.round(((tick * step) / span) * width);
      context.fillRect(x, top, 1, 7);
      context.fillText(this.formatTime(tick * step, step), x + 3, top + 13);
    }
  }

  drawCursor() {
    const { row, bucket } = this.cursor;
    const context = this.canvas.getContext("2d");
    const [top, height] =
      row < 0 ? [1, TOTAL_HEIGHT - 1] : [CPUS_TOP + row * this.rowHeight, this.rowHeight];

    context.putImageData(this.picture, 0, 0);
    context.fillStyle = context.strokeStyle = this.theme.text;
    context.strokeRect(GUTTER - 0.5, top - 0.5, this.edgeOf(this.bucketCount) - GUTTER, height + 1);
    for (const at of [bucket, this.anchor?.bucket ?? bucket])
      context.fillRect(this.edgeOf(at + 0.5), 0, 1, this.canvas.clientHeight - AXIS_HEIGHT);
  }
}
