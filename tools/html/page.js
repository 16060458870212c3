/* Below this many samples, shares are mostly chance. */
const FEW_SAMPLES = 50;

/* `samples` is null if some were filtered out, since `lost` is then no share of what is shown. */
function showLoss(data, lost, samples, isEstimate) {
  const bound = isEstimate ? "about " : data.lossIsLowerBound ? "at least " : "";
  const share = samples === null ? "before filtering" : `(${formatShare(lost, samples + lost)})`;
  const none = !data.finished ? "" : data.lossIsLowerBound ? "loss not known" : "none lost";
  const parts = [
    !data.finished && "Not finished",
    lost ? `${bound}${formatCount(lost)} lost ${share}` : none,
  ];

  byId("loss").textContent = parts.filter(Boolean).join("; ");
  byId("loss").classList.toggle("some", lost > 0 || !data.finished);
}

function showSummary(data, samples) {
  byId("title").textContent = data.title;
  document.title = `${data.title} – ringspool report`;
  const facts = [...data.facts];
  if (data.events.length && data.events.every(({ lost }) => lost !== data.lost))
    facts.push({ label: "Lost in all", value: counted(data.lost, "sample") });
  for (const { label, value } of facts)
    byId("facts").append(element("div", element("dt", label), element("dd", value ?? "")));
  for (const { path, reason, samples: own } of data.missing)
    byId("missing").append(tableRow(formatShare(own, samples), own, path, reason ?? ""));
  byId("missing-section").hidden = !data.missing.length;
}

/* `time` is in nanoseconds, if time is what the samples weigh. */
function showTotal(samples, time, isSelection) {
  const [few, none] = isSelection
    ? ["Select more.", "There are no samples in the selection."]
    : ["Record for longer, or at a higher rate.",
       "There are no samples. ringspool stats shows what the recording holds."];

  byId("totals").textContent =
    counted(samples, "sample") + (time ? `, ${formatDuration(time)}` : "");
  /* A wait is measured, so even one is exact. */
  byId("notice").hidden = samples >= FEW_SAMPLES || time > 0;
  byId("notice").textContent = samples ? `These are too few samples to tell much. ${few}` : none;
}

/* The view is kept in the address, so that Back, Forward and reloading bring it back. */
function showEvents(data, counts) {
  let selection = new Selection();
  let callersOf = [];
  let listedEvent = null;
  const remember = ({ replace }) => {
    const view = new URLSearchParams({
      event: byId("event").value,
      inverted: Number(byId("inverted").checked),
      zoom: graph.zoomed,
      search: byId("search").value,
    });
    selection.writeTo(view);
    if (callersOf.length) view.set("callers", callersOf.join(","));
    if (location.hash !== `#${view}`)
      history[replace ? "replaceState" : "pushState"](null, "", `#${view}`);
  };
  const select = (changes) => {
    Object.assign(selection, changes);
    show(0);
    remember({ replace: false });
  };
  const timeline = new Timeline((buckets, cpus) => select({ buckets, cpus }));
  const onCallers = (wanted) => {
    callersOf = wanted;
    byId("inverted").checked ||= wanted.length > 0;
    select({});
  };
  const graph = new FlameGraph({ onMove: remember, onCallers, weighsTime: data.weighsTime });
  const show = (zoomed) => {
    const index = Number(byId("event").value);
    const event = data.events[index];
    const selected = selection.applyTo(event);
    const tree = new CallTree(selected, data.names);
    const other = data.isDifference && new CallTree(data.events[1 - index], data.names);
    const isFiltered = data.filtersSamples || selection.threads.length;
    const isEstimate = data.lossIsEstimate || selection.dividesLoss(event);
    const inverted = byId("inverted").checked;

    showTotal(tree.samples[0], data.weighsTime ? tree.weight[0] : 0, !selection.isEverything);
    showLoss(data, selected.lost, isFiltered ? null : tree.samples[0], isEstimate);
    byId("selection").textContent = selection.describe(event);
    byId("clear").hidden = selection.isEverything;
    byId("graph-title").textContent = callersOf.length
      ? `Callers of ${data.names[callersOf[0]]}`
      : "Flame graph";
    graph.show(tree, { inverted, callersOf, zoomed, other, sign: index ? -1 : 1 });
    timeline.show(event.timeline, selection);
    /* Filling the list anew would lose the keyboard's place in it. */
    if (listedEvent !== event) listThreads((listedEvent = event), data.names);
    for (const option of byId("threads").options)
      option.selected = selection.threads.includes(Number(option.value));
  };
  const restore = () => {
    const view = new URLSearchParams(location.hash.slice(1));
    const asked = Number(view.get("event") ?? counts.findIndex(Boolean));
    byId("event").value = data.events[asked] ? asked : 0;
    byId("inverted").checked = view.get("inverted") === "1";
    byId("search").value = view.get("search") ?? "";
    selection = new Selection(view);
    callersOf = numbersIn(view, "callers");
    if (!byId("inverted").checked || callersOf.length !== 2 || !data.names[callersOf[0]])
      callersOf = [];
    show(Number(view.get("zoom")));
  };
  data.events.forEach(({ event }, index) => {
    byId("event").add(
      new Option(`${event ?? "event"} (${counted(counts[index], "sample")})`, index),
    );
  });
  byId("event").onchange = byId("clear").onclick = () => select(new Selection());
  byId("inverted").onchange = () => onCallers([]);
  byId("threads").onchange = () =>
    select({ threads: [...byId("threads").selectedOptions].map(({ value }) => Number(value)) });
  addEventListener("popstate", restore);
  restore();
  return [graph, timeline];
}

function showPage(data) {
  const counts = data.events.map((event) => sum(event.samples));
  const systemDark = matchMedia("(prefers-color-scheme: dark)");
  const charts = [];
  const redraw = () => charts.forEach((chart) => chart.draw());
  const setDark = (dark) => {
    document.documentElement.classList.toggle("dark", dark);
    redraw();
  };

  setDark(systemDark.matches);
  showSummary(data, sum(counts));
  byId("flame").closest("section").hidden = byId("hottest").closest("section").hidden =
    !counts.length;
  byId("timeline-section").hidden = true;
  for (const key of document.querySelectorAll("[data-difference]"))
    key.hidden = key.dataset.difference !== String(data.isDifference);
  showTotal(0, 0, false);
  showLoss(data, data.lost, data.filtersSamples ? null : 0, data.lossIsEstimate);
  if (counts.length) charts.push(...showEvents(data, counts));
  systemDark.onchange = () => setDark(systemDark.matches);
  byId("theme").onclick = () => setDark(!document.documentElement.classList.contains("dark"));
  addEventListener("resize", redraw);
}

showPage(JSON.parse(byId("data").textContent));
