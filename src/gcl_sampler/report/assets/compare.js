// Variants of a program against the first. A metric's values are [kernel][variant], null where missing.

const { variants, kernels, metrics } = data;
const others = variants.slice(1).map((name, place) => ({ name, fill: colour(place) }));
const ROWS_SHOWN = 12;
const MODES = ["Totals", "Per launch"];
const launchCounts = metrics.find(({ name }) => name === "launches");
kernels.forEach((kernel, place) => (kernel.place = place));
state.kernel = null;

// Without a kernel: over all the kernels that every variant has.
function valuesOf(metric, kernel) {
  const of = ({ values, common }) => (kernel == null ? common : values[kernel]);
  const divide = state.mode === 1 && metric.additive && metric !== launchCounts;
  return of(metric).map((value, variant) => (divide && value != null ? value / of(launchCounts)[variant] : value));
}

const ratiosOf = ([baseline, ...values]) => values.map((value) => (baseline && value != null && value / baseline >= 0 ? value / baseline : null));
const distance = (ratios) => Math.max(-1, ...ratios.filter((ratio) => ratio != null).map((ratio) => Math.abs(Math.log(ratio || 1e-300))));
const selectKernel = (place) => update({ kernel: place === state.kernel ? null : place });

function comparedRow(text, key, values) {
  const details = values.slice(1).map((value) => `(${amount(value)} against ${amount(values[0])})`);
  return { text, key, values, details, ratios: ratiosOf(values) };
}

const largestDifferencesFirst = (rows) => rows
  .filter(({ values }) => values.some((value) => value != null))
  .sort((a, b) => distance(b.ratios) - distance(a.ratios));
const kernelRows = () => largestDifferencesFirst(kernels
  .map(({ name, place }) => comparedRow(name, place, valuesOf(metrics[state.metric], place)))
  .sort((a, b) => Math.max(...b.values) - Math.max(...a.values)));
const metricRows = (kernel) => largestDifferencesFirst(metrics.map((metric, place) => comparedRow(metric.label, place, valuesOf(metric, kernel))));
const paired = kernels.filter(({ spellings }) => spellings.every((names) => names.length));
const together = { name: paired.length === kernels.length ? "All kernels together" : `The ${count(paired.length, "kernel")} in common`, spellings: [] };
const shownKernel = () => kernels[state.kernel] ?? (paired.length ? together : kernels[0]);
const firstOf = (rows, noun) => (rows.length > ROWS_SHOWN ? `The first ${ROWS_SHOWN} of ${count(rows.length, noun)}.` : "");
const againstBaseline = (chart) => clip(`Relative to ${variants[0]}`, chart.characters());

function byKernel() {
  const view = panel("by-kernel");
  view.controls.append(menu("metric", "Metric", metrics.map(({ label }) => label)), menu("mode", "Totals or per launch", MODES));
  const chart = figure(view, { onClick: selectKernel });
  watch(["metric", "mode", "kernel"], () => {
    const all = kernelRows();
    const rows = all.filter(({ key }, rank) => rank < ROWS_SHOWN || key === state.kernel).map((row) => ({ ...row, strong: row.key === state.kernel }));
    view.note.textContent = `${firstOf(all, "kernel")} Counts are summed over a kernel's launches, rates averaged over its time.`;
    if (!rows.length) return chart.show("No kernel has this metric for all of its launches.");
    if (others.length) return ratioBars(chart, rows, others, againstBaseline(chart));
    const values = rows.map((row) => row.values[0]);
    chart.draw([{
      type: "bar", orientation: "h", x: values, y: rows.map((_, y) => y + 0.14), width: 0.4, marker: { color: colour(0) },
      hovertext: values.map(amount), customdata: rows.map(({ key }) => key),
    }], { ...labelledRows(rows.map((row) => ({ ...row, text: clip(row.text, chart.characters()) }))), xaxis: { title: metrics[state.metric].label } });
  });
}

function byMetric() {
  const view = panel("by-metric");
  const chart = figure(view, { onClick: (metric) => update({ metric }) });
  watch(["metric", "mode", "kernel"], () => {
    const kernel = shownKernel();
    const rows = metricRows(kernel.place).filter(({ ratios }) => distance(ratios) >= 0);
    view.note.textContent = `${kernel.name}. ${firstOf(rows, "metric")}`;
    if (!rows.length) return chart.show("The baseline and the others have no metric of this kernel in common.");
    ratioBars(chart, rows.slice(0, ROWS_SHOWN).map((row) => ({ ...row, strong: row.key === state.metric })), others, againstBaseline(chart));
  });
}

const valueColumns = (title) => [
  { title, text: true, wide: true, value: (row) => row.text },
  ...variants.map((name, variant) => ({ title: name, value: (row) => row.values[variant] })),
  ...others.map(({ name }, place) => ({ title: others.length > 1 ? `${name} / baseline` : "Ratio", value: (row) => row.ratios[place], format: times })),
];

function kernelTable() {
  const view = panel("values");
  const show = table(view, { pageSize: 12, onSelect: ({ key }) => selectKernel(key), searchText: (row) => row.text });
  let rows = [];
  watch(["metric", "mode"], () => (rows = kernelRows()));
  watch(["metric", "mode", "kernel"], () => {
    view.note.textContent = `${metrics[state.metric].label}, ${MODES[state.mode].toLowerCase()}. A dash is a value that was not measured.`;
    show(valueColumns("Kernel"), rows, rows.find(({ key }) => key === state.kernel));
  });
}

function selectedKernel() {
  const view = panel("kernel");
  const show = table(view, { pageSize: 12, searchText: (row) => row.text });
  const spellings = view.body.appendChild(el("ul", { class: "names" }));
  watch(["metric", "mode", "kernel"], () => {
    const kernel = shownKernel();
    view.title.textContent = kernel.name;
    view.note.textContent = kernel === together ? "Select a kernel to see its own metrics." : "Its metrics, and the names under which it was found.";
    show(valueColumns("Metric"), metricRows(kernel.place));
    spellings.replaceChildren(...kernel.spellings.map((names, variant) =>
      el("li", {}, `${variants[variant]}: `, el("code", {}, names.join("; ") || "absent"))));
  });
}

byKernel();
if (others.length) byMetric();
kernelTable();
selectedKernel();
