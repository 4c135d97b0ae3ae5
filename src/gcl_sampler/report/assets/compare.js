// Variants of a program against the first. A metric's values are [kernel][variant], null where missing.

const { variants, kernels, metrics } = data;
const others = variants.slice(1).map((name, place) => ({ name, fill: colour(place) }));
const ROWS_SHOWN = 12;
const MODES = ["Totals", "Per launch"];
const ORDERS = ["By difference", "By ratio"];
const launchCounts = metrics.find(({ name }) => name === "launches");
kernels.forEach((kernel, place) => (kernel.place = place));
state.kernel = null;

// Without a kernel: over all the kernels that every variant has.
function valuesOf(metric, kernel) {
  const of = ({ values, common }) => (kernel == null ? common : values[kernel]);
  const divide = state.mode === 1 && metric.additive && metric !== launchCounts;
  return of(metric).map((value, variant) => (divide && value != null ? value / of(launchCounts)[variant] : value));
}

// A rise from zero is an infinite ratio, which ranks first.
function ratio(baseline, value) {
  if (baseline == null || value == null) return null;
  if (baseline === 0) return value > 0 ? Infinity : null;
  return value / baseline >= 0 ? value / baseline : null;
}

const distance = (ratios) => Math.max(-1, ...ratios.filter((one) => one != null).map((one) => Math.abs(Math.log(one || 1e-300))));
const reach = (differences) => Math.max(-1, ...differences.filter((one) => one != null).map(Math.abs));
const selectKernel = (place) => update({ kernel: place === state.kernel ? null : place });

// `words` say why a variant has no ratio. A kernel that a variant never launches counts as zero there.
function comparedRow(text, key, metric, kernel) {
  const values = valuesOf(metric, kernel);
  const { presence, spellings } = kernels[kernel] ?? {};
  const [baseline, ...counted] = values.map((value, variant) => (metric.additive && spellings?.[variant].length === 0 ? 0 : value));
  const differences = counted.map((value) => (baseline == null || value == null ? null : Number((value - baseline).toPrecision(12))));
  const ratios = values.slice(1).map((value) => ratio(values[0], value));
  const words = ratios.map((one, place) => {
    if (["new", "gone"].includes(presence?.[place + 1])) return presence[place + 1];
    return one === Infinity ? "from 0" : null;
  });
  const details = values.slice(1).map((value) => `(${amount(value)} against ${amount(values[0])})`);
  return { text, key, values, details, ratios, differences, words };
}

const risesFromZero = (row) => row.ratios.includes(Infinity);
const descending = (size) => (a, b) => (size(b) > size(a)) - (size(b) < size(a));
const byRatio = descending((row) => distance(row.ratios));
const byDifference = descending((row) => (risesFromZero(row) ? Infinity : reach(row.differences)));
const measured = (rows) => rows.filter(({ values }) => values.some((value) => value != null));
// The kernels arrive in the order that `compare` prints, which breaks ties.
const kernelRows = () => measured(kernels.map(({ name, place }) => comparedRow(name, place, metrics[state.metric], place)))
  .sort(others.length ? [byDifference, byRatio][state.order] : descending((row) => row.values[0]));
// Metrics have different units, so only their ratios can be ranked.
const metricRows = (kernel) => measured(metrics.map((metric, place) => comparedRow(metric.label, place, metric, kernel))).sort(byRatio);
const paired = kernels.filter(({ spellings }) => spellings.every((names) => names.length));
const together = { name: paired.length === kernels.length ? "All kernels together" : `The ${count(paired.length, "kernel")} in common`, spellings: [] };
const shownKernel = () => kernels[state.kernel] ?? (paired.length ? together : kernels[0]);
const firstOf = (rows, noun) => (rows.length > ROWS_SHOWN ? `The first ${ROWS_SHOWN} of ${count(rows.length, noun)}.` : "");
const againstBaseline = (chart) => clip(`Relative to ${variants[0]}`, chart.characters());

function byKernel() {
  const view = panel("by-kernel");
  view.controls.append(menu("metric", "Metric", metrics.map(({ label }) => label)), menu("mode", "Totals or per launch", MODES));
  if (others.length) view.controls.append(menu("order", "Order", ORDERS));
  const chart = figure(view, { onClick: selectKernel });
  watch(["metric", "mode", "order", "kernel"], () => {
    const all = kernelRows();
    const rows = all.filter(({ key }, rank) => rank < ROWS_SHOWN || key === state.kernel).map((row) => ({ ...row, strong: row.key === state.kernel }));
    view.note.textContent = `${firstOf(all, "kernel")} Counts are summed over a kernel's launches, rates averaged over its time.`;
    const caption = `${metrics[state.metric].label}, ${MODES[state.mode].toLowerCase()}`;
    if (!rows.length) return chart.show("No kernel has this metric for all of its launches.");
    if (others.length) return ratioBars(chart, rows, others, againstBaseline(chart), caption);
    const values = rows.map((row) => row.values[0]);
    chart.draw([{
      type: "bar", orientation: "h", x: values, y: rows.map((_, y) => y + 0.14), width: 0.4, marker: { color: colour(0) },
      hovertext: values.map(amount), customdata: rows.map(({ key }) => key),
    }], { ...labelledRows(rows.map((row) => ({ ...row, text: clip(row.text, chart.characters()) }))), caption, xaxis: { title: metrics[state.metric].label } });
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
    ratioBars(chart, rows.slice(0, ROWS_SHOWN).map((row) => ({ ...row, strong: row.key === state.metric })), others, againstBaseline(chart), kernel.name);
  });
}

const valueColumns = (title) => [
  { title, text: true, wide: true, value: (row) => row.text },
  ...variants.map((name, variant) => ({ title: name, value: (row) => row.values[variant] })),
  ...others.map(({ name }, place) => ({
    title: others.length > 1 ? `${name} / baseline` : "Ratio",
    value: (row) => row.ratios[place], format: (value, row) => row.words[place] ?? times(value),
  })),
  ...others.map(({ name }, place) => ({
    title: others.length > 1 ? `${name} − baseline` : "Difference", value: (row) => row.differences[place], format: (difference) => signed(difference),
  })),
];

function kernelTable() {
  const view = panel("values");
  const show = table(view, { pageSize: 12, onSelect: ({ key }) => selectKernel(key), searchText: (row) => row.text });
  let rows = [];
  watch(["metric", "mode", "order"], () => (rows = kernelRows()));
  watch(["metric", "mode", "order", "kernel"], () => {
    view.note.textContent = `${metrics[state.metric].label}, ${MODES[state.mode].toLowerCase()}. A dash is a value that was not measured, or a kernel that was not launched.`;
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
