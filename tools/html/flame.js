const FRAME_HEIGHT = 18;
const HOTTEST_ROWS = 12;

/* Plain text ignores case; /text/ is a regular expression, which throws if it is malformed. */
function searchTest(query) {
  const pattern = /^\/(.+)\/(i?)$/.exec(query);
  if (!pattern) return (name) => name.toLowerCase().includes(query.toLowerCase());
  const expression = new RegExp(pattern[1], pattern[2]);
  return (name) => expression.test(name);
}

function nameHash(name) {
  let hash = 0;
  for (let i = 0; i < Math.min(name.length, 64); i++) hash = (hash * 31 + name.charCodeAt(i)) >>> 0;
  return hash;
}

/*
 * Callers are above their callees. The canvas holds only the rows that are scrolled into view, and
 * frames under a pixel wide are not descended into, so a drawing costs the same for any tree.
 */
class FlameGraph {
  /*
   * `onMove` is called when the user has changed the zoom or the search, and `onCallers` is given
   * the name and binary of a function whose callers are wanted.
   */
  constructor({ onMove, onCallers, weighsTime }) {
    this.onMove = onMove;
    this.onCallers = onCallers;
    this.weighsTime = weighsTime;
    this.canvas = byId("flame");
    this.view = byId("flame-view");
    this.listenToPointer();
    this.listenToKeys();
    byId("search").oninput = () => {
      this.search();
      this.onMove({ replace: true });
    };
    byId("reset").onclick = () => this.zoomTo(0);
    byId("callers").onclick = () => this.showCallersOfSelected();
    this.view.onscroll = () => this.draw();
    this.canvas.onfocus = this.canvas.onblur = () => this.draw();
  }

  listenToPointer() {
    const nodeUnder = (event) => this.nodeAt(pointerIn(this.canvas, event));

    this.canvas.onmousemove = (event) => this.describe(nodeUnder(event) ?? this.selected);
    this.canvas.onmouseleave = () => this.describe(this.selected);
    this.canvas.onclick = (event) => this.zoomTo(nodeUnder(event) ?? this.zoomed);
  }

