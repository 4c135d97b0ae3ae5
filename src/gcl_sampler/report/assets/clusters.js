// The table of clusters, and what the selected one is made of. Without a selection: the largest.

const shownCluster = () => clusters[state.cluster ?? 0];

function clusterTable() {
  const searchText = (cluster) => cluster.names.map(([name]) => `${names[name].short}\n${names[name].full}`).join("\n");
  const show = table(panel("cluster-table"), { onSelect: (cluster) => selectCluster(cluster.place), searchText });
  const kernel = (name, { nameCount }) =>
    [name, nameCount > 1 && el("span", { class: "badge", title: "This cluster merges kernels of different names." }, `${nameCount} names`)];
  const widest = largest(clusters.map(({ share }) => share));
  const columns = [
    { title: "Cluster", text: true, value: (c) => c.id, format: (id, c) => [swatch(c.colour), String(id ?? "rest")] },
    { title: "Kernel", text: true, wide: true, value: kernelOf, format: kernel },
    { title: "Full name", hidden: true, value: (c) => names[c.names[0][0]].full },
    { title: "Names", hidden: true, value: (c) => c.nameCount },
    { title: `Share of ${data.cost}`, value: (c) => c.share, format: (share, c) => meter(share, widest, c.colour) },
    { title: "Launches", value: (c) => c.launches },
    { title: "Samples", value: (c) => c.sampleCount },
    { title: "Size spread", value: (c) => c.sizeSpread, format: percent, help: `Of the ${clusters[0].instructions ? "warp instructions" : "profiled sizes"} of its launches.` },
    { title: data.cost === "cycles" ? "Cycle spread" : "Time spread", optional: true, value: (c) => c.costSpread, format: percent, help: data.spreadHelp },
    { title: "Error", optional: true, value: (c) => c.error, format: signedPercent, help: "The estimate from its own samples against its truth." },
  ];
  watch(["cluster"], () => show(columns, clusters, clusters[state.cluster]));
}

function clusterFacts() {
  const view = panel("cluster");
  const between = ([low, high]) => (low === high ? whole(low) : `${whole(low)} to ${whole(high)}`);
  watch(["cluster"], () => {
    const cluster = shownCluster();
    const samples = cluster.samples.map(([launch, weight]) => `${launch}\u00a0(×${amount(weight)})`).join(", ");
    const facts = [
      ["Launches", whole(cluster.launches)],
      ...(cluster.blocks ? [["Blocks", between(cluster.blocks)]] : []),
      ...(cluster.instructions ? [["Warp instructions", between(cluster.instructions)]] : []),
      ...(cluster.estimate == null ? [] : [[`Estimated ${data.cost}`, whole(cluster.estimate)]]),
      ["Samples (×weight)", (samples || "none") + andMore(cluster.samples.length, cluster.sampleCount)],
    ];
    const kernel = ([name, members]) => el("li", {}, el("details", { open: cluster.names.length === 1 },
      el("summary", {}, names[name].short, el("span", { class: "muted" }, ` · ${whole(members)}`)), el("code", {}, names[name].full)));
    view.title.replaceChildren(swatch(cluster.colour), clusterTitle(cluster));
    view.note.textContent = (state.cluster == null ? "The largest cluster. " : "") +
      (cluster.nameCount > 1 ? `It merges ${whole(cluster.nameCount)} kernel names.` : "All its launches have one name.");
    view.body.replaceChildren(
      factList(facts),
      el("ul", { class: "names" }, cluster.names.map(kernel),
        cluster.nameCount > cluster.names.length && el("li", { class: "muted" }, andMore(cluster.names.length, cluster.nameCount))));
  });
}

function instructionMix() {
  const view = panel("mix");
  const chart = figure(view);
  watch(["cluster"], () => {
    const cluster = shownCluster();
    if (!cluster.mix) return chart.show("A profile does not show instructions.");
    const mix = data.kinds.map((kind, place) => ({ kind, share: cluster.mix[place] })).filter(({ share }) => share > 0).sort((a, b) => b.share - a.share);
    view.note.textContent = `${clusterTitle(cluster)}: the warp instructions of all its launches.`;
    if (!mix.length) return chart.show("Its launches executed nothing.");
    const shares = mix.map(({ share }) => share);
    chart.draw([{
      type: "bar", orientation: "h", x: shares, y: mix.map(({ kind }) => kind), marker: { color: cluster.colour },
      text: shares.map(percent), textposition: "outside", constraintext: "none", cliponaxis: false, width: 0.6, hoverinfo: "skip",
    }], {
      height: Math.min(370, 30 + 46 * shares.length), barcornerradius: 3, caption: clusterLabel(cluster),
      xaxis: { tickformat: ".0%", range: [0, shares[0] * 1.22] }, yaxis: { autorange: "reversed", type: "category", showgrid: false },
    });
  });
}

