// The estimate of every metric, and the ratios between configurations.

function metricTable() {
  const miss = (value, row) => (row.isShare ? signedPoints : signedPercent)(value);
  const margin = ({ estimate, high }) => (high == null || !estimate ? null : Math.abs(high / estimate - 1));
  const optional = (column) => (data.estimates.some((row) => column.value(row) != null) ? [column] : []);
  table(panel("metrics"), { pageSize: 16 })([
    { title: "Metric", text: true, value: (row) => row.label },
    { title: "Estimate", value: (row) => row.estimate, format: metricValue },
    ...optional({ title: "Low", value: (row) => row.low, format: metricValue }),
    ...optional({ title: "High", value: (row) => row.high, format: metricValue }),
    ...optional({ title: "Margin", value: margin, format: (share) => (share == null ? MISSING : `±${finePercent(share)}`), help: "The interval's half-width over the estimate." }),
    ...optional({ title: "Truth", value: (row) => row.truth, format: metricValue }),
    ...optional({ title: "Error", value: (row) => row.error, format: miss, help: "Relative; for rates and occupancy, in percentage points." }),
  ], data.estimates);
}

function configurations() {
  const { labels, measure, workload, clusters: byCluster, metrics } = data.configs;
  const others = labels.slice(1).map((name, place) => ({ name, fill: colour(place) }));
  const ratios = ([baseline, ...values]) => values.map((value) => (baseline && value != null ? value / baseline : null));
  const view = panel("ratios");
  const chart = figure(view, { onClick: (place) => selectCluster(place < 0 ? null : place) });
  const shown = Math.max(2, Math.floor(400 / (26 + 14 * others.length)) - 1);
  view.note.textContent = `Estimated ${measure} of the workload and of its largest clusters. Below 1× is faster.`;
  watch(["cluster"], () => {
    const parts = clusters.filter(({ place }) => place < shown || place === state.cluster);
    ratioBars(chart, [
      { text: "Whole workload", key: -1, strong: state.cluster == null, ratios: ratios(workload) },
      ...parts.map((cluster) => ({ text: clusterLabel(cluster), key: cluster.place, strong: cluster.place === state.cluster, ratios: ratios(byCluster[cluster.place]) })),
    ], others, `Relative to ${labels[0]}`);
  });
  const ratioView = panel("ratio-table");
  ratioView.note.textContent = `The estimate for ${labels[0]}, and each other configuration's over it.`;
  table(ratioView, { pageSize: 14 })([
    { title: "Metric", text: true, value: (row) => row.label },
    { title: labels[0], value: (row) => row.values[0], format: metricValue },
    ...others.map(({ name }, place) => ({ title: name, value: (row) => ratios(row.values)[place], format: times })),
  ], metrics);
}

if (data.estimates.length) metricTable();
if (data.configs) configurations();