  listenToKeys() {
    onKeys(this.canvas, {
      ArrowUp: () => this.select(this.tree.parent[this.selected]),
      ArrowDown: () => this.select(this.widestChild(this.selected)),
      ArrowLeft: () => this.select(this.sibling(-1)),
      ArrowRight: () => this.select(this.sibling(1)),
      Enter: () => this.zoomTo(this.selected),
      Escape: () => this.zoomTo(0),
      n: () => this.nextMatch(),
      c: () => this.showCallersOfSelected(),
    });
    onKeys(byId("search"), { Enter: () => this.nextMatch() });
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target === byId("search")) return;
      event.preventDefault();
      byId("search").focus();
    });
  }

  /* With `other`, frames are coloured by their change. `sign` is 1 if that is the earlier tree. */
  show(tree, { inverted, callersOf, zoomed, other, sign }) {
    this.upright = tree;
    this.tree = inverted ? tree.inverted(callersOf) : tree;
    this.sign = sign;
    if (other) this.tree.compareWith(inverted ? other.inverted(callersOf) : other);
    this.found = null;
    this.zoom(Number.isInteger(zoomed) && zoomed > 0 && zoomed < this.tree.size ? zoomed : 0);
    this.search();
  }

  zoomTo(node) {
    this.zoom(node);
    this.onMove({ replace: false });
  }

  zoom(node) {
    this.zoomed = node;
    this.countMatches();
    byId("reset").disabled = node === 0;
    this.listHottest();
    this.select(node);
  }

  select(node) {
    const { tree, view } = this;
    const top = tree.depth[node] * FRAME_HEIGHT;
    const inView =
      this.ancestors(node).includes(this.zoomed) || this.ancestors(this.zoomed).includes(node);

    if (!inView) return this.zoomTo(node);
    this.selected = node;
    byId("callers").disabled = tree.kind[node] === KIND.task;
    this.describe(node);
    this.draw();
    view.scrollTop = clamp(view.scrollTop, top + 4 * FRAME_HEIGHT - view.clientHeight, top);
  }

  /* From `node` itself up to the root. */
  ancestors(node) {
    const path = [node];
    while (node) path.push((node = this.tree.parent[node]));
    return path;
  }

  /* Above the zoomed frame, the only child in view is the one that leads to it. */
  widestChild(node) {
    const { tree } = this;
    const path = this.ancestors(this.zoomed);
    const children = tree.childrenOf(node);

    if (path.indexOf(node) > 0) return path[path.indexOf(node) - 1];
    if (!children.length) return node;
    return children.reduce((a, b) => (tree.weight[b] > tree.weight[a] ? b : a));
  }

  sibling(step) {
    const siblings = this.selected ? this.tree.childrenOf(this.tree.parent[this.selected]) : [];
    return siblings[siblings.indexOf(this.selected) + step] ?? this.selected;
  }

  search() {
    const query = byId("search").value.trim();

    this.found = null;
    byId("matches").textContent = "";
    try {
      if (query) this.found = this.tree.search(searchTest(query));
    } catch (error) {
      byId("matches").textContent = error.message;
    }
    this.countMatches();
    this.draw();
  }

  countMatches() {
    const { tree, found, zoomed } = this;
    if (!found) return;
    let inView = 0;
    tree.walk(zoomed, (node) => {
      if (found.own[node]) inView += tree.weight[node];
      return !found.own[node] && found.within[node] > 0;
    });
    byId("matches").textContent = found.nodes.length
      ? `${formatShare(found.weight, tree.weight[0])} in ${counted(found.nodes.length, "place")}` +
        (zoomed ? `; ${formatShare(inView, tree.weight[zoomed])} of the zoomed frame` : "")
      : "No match";
  }

  nextMatch() {
    const nodes = this.found?.nodes ?? [];
    if (nodes.length) this.zoomTo(nodes[(nodes.indexOf(this.selected) + 1) % nodes.length]);
  }

  changeOf(node) {
    const { weight, otherShare } = this.tree;
    return this.sign * (weight[node] / (weight[0] || 1) - otherShare[node]);
  }

  describe(node) {
    const { tree } = this;
    const share = (weight) => formatShare(weight, tree.weight[0]);
    const parts = [
      tree.binaryOf(node),
      `${share(tree.weight[node])} (${counted(tree.samples[node], "sample")})`,
      this.weighsTime && formatDuration(tree.weight[node]),
      tree === this.upright && `self ${share(tree.selfWeight[node])}`,
      tree.otherShare && `change ${formatChange(this.changeOf(node))}`,
    ];

    byId("frame").replaceChildren(
      element("b", tree.labelOf(node)),
      ...parts.filter(Boolean).map((part) => ` · ${part}`),
    );
  }

  listHottest() {
    const tree = this.upright;
    const top = tree === this.tree ? this.zoomed : 0;
    const rows = tree.hottest(top, HOTTEST_ROWS).map(({ name, binary, weight, samples }) => {
      const button = element("button", tree.names[name]);
      button.onclick = () => {
        byId("search").value = tree.names[name];
        byId("search").focus();
        this.search();
        this.onMove({ replace: false });
      };
      const callers = element("button", "callers");
      callers.onclick = () => this.showCallers(name, binary);
      const share = formatShare(weight, tree.weight[0]);
      return tableRow(share, samples, button, tree.names[binary], callers);
    });

    byId("hottest").replaceChildren(...rows);
  }

  showCallersOfSelected() {
    const { tree, selected } = this;
    if (tree.kind[selected] !== KIND.task) this.showCallers(tree.name[selected], tree.binary[selected]);
  }

  showCallers(name, binary) {
    this.onCallers([name, binary]);
    this.canvas.focus();
  }

  /* The boxes to draw. Of the frames that share one pixel, the first stands for all. */
  layOut(width) {
    const { tree, zoomed, found } = this;
    const scale = width / (tree.weight[zoomed] || 1);
    const boxes = this.ancestors(zoomed).map((node) => ({
      node,
      x: 0,
      width,
      match: found?.own[node],
    }));
    const lastSliver = [];

    tree.walk(zoomed, (node) => {
      if (node === zoomed) return true;
      const x = (tree.left[node] - tree.left[zoomed]) * scale;
      const box = { node, x, width: tree.weight[node] * scale, match: found?.own[node] };
      if (box.width >= 1) {
        boxes.push(box);
        return true;
      }
      const depth = tree.depth[node];
      if (lastSliver[depth]?.x !== Math.floor(x))
        boxes.push((lastSliver[depth] = { node, x: Math.floor(x), width: 1 }));
      lastSliver[depth].match ||= found?.within[node];
      return false;
    });
    return boxes;
  }

  nodeAt({ x, y }) {
    const depth = Math.floor((y + this.view.scrollTop) / FRAME_HEIGHT);
    const hit = (box) => this.tree.depth[box.node] === depth && x >= box.x && x < box.x + box.width;

    return this.boxes.find(hit)?.node;
  }

  colourOf({ node, match }, theme) {
    const kind = this.tree.kind[node];

    if (match) return theme.match;
    if (this.tree.otherShare) {
      const change = this.changeOf(node);
      const strength = Math.round(100 * Math.min(1, Math.sqrt(5 * Math.abs(change))));
      return `hsl(${change > 0 ? 4 : 215} ${strength}% ${theme["frame-tone"].split(" ")[1]})`;
    }
    if (kind === KIND.task || kind === KIND.state) return theme.task;
    const hue = Number(theme[kind === KIND.kernel ? "kernel-hue" : "user-hue"]);
    return `hsl(${hue + (nameHash(this.tree.nameOf(node)) % 37)} ${theme["frame-tone"]})`;
  }

  draw() {
    const { tree, view } = this;
    const theme = themeValues("text", "task", "match", "user-hue", "kernel-hue", "frame-tone");
    const rows = 1 + largest(this.layOut(view.clientWidth).map((box) => tree.depth[box.node]));

    /* The new height may bring a scroll bar, and so change the width. */
    byId("flame-extent").style.height = `${rows * FRAME_HEIGHT}px`;
    const height = Math.min(view.clientHeight, rows * FRAME_HEIGHT);
    const context = prepareCanvas(this.canvas, height);
    const scrolled = view.scrollTop;

    this.boxes = this.layOut(view.clientWidth);
    for (const box of this.boxes) {
      const y = tree.depth[box.node] * FRAME_HEIGHT - scrolled;
      if (y > -FRAME_HEIGHT && y < height) this.drawBox(context, box, y, theme);
    }
  }

  drawBox(context, box, y, theme) {
    const width = box.width > 3 ? box.width - 1 : box.width;
    const above = this.tree.depth[box.node] < this.tree.depth[this.zoomed];
    const dimmed = this.found?.nodes.length ? !box.match : above;

    context.globalAlpha = dimmed ? 0.55 : 1;
    context.fillStyle = this.colourOf(box, theme);
    context.fillRect(box.x, y, width, FRAME_HEIGHT - 1);
    context.globalAlpha = 1;
    context.fillStyle = context.strokeStyle = theme.text;
    if (width > 28)
      context.fillText(fitText(context, this.tree.labelOf(box.node), width - 8), box.x + 4, y + 9);
    if (box.node === this.selected && (box.node || document.activeElement === this.canvas))
      context.strokeRect(box.x + 0.5, y + 0.5, width - 1, FRAME_HEIGHT - 2);
  }
}

function fitText(context, text, room) {
  let fitted = text.slice(0, room / 2);

  for (let width; fitted.length > 1 && (width = context.measureText(fitted).width) > room;)
    fitted = `${text.slice(0, Math.max(0, Math.floor((fitted.length * room) / width) - 1))}…`;
  return fitted;
}