// One instruction a row: what it reads from outside to its left, what it writes to its right.
function placeNodes(nodes, width) {
  const [centre, half] = [width * 0.56, Math.min(70, width * 0.17)];
  const placed = nodes.map((node) => ({ ...node, y: 18 + node.step * 34, x: centre, half: node.kind === "instruction" ? half : 5 }));
  for (const instruction of placed.filter(({ kind }) => kind === "instruction")) {
    const row = placed.filter(({ step }) => step === instruction.step);
    const at = row.indexOf(instruction);
    row.slice(at + 1).forEach((node, place) => (node.x = centre + half + 26 + place * 17));
    let edge = centre - half - 18;
    for (const node of row.slice(0, at).reverse()) {
      if (node.kind === "pseudo") node.half = 32;
      node.x = edge - node.half;
      edge -= 2 * node.half + 14;
    }
  }
  return placed;
}

function edgePath(from, to, relation) {
  if (relation === "control") return `M${from.x},${from.y + 10}V${to.y - 11}`;
  if (from.y === to.y) {
    const [start, end] = [from.x + from.half, to.x - to.half - 1];
    return end - start < 28 ? `M${start},${from.y}H${end}` : `M${from.x},${from.y}Q${(start + end) / 2},${from.y - 26} ${end},${to.y - 4}`;
  }
  // An address travels through the gap above its instruction, not under it.
  const [side, gap] = [from.x + (to.y - from.y > 40 ? 26 : 0), to.y - 17];
  if (to.kind !== "instruction") return `M${from.x},${from.y}C${side},${from.y + 8} ${side},${gap} ${from.x - 10},${gap}H${to.x + 12}Q${to.x + 4},${gap} ${to.x},${to.y - 11}`;
  const bulge = from.x + 6 + (to.y - from.y) / 4;
  return `M${from.x},${from.y}C${bulge},${from.y + 14} ${bulge},${to.y - 22} ${to.x + to.half + 1},${to.y - 8}`;
}

function graphPicture({ nodes, edges }, accent, width) {
  const placed = placeNodes(nodes, width);
  const [text, muted, surface] = ["text", "muted", "surface"].map(themed);
  const bottom = placed.at(-1).y + 38;
  const arrow = (id, fill) => svg("marker", { id, viewBox: "0 0 6 6", refX: 5, refY: 3, markerWidth: 5, markerHeight: 5, orient: "auto" }, svg("path", { d: "M0,0L6,3L0,6z", fill }));
  const label = (x, y, words, options) => svg("text", { x, y, dy: "0.35em", "text-anchor": "middle", fill: text, ...options }, words);
  const dot = (x, y, kind) => (kind === "memory"
    ? svg("rect", { x: x - 5, y: y - 5, width: 10, height: 10, fill: accent })
    : svg("circle", { cx: x, cy: y, r: 5, fill: kind === "register" ? accent : surface, stroke: accent, "stroke-width": 1.5 }));
  const shape = ({ kind, label: words, x, y, half }) => svg("g", {}, svg("title", {}, words), kind === "variable" ? dot(x, y, words) : [
    svg("rect", { x: x - half, y: y - 10, width: 2 * half, height: 20, rx: kind === "pseudo" ? 10 : 4, fill: kind === "pseudo" ? surface : themed("page"), stroke: GREY, "stroke-dasharray": kind === "pseudo" && "3 2" }),
    label(x, y, kind === "pseudo" ? words.replace(" access", "") : clip(words, Math.floor(half / 3.5))),
  ]);
  const line = ({ source, target, relation }) => svg("path", {
    d: edgePath(placed[source], placed[target], relation), fill: "none", "stroke-width": 1.2,
    stroke: relation === "control" ? GREY : accent, "marker-end": `url(#${relation === "control" ? "control" : "flow"}-arrow)`,
  });
  const legend = ["register", "input", "memory"].flatMap((kind, place) => {
    const x = width / 2 - 110 + place * 85;
    return [dot(x, bottom, kind), label(x + 10, bottom, kind, { "text-anchor": "start", fill: muted })];
  });
  const frame = { width, height: bottom + 12, viewBox: `0 0 ${width} ${bottom + 12}`, "font-size": 10.5, "font-family": "Inter, Helvetica, Arial, sans-serif" };
  return svg("svg", frame, svg("defs", {}, arrow("control-arrow", GREY), arrow("flow-arrow", accent)),
    svg("rect", { width: "100%", height: "100%", fill: surface }), edges.map(line), placed.map(shape), legend);
}

function graphPiece() {
  const view = panel("graph");
  const exportSvg = () => saveFigure(view, view.body.firstChild.cloneNode(true), clusterLabel(shownCluster()));
  const save = view.controls.appendChild(button("SVG", exportSvg, { title: "Save this figure as SVG" }));
  watch(["cluster"], () => {
    const cluster = shownCluster();
    const graph = data.graphs[cluster.graph];
    save.disabled = !graph?.nodes.length;
    view.note.textContent = save.disabled ? "" : `${clusterTitle(cluster)}, as the encoder sees it. Grey edges are control flow, coloured ones data flow; dashed nodes are memory references.`;
    view.body.replaceChildren(save.disabled
      ? el("p", { class: "empty" }, data.graphsMissing)
      : graphPicture(graph, cluster.colour, Math.min(520, Math.max(400, view.body.clientWidth))));
  });
}

clusterTable();
clusterFacts();
instructionMix();
graphPiece();
