// The estimate of every metric, and the ratios between configurations.

function metricTable() {
  const shown = (value, row) => (row.isShare ? finePercent(value) : amount(value));
  const optional = (column) => (data.estimates.some((row) => column.value(row) != null) ? [column] : []);
  table(panel("metrics"), { pageSize: 16 })([
    { title: "Metric", text: true, value: (row) => row.label },
    { title: "Estimate", value: (row) => row.estimate, format: shown },
    ...optional({ title: "Low", value: (row) => row.low, format: shown }),
    ...optional({ title: "High", value: (row) => row.high, format: shown }),
    ...optional({ title: "Truth", value: (row) => row.truth, format: shown }),
    ...optional({ title: "Error", value: (row) => row.error, format: signedPercent }),
  ], data.estimates);
}

function configurations() {
  const { labels, workload, clusters: byCluster, metrics } = data.configs;
  const others = labels.slice(1).map((name, place) => ({ name, fill: colour(place) }));
  const ratios = ([baseline, ...values]) => values.map((value) => (baseline && value != null ? value / baseline : null));
  const view = panel("ratios");
  const chart = figure(view, { onClick: (place) => selectCluster(place < 0 ? null : place) });
  view.note.textContent = `Estimated ${data.cost} of the workload and of its largest clusters. Below 1× is faster.`;
  watch(["cluster"], () => {
    const parts = clusters.filter(({ place }) => place < 4 || place === state.cluster);
    ratioBars(chart, [
      { text: "Whole workload", key: -1, strong: state.cluster == null, ratios: ratios(workload) },
      ...parts.map((cluster) => ({ text: clusterLabel(cluster), key: cluster.place, strong: cluster.place === state.cluster, ratios: ratios(byCluster[cluster.place]) })),
    ], others, `Relative to ${labels[0]}`);
  });
  const ratioView = panel("ratio-table");
  ratioView.note.textContent = `Each configuration's estimate over that of ${labels[0]}.`;
  table(ratioView, { pageSize: 5 })([
    { title: "Metric", text: true, value: (row) => row.label },
    ...others.map(({ name }, place) => ({ title: name, value: (row) => ratios(row.values)[place], format: times })),
  ], metrics);
}

if (data.estimates.length) metricTable();
if (data.configs) configurations();
