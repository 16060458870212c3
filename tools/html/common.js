/* Text from the recording reaches the document through textContent and fillText alone. */

const byId = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

const formatCount = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 }).format;
const formatShort = new Intl.NumberFormat("en-US", { notation: "compact" }).format;
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.01 ? "<0.01%" : `${percent.toFixed(2)}%`;
}

function formatDuration(nanoseconds) {
  const [unit, size] = [["s", 1e9], ["ms", 1e6]].find(([, least]) => nanoseconds >= least) ?? ["µs", 1e3];
  return `${(nanoseconds / size).toFixed(2)} ${unit}`;
}

const formatChange = (change) => `${change < 0 ? "-" : "+"}${Math.abs(100 * change).toFixed(2)}%`;

/* Children are elements or text. */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/* A row of either table: a share, a count of samples, then any cells. */
function tableRow(share, samples, ...cells) {
  const row = element(
    "tr",
    ...[share, formatCount(samples), ...cells].map((c) => element("td", c)),
  );
  row.cells[0].className = row.cells[1].className = "number";
  return row;
}

/* The style sheet's variables of these names. */
function themeValues(...names) {
  const style = getComputedStyle(document.documentElement);
  return Object.fromEntries(names.map((n) => [n, style.getPropertyValue(`--${n}`).trim()]));
}

/* Clears the canvas and gives a context that counts in CSS pixels. */
function prepareCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

function pointerIn(canvas, event) {
  const box = canvas.getBoundingClientRect();
  return { x: event.clientX - box.left, y: event.clientY - box.top };
}

/* Calls actions[key], and leaves other keys and the browser's own shortcuts alone. */
function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key](event);
  });
}
