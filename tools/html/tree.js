/* enum page_frame_kind */
const KIND = { user: 0, kernel: 1, task: 2, inlined: 3, state: 4 };

/*
 * One event's call tree, as arrays indexed by node. Node 0 is the root and a parent comes before
 * its children, so nothing here recurses, however deep the stacks are.
 */
class CallTree {
  constructor(event, names) {
    const withRoot = (value, values) => [value].concat(values);

    this.names = names;
    this.parent = withRoot(0, event.parent);
    this.kind = withRoot(KIND.task, event.kind);
    this.name = withRoot(-1, event.name);
    this.binary = withRoot(-1, event.binary);
    this.selfSamples = withRoot(0, event.samples);
    /* Some events have no period at all. */
    this.selfWeight = event.period.some(Boolean) ? withRoot(0, event.period) : this.selfSamples;
    this.size = this.parent.length;
    this.hottestOfAll = event.hottest ?? [];
    this.samples = this.addUp(this.selfSamples);
    this.weight = this.addUp(this.selfWeight);
    this.layOut();
  }

  /*
   * The tree upside down: the functions that samples fell in, and under each one its callers. Given
   * a function, as the numbers of its name and binary, it has only that, with the samples of its
   * callees too. Under recursion the outermost call counts.
   */
  inverted([name, binary] = []) {
    const event = { parent: [], kind: [], name: [], binary: [], samples: [], period: [] };
    const nodes = new Map();
    const owners = new Uint32Array(this.size);
    const own = new Map();
    for (let node = 1; node < this.size; node++) {
      const above = owners[this.parent[node]];
      const isIt = this.name[node] === name && this.binary[node] === binary;
      if (name === undefined) owners[node] = this.kind[node] === KIND.inlined ? above : node;
      else owners[node] = above || (isIt ? node : 0);
      if (!owners[node] || !this.selfSamples[node]) continue;
      const [samples, weight] = own.get(owners[node]) ?? [0, 0];
      own.set(owners[node], [samples + this.selfSamples[node], weight + this.selfWeight[node]]);
    }
    for (const [owner, [samples, weight]] of own) {
      let at = 0;
      for (let node = owner; node; node = this.parent[node]) {
        const key = `${at} ${this.kind[node]} ${this.name[node]} ${this.binary[node]}`;
        if (!nodes.has(key)) {
          nodes.set(key, event.parent.push(at));
          for (const field of ["kind", "name", "binary"]) event[field].push(this[field][node]);
          event.samples.push(0);
          event.period.push(0);
        }
        at = nodes.get(key);
      }
      event.samples[at - 1] += samples;
      event.period[at - 1] += weight;
    }
    return new CallTree(event, this.names);
  }

  /* Notes each node's share in `other`, where the node with the same path of names is its match. */
  compareWith(other) {
    const keyOf = (tree, node, parent) => `${parent} ${tree.name[node]}`;
    const paths = new Map();
    const weights = [other.weight[0]];
    const pathOfOther = [0];
    const pathOf = [0];

    for (let node = 1; node < other.size; node++) {
      const key = keyOf(other, node, pathOfOther[other.parent[node]]);
      if (!paths.has(key)) paths.set(key, weights.push(0) - 1);
      weights[(pathOfOther[node] = paths.get(key))] += other.weight[node];
    }
    for (let node = 1; node < this.size; node++)
      pathOf[node] = paths.get(keyOf(this, node, pathOf[this.parent[node]]));
    this.otherShare = pathOf.map((path) => (weights[path] ?? 0) / (other.weight[0] || 1));
  }

  labelOf(node) {
    return this.nameOf(node) + (this.kind[node] === KIND.inlined ? " (inlined)" : "");
  }

  nameOf(node) {
    return node ? this.names[this.name[node]] : "all";
  }

  binaryOf(node) {
    return node ? this.names[this.binary[node]] : "";
  }

  childrenOf(node) {
    return this.children[node] ?? [];
  }

  addUp(own) {
    const totals = Float64Array.from(own);
    for (let node = this.size - 1; node > 0; node--) totals[this.parent[node]] += totals[node];
    return totals;
  }

  /* Siblings go by name, so that two recordings of one program look alike. */
  layOut() {
    const byName = (a, b) => (this.nameOf(a) > this.nameOf(b)) - (this.nameOf(a) < this.nameOf(b));

    this.children = new Array(this.size);
    this.depth = new Uint32Array(this.size);
    this.left = new Float64Array(this.size);
    for (let node = 1; node < this.size; node++)
      if (this.weight[node]) (this.children[this.parent[node]] ??= []).push(node);
    for (let node = 0; node < this.size; node++) {
      let left = this.left[node];
      for (const child of this.childrenOf(node).sort(byName)) {
        this.depth[child] = this.depth[node] + 1;
        this.left[child] = left;
        left += this.weight[child];
      }
    }
  }

  /* Visits `top` and what is under it, from the left, but not below a node that gives false. */
  walk(top, visit) {
    for (const pending = [top]; pending.length;) {
      const node = pending.pop();
      if (visit(node) === false) continue;
      const children = this.childrenOf(node);
      for (let i = children.length - 1; i >= 0; i--) pending.push(children[i]);
    }
  }

  /*
   * The nodes whose function or binary passes `test`. `nodes` holds the outermost ones, widest
   * first, so that `weight` counts a stack once even if it matches twice.
   */
  search(test) {
    const passes = this.names.map(test);
    const own = this.name.map(
      (name, node) => +(node > 0 && (passes[name] || passes[this.binary[node]])),
    );
    const nodes = [];

    this.walk(0, (node) => {
      if (own[node]) nodes.push(node);
      return !own[node];
    });
    nodes.sort((a, b) => this.weight[b] - this.weight[a]);
    return { own, within: this.addUp(own), nodes, weight: sum(nodes.map((n) => this.weight[n])) };
  }

  /*
   * The function that a stack is named for, as in the text report: not an inlined one, and for a
   * wait the one from which the program entered the kernel.
   */
  ownerOf(leaf) {
    const above = (node, kind) => {
      while (this.kind[node] === kind) node = this.parent[node];
      return node;
    };
    if (this.kind[leaf] !== KIND.state) return above(leaf, KIND.inlined);
    const entry = above(this.parent[leaf], KIND.kernel);
    return this.kind[entry] === KIND.task ? this.parent[leaf] : above(entry, KIND.inlined);
  }

  /* The functions under `top` with the most weight of their own. */
  hottest(top, count) {
    const functions = new Map();

    if (!top && this.hottestOfAll.length) return this.hottestOfAll;
    this.walk(top, (node) => {
      if (!this.selfWeight[node]) return;
      const owner = this.ownerOf(node);
      const [name, binary] = [this.name[owner], this.binary[owner]];
      const key = name * this.names.length + binary;
      if (!functions.has(key)) functions.set(key, { name, binary, weight: 0, samples: 0 });
      functions.get(key).weight += this.selfWeight[node];
      functions.get(key).samples += this.selfSamples[node];
    });
    return [...functions.values()].sort((a, b) => b.weight - a.weight).slice(0, count);
  }
}
