// A design study: the figure, the designs and the workloads. The first metric is the one that verdicts judge.

const [baseline, ...rivals] = data.designs;
const metricLabels = data.metrics.map(({ label }) => label.replace(/ \(s\)$/, ""));
const PIXELS_PER_POINT = { least: 1.25, most: 1.9 };

// Python draws the figures, so that the one shown here is the very one in study.svg.
function studyFigure() {
  const view = panel("study");
  const figures = [...document.querySelectorAll("template.figure")].map(({ content }) => content.firstElementChild);
  const holder = view.body.appendChild(el("div", { class: "scroll paper" }));
  const save = () => download(state.charted ? `study ${metricLabels[state.charted]}.svg` : "study.svg", "image/svg+xml",
    new XMLSerializer().serializeToString(figures[state.charted]));
  view.controls.append(menu("charted", "Metric of the figure", metricLabels.slice(0, figures.length)),
    button("SVG", save, { title: "Save this figure for print, black on white" }));
  watch(["charted"], () => {
    const shown = figures[state.charted].cloneNode(true);
    const points = parseFloat(shown.getAttribute("width"));
    shown.style.width = `clamp(${points * PIXELS_PER_POINT.least}px, 100%, ${points * PIXELS_PER_POINT.most}px)`;
    holder.replaceChildren(shown);
    view.note.textContent = `${metricLabels[state.charted]} over that of ${baseline.name}${state.charted ? "" : "; below 1 is faster"}. ` +
      `Error bars are 95% intervals.${data.workloads.length > 1 ? " The last group is the geometric mean." : ""}` +
      (shown.querySelector(".missing") ? " A cross marks a missing result." : "");
  });
}

function designTable() {
  const show = table(panel("designs"), { pageSize: 20, onSelect: (design) => update({ design: rivals.indexOf(design) }) });
  const ranked = rivals.toSorted((a, b) => (a.time?.[0] ?? Infinity) - (b.time?.[0] ?? Infinity) || 0);
  const columns = [
    { title: "Design", text: true, wide: true, value: (design) => design.name },
    { title: "Verdict", text: true, value: (design) => design.verdict, format: verdictTag },
    ...ratioColumns(metricLabels[0], (design) => design.time),
    ...(data.changes.inTime ? ratioColumns("Cycles", (design) => design.cycles).slice(0, 1) : []),
  ];
  watch(["design"], () => show(columns, ranked, rivals[state.design]));
}

function pairTable() {
  const view = panel("pairs");
  view.controls.append(menu("metric", "Metric of the table", metricLabels));
  const show = table(view, { pageSize: 20, searchText: (pair) => pair.workload });
  watch(["metric"], () => {
    const metric = data.metrics[state.metric];
    const own = (pair) => pair.metrics[state.metric];
    const format = (value) => (state.metric === 0 && data.changes.inTime ? duration(1e9 * value) : metricValue(value, metric));
    const isBaseline = (pair) => pair.design === baseline.name;
    show([
      { title: "Workload", text: true, value: (pair) => pair.workload, format: (name) => clipped(name, 60) },
      { title: "Design", text: true, value: (pair) => pair.design, format: (name) => clipped(name, 40) },
      { title: metricLabels[state.metric], csvTitle: metric.label, value: (pair) => own(pair)?.estimate, format },
      ...ratioColumns("Change", (pair) => (isBaseline(pair) ? null : own(pair)?.ratio)),
      { title: "Verdict", text: true, hidden: state.metric > 0, value: (pair) => (isBaseline(pair) ? "baseline" : pair.verdict), format: verdictTag },
    ], data.pairs);
  });
}

if (rivals.length) {
  state.design = data.opening;
  studyFigure();
  designTable();
}
pairTable();
table(panel("workloads"))([
  { title: "Workload", text: true, wide: true, value: (row) => row.name },
  { title: "Launches", value: (row) => row.launches },
  { title: "Samples", value: (row) => row.samples },
], data.workloads);
