/* Opens each address in this document's title in a narrow frame, and gives the figures there. */
const NARROW = 360;

/* The readout of every moment in the timeline's top row, reached by keyboard. */
function readTimeline(page) {
  const moments = [];
  const number = (text) => Number(text.replaceAll(",", ""));
  for (let last; !page.getElementById("timeline-section").hidden;) {
    const key = new KeyboardEvent("keydown", { key: "ArrowRight" });
    page.getElementById("timeline").dispatchEvent(key);
    const text = page.getElementById("moment").textContent;
    if (text === last) break;
    last = text;
    const [rate, lost, allSamples, allLost] = /· (\S+) samples\/s, (\S+) lost · in all (\S+) samples?, (\S+) lost/
      .exec(text).slice(1).map(number);
    moments.push({ rate, lost, allSamples, allLost });
  }
  const peak = /up to ([\d.]+)(K?)/.exec(page.getElementById("peak").textContent) ?? [0, 0];
  return {
    samples: moments[0]?.allSamples,
    lost: moments[0]?.allLost,
    lossy_moments: moments.filter(({ lost }) => lost).length,
    lost_at_end: moments.slice(-10).reduce((total, { lost }) => total + lost, 0),
    peak: Math.round(peak[1] * (peak[2] ? 1000 : 1)),
  };
}

function readFigures(page) {
  const shown = (id) => (page.getElementById(id).offsetParent ? page.getElementById(id).textContent : "");
  const firstNumber = (id) => Number(/[\d,]+/.exec(shown(id))?.[0].replaceAll(",", "") ?? 0);
  const texts = ["totals", "loss", "facts", "notice", "frame", "matches"].map((id) => [id, shown(id)]);
  const rows = [...page.getElementById("hottest").rows].map(({ cells }) => ({
    percent: cells[0].textContent,
    samples: Number(cells[1].textContent.replaceAll(",", "")),
    symbol: cells[2].textContent,
  }));
  const search = page.getElementById("search");
  const { scrollWidth, clientWidth } = page.documentElement;

  if (search.value) search.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
  return {
    ...Object.fromEntries(texts),
    match: shown("frame"),
    samples: firstNumber("totals"),
    lost: firstNumber("loss"),
    rows,
    timeline: readTimeline(page),
    overflow: scrollWidth - clientWidth,
  };
}

async function check() {
  const seen = [];
  for (const address of document.title.split(" ")) {
    const frame = Object.assign(document.createElement("iframe"), { src: address, width: NARROW });
    await new Promise((loaded) => {
      frame.onload = loaded;
      document.body.append(frame);
    });
    seen.push(readFigures(frame.contentDocument));
    frame.remove();
  }
  return seen;
}
