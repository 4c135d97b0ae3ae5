// The timeline and the map, and the selection of a cluster or a kernel that all views of a plan share.

const { clusters, launches, names } = data;
clusters.forEach((cluster, place) => Object.assign(cluster, { place, colour: cluster.id == null ? GREY : colour(place) }));
state.cluster = state.kernel = null;

const clusterTitle = (cluster) => (cluster.id == null ? "Smaller clusters" : `Cluster ${cluster.id}`);
const kernelOf = (cluster) => names[cluster.names[0][0]].short;
const clusterLabel = (cluster) => `${clusterTitle(cluster)} · ${kernelOf(cluster)}`;

// Selecting a cluster also opens its weightiest sample in the milestone views. A kernel is a place among the names.
const selectCluster = (place, kernel = null) =>
  update(place == null || (place === state.cluster && kernel == null) ? { cluster: null } : { cluster: place, kernel, launch: null });

// What a figure that is coloured by cluster shows, for its export.
const KEY_LENGTH = 10;
const selectionLabel = () => (state.cluster != null ? clusterLabel(clusters[state.cluster]) : names[state.kernel]?.short);
const clusterKey = () => clusters.filter(({ place }) => place < KEY_LENGTH || place === state.cluster)
  .map((cluster) => ({ name: clusterLabel(cluster), fill: cluster.colour }));

function selectionChip() {
  const chip = document.getElementById("selection");
  const clear = () => update({ cluster: null, kernel: null });
  chip.onclick = clear;
  document.addEventListener("keydown", (event) => event.key === "Escape" && clear());
  watch(["cluster", "kernel"], () => {
    const [cluster, kernel] = [clusters[state.cluster], names[state.kernel]];
    chip.hidden = !cluster && !kernel;
    if (cluster) chip.replaceChildren(swatch(cluster.colour), `${clusterTitle(cluster)} ✕`);
    else if (kernel) chip.replaceChildren(`${clip(kernel.short, 20)} ✕`);
  });
}

const MAX_POINTS = 2500;

// One launch for each cell of a grid that is as fine as MAX_POINTS allows, so outliers stay.
function thinned(indices, x, y, limit = MAX_POINTS) {
  for (let columns = 512; indices.length > limit; columns *= 0.75) {
    const cells = new Map();
    for (const index of indices) {
      const cell = Math.floor(x(index) * columns) * 1024 + Math.floor(y(index) * columns * 0.4);
      if (!cells.has(cell)) cells.set(cell, index);
    }
    indices = [...cells.values()];
  }
  return indices;
}

function timeline() {
  const view = panel("timeline");
  const showAll = button("Show all", () => update({ span: null }));
  view.controls.append(showAll, menu("series", "Height of a launch", launches.series.map(({ label }) => label)));
  const chart = figure(view, { onClick: selectCluster, onZoom: (span) => update({ span }) });
  const sampled = new Set(launches.sampled);
  const { total } = launches;
  let latest = 0;
  const numbers = launches.gaps.map((gap) => (latest += gap));
  const all = range(0, numbers.length);

  watch(["cluster", "kernel", "series", "span"], () => {
    const { label, values } = launches.series[state.series];
    const [from, to] = state.span ?? [0.5 - total / 80, total + 0.5 + total / 80];
    const visible = all.filter((index) => numbers[index] >= from && numbers[index] <= to && values[index] > 0);
    const low = (values[largest(visible, (index) => -values[index])] ?? 1) / 1.25;
    const high = (values[largest(visible, (index) => values[index])] ?? 1) * 1.25;
    const thin = (indices, limit) => thinned(
      indices, (index) => (numbers[index] - from) / (to - from), (index) => Math.log(values[index] / low) / Math.log(high / low), limit);
    const describe = (index) => tip(
      `Launch ${whole(numbers[index])}${sampled.has(index) ? ", a sample" : ""}`,
      clip(clusterTitle(clusters[launches.cluster[index]]) + ` · ${names[launches.name[index]].short}`, chart.characters()),
      `${label}: ${whole(values[index])}`);
    const points = (name, indices, marker) => ({
      name, mode: "markers", x: indices.map((index) => numbers[index]), y: indices.map((index) => values[index]),
      hovertext: indices.map(describe), customdata: indices.map((index) => launches.cluster[index]),
      marker: { color: indices.map((index) => clusters[launches.cluster[index]].colour), ...marker },
    });
    const isChosen = (index) =>
      (state.cluster ?? launches.cluster[index]) === launches.cluster[index] && (state.kernel ?? launches.name[index]) === launches.name[index];
    const chosen = visible.filter(isChosen);
    const drawn = thin(chosen);
    const size = visible.length > 1500 ? 4 : visible.length > 200 ? 5.5 : 8;
    chart.draw([
      points("others", thin(visible.filter((index) => !isChosen(index))), { size, opacity: 0.16 }),
      points("launches", drawn, { size }),
      points("samples", thin(chosen.filter((index) => sampled.has(index)), 400), { size: size + 4, symbol: "diamond", line: { width: 1.2, color: themed("text") } }),
    ], {
      caption: selectionLabel(), key: clusterKey(),
      xaxis: { title: "Launch", range: [from, to], fixedrange: false, showgrid: false, showline: true, tickformat: ",d", dtick: to - from < 12 ? 1 : undefined },
      yaxis: { title: label, ...logAxis(low, high, whole) },
    });
    showAll.hidden = !state.span;
    view.note.textContent = `Coloured by cluster; diamonds are the samples.${TOUCH ? "" : " Drag to zoom."}` +
      (launches.held < 1 ? ` The page holds a random ${percent(launches.held)} of the launches.` : "") +
      (drawn.length < chosen.length ? " Launches that would overlap are drawn as one." : "");
  });
}

function embeddingMap() {
  const chart = figure(panel("map"), { onClick: selectCluster });
  const { map } = data;
  watch(["cluster"], () => {
    if (!map) return chart.show("This plan was made without embeddings.");
    const points = (name, indices, opacity) => ({
      name, mode: "markers", x: indices.map((index) => map.x[index]), y: indices.map((index) => map.y[index]),
      customdata: indices.map((index) => map.cluster[index]),
      hovertext: indices.map((index) => tip(clip(clusterLabel(clusters[map.cluster[index]]), chart.characters()), count(map.launches[index], "launch", "launches"))),
      marker: {
        color: indices.map((index) => clusters[map.cluster[index]].colour), opacity,
        size: indices.map((index) => 7 + (map.x.length > 300 ? 6 : 19) * Math.sqrt(map.launches[index] / map.launches[0])),
        line: { width: 1, color: themed("surface") },
      },
    });
    const isChosen = (index) => state.cluster == null || map.cluster[index] === state.cluster;
    const all = range(0, map.x.length);
    const component = (place) => ({ title: `Component ${place + 1} (${percent(map.variance[place])} of variance)`, showticklabels: false, nticks: 6 });
    chart.draw(
      [points("others", all.filter((index) => !isChosen(index)), 0.16), points("launches", all.filter(isChosen), 0.9)],
      { caption: state.cluster == null ? "" : selectionLabel(), key: clusterKey(), xaxis: component(0), yaxis: component(1) });
  });
}

selectionChip();
timeline();
embeddingMap();
