// Why it waited: the summary of reasons, and the reasons over time within one sample.

const REASON_COLOURS = {
  work: "#4fb286", operand: "#e5b32f", "shared memory": "#a98be0", L1: "#a3cdf2", L2: "#5ea3e6", DRAM: "#2f66c4",
  barrier: "#d65aa8", "busy unit": "#e8693a", "busy memory unit": "#1fb0c9", "no free slot": "#a8754f", "not recorded": "#b9c0cb",
  scoreboard: "#5ea3e6", pipeline: "#e8693a", idle: "#b9c0cb",
};
const reasonColour = (label, place) => REASON_COLOURS[label] ?? (place == null ? GREY : colour(place));
const emphasis = (label) => (state.reason == null || state.reason === label ? 1 : 0.2);
// The views below the summary follow its results, and keep to the same launch where those have it too.
const currentSource = () => data.stalls[state.source];
function currentSample() {
  const { samples } = currentSource();
  return samples.find(({ launch }) => launch === state.launch) ?? samples.find(({ cluster }) => cluster === state.cluster) ?? samples[0];
}
const sampleLabel = ({ launch, cluster, name }) => `Launch ${launch} · ${clusterTitle(clusters[cluster])} · ${name}`;
const sampleCaption = () => `${sampleLabel(currentSample())} · ${currentSource().label}`;
const watchSample = (keys, draw) => watch(["source", "launch", "cluster", ...keys], () => currentSample() && draw());
const SUMMARY_ROWS = 6;
const WEIGHTINGS = ["Weighted by cycles", "Weighted by stalls"];

function verdict(node, subject, finding) {
  node.replaceChildren(...(finding ? [`${subject}: `, el("b", {}, finding[0]), ` ${finding[1]}`] : []));
}

function reasonSummary() {
  const view = panel("reasons");
  view.controls.append(menu("source", "Results", data.stalls.map(({ label }) => label)), menu("weighting", "Weighting", WEIGHTINGS));
  const finding = view.body.appendChild(el("p", { class: "verdict" }));
  const chips = view.body.appendChild(el("div", { class: "toolbar" }));
  const chart = figure(view, { onClick: (place) => selectCluster(place < 0 ? null : place) });

  watch(["cluster", "reason", "source", "weighting"], () => {
    const source = { ...data.stalls[state.source], ...data.stalls[state.source].weightings[state.weighting] };
    const chosen = source.clusters.find(({ place }) => place === state.cluster);
    const parts = source.clusters.filter((row, rank) => rank < SUMMARY_ROWS || row === chosen);
    const rows = [{ place: -1, ...source.workload }, ...(source.clusters.length > 1 ? parts : [])];
    const title = ({ place, weight }) => (place < 0 ? "Whole workload" : `${percent(weight)} · ${clusterLabel(clusters[place])}`);
    const layout = labelledRows(rows.map((row) => ({ text: clip(title(row), chart.characters(0.95)), strong: row.place === (state.cluster ?? -1) })), 42);
    const traces = source.reasons.map(({ label, help }, place) => ({
      type: "bar", orientation: "h", name: plain(label), width: 0.46, customdata: rows.map((row) => row.place),
      x: rows.map(({ shares }) => shares[place]), y: rows.map((_, y) => y + 0.14),
      marker: { color: reasonColour(label, place), opacity: emphasis(label) },
      text: rows.map(({ shares }) => (shares[place] * chart.characters() > label.length + 8 ? `${plain(label)} ${Math.round(100 * shares[place])}%` : "")),
      textposition: "inside", insidetextanchor: "middle", textangle: 0, textfont: { size: 11, color: label === "DRAM" ? "#fff" : "#10151d" },
      hovertext: rows.map(({ shares }) => tip(`${label}: ${percent(shares[place])}`, help)),
    }));
    chart.draw(traces, {
      ...layout, barmode: "stack", margin: { l: 12, r: 18, t: 4, b: 4 }, xaxis: { title: source.unit, tickformat: ".0%", range: [0, 1], showgrid: false },
      caption: `${source.label}, ${WEIGHTINGS[state.weighting].toLowerCase()}`,
      key: source.reasons.map(({ label }, place) => ({ name: label, fill: reasonColour(label, place) })),
    });
    const { shares } = chosen ?? source.workload;
    chips.replaceChildren(...source.reasons.map(({ label, help }, place) => button(
      [swatch(reasonColour(label, place)), `${label} ${percent(shares[place])}`],
      () => update({ reason: state.reason === label ? null : label }),
      { title: help, "data-identity": label, "aria-pressed": String(state.reason === label) })));
    verdict(finding, chosen ? clusterTitle(clusters[chosen.place]) : "Whole workload", (chosen ?? source.workload).verdict);
    view.note.textContent = `From ${source.label}, weighted up from the samples. Each cluster is labelled with its share of the ${state.weighting ? "stalls" : "cycles"}. Select a reason to pick it out in every view.`;
  });
}

function reasonsOverTime() {
  const view = panel("over-time");
  function choose() {
    const { launch, cluster } = currentSource().samples[choice.selectedIndex];
    update({ launch, cluster, kernel: null });
  }
  const choice = el("select", { "aria-label": "Sample", onchange: choose });
  view.controls.append(choice);
  const finding = view.body.appendChild(el("p", { class: "verdict" }));
  const chart = figure(view);

  watch(["source"], () => {
    const { samples } = currentSource();
    document.getElementById("milestones").hidden = !samples.length;
    document.getElementById("no-milestones").hidden = samples.length > 0;
    choice.replaceChildren(...samples.map((sample) => el("option", {}, sampleLabel(sample))));
  });

  watchSample(["reason", "drill"], () => {
    const sample = currentSample();
    choice.selectedIndex = currentSource().samples.indexOf(sample);
    const edges = range(0, sample.bins + 1).map((bin) => Math.min(bin * sample.binCycles, sample.cycles));
    const traces = sample.timeline.map(([reason, warps]) => {
      const { label } = data.reasons[reason];
      return {
        name: label, stackgroup: "warps", mode: "lines", x: edges, y: [...warps, warps.at(-1)], line: { width: 0, shape: "hv", color: reasonColour(label) },
        fillcolor: reasonColour(label) + (emphasis(label) < 1 ? "33" : ""), hovertemplate: `${label}: %{y:,.1f}<extra></extra>`,
      };
    });
    const span = drillSpan();
    const frame = span && { type: "rect", x0: span[0], x1: span[1], yref: "paper", y0: 0, y1: 1, line: { color: themed("text"), width: 1, dash: "dot" } };
    chart.draw(traces, {
      height: 270, showlegend: true, hovermode: "x unified", shapes: frame ? [frame] : [], caption: sampleCaption(),
      xaxis: { title: "Cycle", range: [0, sample.cycles], showgrid: false, tickformat: ",d" }, yaxis: { title: "Warps", rangemode: "tozero" },
    });
    verdict(finding, `Launch ${sample.launch}, ${clip(sample.name, 40)}`, sample.verdict);
    const elsewhere = state.cluster != null && state.cluster !== sample.cluster;
    view.note.textContent = (elsewhere ? "This page holds no milestones of the selected cluster. " : "") +
      `What all warps of the sample were doing, from ${currentSource().label}.` +
      (sample.isShortened ? " The sample was shortened, so these views hold only the stretches that were simulated in detail." : "") +
      (span ? " The frame marks the drill-down below." : "");
  });
}

if (data.stalls.length) {
  reasonSummary();
  reasonsOverTime();
}
