/* Appended to the page of a real recording. Selects parts of it, and notes the figures. */
function check() {
  const get = (id) => document.getElementById(id);
  const total = () => Number(get("totals").textContent.replace(/\D/g, ""));
  const press = (id, ...keys) => {
    for (const key of keys) get(id).dispatchEvent(new KeyboardEvent("keydown", { key }));
  };
  const drag = (from, to) => {
    const box = get("timeline").getBoundingClientRect();
    const at = (part) => ({ clientX: box.left + part * box.width, clientY: box.top + 20 });
    get("timeline").dispatchEvent(new PointerEvent("pointerdown", at(from)));
    get("timeline").dispatchEvent(new PointerEvent("pointerup", at(to)));
  };
  const top = get("hottest").rows[0].cells;
  const seen = { all: total(), top: top[2].textContent, top_samples: top[1].textContent };

  press("timeline", "ArrowDown", "Enter", "Enter");
  seen.cpu = total();
  seen.address = location.hash;
  press("timeline", "Escape");
  seen.cleared = total();

  drag(0.2, 0.6);
  const { start, bucketTime } = JSON.parse(get("data").textContent).events[0].timeline;
  const [first, last] = new URLSearchParams(location.hash.slice(1)).get("buckets").split(",");
  const seconds = (bucket) => ((start + bucket * bucketTime) / 1e9).toFixed(9);
  seen.range = `${seconds(Number(first))},${seconds(Number(last) + 1)}`;
  seen.time = total();
  get("clear").click();

  get("threads").options[0].selected = true;
  seen.tid = get("threads").value;
  get("threads").dispatchEvent(new Event("change"));
  seen.thread = total();
  get("clear").click();

  get("hottest").rows[0].cells[4].firstChild.click();
  seen.callers_title = get("graph-title").textContent;
  press("flame", "ArrowDown", "ArrowDown");
  seen.caller = get("frame").textContent;
  press("flame", "c", "ArrowDown", "ArrowDown");
  seen.caller_s_caller = get("frame").textContent;
  return seen;
}
