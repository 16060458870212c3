/*
 * Appended to the page that page_test.c writes. Uses it as a person would, through events.
 */
function check() {
  const get = (id) => document.getElementById(id);
  const text = (id) => get(id).textContent;
  const seen = {};
  const press = (id, ...keys) => {
    for (const key of keys)
      get(id).dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  };
  const enter = (id, value, type) => {
    get(id).value = value;
    get(id).dispatchEvent(new Event(type));
  };
  const search = (query) => {
    enter("search", query, "input");
    return text("matches");
  };
  const mouse = (type, across, row) => {
    const box = get("flame").getBoundingClientRect();
    const at = { clientX: box.left + across * box.width, clientY: box.top + row * 18 + 9 };
    get("flame").dispatchEvent(new MouseEvent(type, at));
    return text("frame");
  };
  /* How many of a canvas's pixels have the colour of a style variable. */
  const painted = (id, variable) => {
    const { width, height } = get(id);
    const pixels = get(id).getContext("2d").getImageData(0, 0, width, height).data;
    const colour = getComputedStyle(document.documentElement).getPropertyValue(variable);
    const wanted = parseInt(colour.trim().slice(1), 16);
    let count = 0;
    for (let i = 0; i < pixels.length; i += 4)
      count += ((pixels[i] << 16) | (pixels[i + 1] << 8) | pixels[i + 2]) === wanted;
    return count;
  };

  seen.title = text("title");
  seen.facts = text("facts");
  seen.missing = text("missing");
  seen.hottest = text("hottest");
  seen.loss = text("loss");

  seen.before_zoom = mouse("mousemove", 0.1, 3);
  mouse("click", 0.9, 3);
  seen.after_zoom = mouse("mousemove", 0.1, 3);
  seen.hottest_zoomed = text("hottest");
  get("reset").click();
  seen.after_reset = mouse("mousemove", 0.1, 3);

  press("flame", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowLeft", "Enter");
  seen.keyboard_zoom = mouse("mousemove", 0.9, 3);
  press("flame", "Escape", "/");
  seen.focus = document.activeElement.id;

  seen.marked_before = painted("flame", "--match");
  seen.text_search = search("PARSE");
  seen.marked_after = painted("flame", "--match");
  seen.pattern_search = search("/^(parse|render)$/");
  seen.bad_pattern = search("/(/");
  seen.failed_search = search("absent");
  seen.hostile_search = search("</script>");
  press("search", "Enter");
  seen.hostile_frame = text("frame");

  enter("event", 1, "change");
  seen.large_root = text("frame");
  seen.needle_search = search("needle");
  seen.needle_marked = painted("flame", "--match");
  press("search", "Enter");
  seen.needle_frame = text("frame");
  seen.needle_scrolled = get("flame-view").scrollTop;

  seen.rows = text("rows");
  seen.timeline_height = get("timeline").clientHeight;
  seen.loss_marked = painted("timeline", "--lost");
  get("lossy").click();
  seen.lossy_rows = text("rows");
  enter("order", "lost", "change");
  press("timeline", "ArrowDown", "ArrowRight");
  seen.moment = text("moment");

  const background = () => getComputedStyle(document.body).backgroundColor;
  const first = background();
  get("theme").click();
  seen.theme_changed = background() !== first;
  seen.injected = document.images.length + Number("injected" in window);
  seen.requests = performance.getEntriesByType("resource").length;
  return seen;
}
