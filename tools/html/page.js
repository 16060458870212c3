/* Below this many samples, shares are mostly chance. */
const FEW_SAMPLES = 50;

function lossText(data, samples) {
  const share = formatShare(data.lost, samples + data.lost);
  const lost = `${formatCount(data.lost)} lost (${share})`;
  if (!data.finished) return data.lost ? `Not finished; at least ${lost}` : "Not finished";
  if (!data.lossIsExact) return data.lost ? `at least ${lost}` : "loss not known";
  return data.lost ? lost : "none lost";
}

function showSummary(data, samples) {
  byId("title").textContent = data.title;
  document.title = `${data.title} – ringspool report`;
  byId("loss").textContent = lossText(data, samples);
  byId("loss").classList.toggle("some", data.lost > 0 || !data.finished);
  for (const { label, value } of data.facts)
    byId("facts").append(element("div", element("dt", label), element("dd", value ?? "")));
  for (const { path, reason, samples: own } of data.missing)
    byId("missing").append(tableRow(formatShare(own, samples), own, path, reason ?? ""));
  byId("missing-section").hidden = !data.missing.length;
}

function showTotal(samples) {
  byId("totals").textContent = counted(samples, "sample");
  byId("notice").hidden = samples >= FEW_SAMPLES;
  byId("notice").textContent = samples
    ? "These are too few samples to tell much. Record for longer, or at a higher rate."
    : "There are no samples. ringspool stats shows what the recording holds.";
}

/* The view is kept in the address, so that Back, Forward and reloading bring it back. */
function showEvents(data, counts) {
  let selection = new Selection();
  const remember = ({ replace }) => {
    const view = new URLSearchParams({
      event: byId("event").value,
      inverted: Number(byId("inverted").checked),
      zoom: graph.zoomed,
      search: byId("search").value,
    });
    selection.writeTo(view);
    if (location.hash !== `#${view}`)
      history[replace ? "replaceState" : "pushState"](null, "", `#${view}`);
  };
  const select = (changes) => {
    Object.assign(selection, changes);
    show(0);
    remember({ replace: false });
  };
  const timeline = new Timeline((buckets, cpus) => select({ buckets, cpus }));
  const graph = new FlameGraph(remember);
  const show = (zoomed) => {
    const index = Number(byId("event").value);
    const event = data.events[index];
    const tree = new CallTree(selection.applyTo(event), data.names);
    const other = data.isDifference && new CallTree(data.events[1 - index], data.names);

    showTotal(tree.samples[0]);
    byId("selection").textContent = selection.describe(event);
    byId("clear").hidden = selection.isEverything;
    graph.show(tree, { inverted: byId("inverted").checked, zoomed, other, sign: index ? -1 : 1 });
    timeline.show(event.timeline, selection);
    listThreads(event, data.names, selection);
  };
  const restore = () => {
    const view = new URLSearchParams(location.hash.slice(1));
    const asked = Number(view.get("event") ?? counts.findIndex(Boolean));
    byId("event").value = data.events[asked] ? asked : 0;
    byId("inverted").checked = view.get("inverted") === "1";
    byId("search").value = view.get("search") ?? "";
    selection = new Selection(view);
    show(Number(view.get("zoom")));
  };
  data.events.forEach(({ event }, index) => {
    byId("event").add(
      new Option(`${event ?? "event"} (${counted(counts[index], "sample")})`, index),
    );
  });
  byId("event").onchange = byId("clear").onclick = () => select(new Selection());
  byId("inverted").onchange = () => select({});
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
  showTotal(0);
  if (counts.length) charts.push(...showEvents(data, counts));
  systemDark.onchange = () => setDark(systemDark.matches);
  byId("theme").onclick = () => setDark(!document.documentElement.classList.contains("dark"));
  addEventListener("resize", redraw);
}

showPage(JSON.parse(byId("data").textContent));
