// Each sweep against the baseline, by cluster and by metric. changes.js adds the view by kernel.

const sweeps = (data.configs?.labels ?? []).slice(1).map((name, place) => ({ name, fill: colour(place) }));

// Each cluster's largest part in any one sweep's change, so that a mild sweep's causes show beside a drastic one's.
function partsInChange(byCluster) {
  const moved = byCluster.map(([baseline, ...values]) => values.map((value) => Math.abs(value - baseline)));
  const totals = sweeps.map((_, sweep) => sum(moved.map((own) => own[sweep])));
  return moved.map((own) => Math.max(...own.map((size, sweep) => size / (totals[sweep] || 1))));
}

function sweepsByCluster() {
  const { labels, measure, knowsTime, ratios, workload, clusters: byCluster } = data.configs;
  const view = panel("ratios");
  const chart = figure(view, { onClick: (place) => selectCluster(place < 0 ? null : place) });
  const parts = partsInChange(byCluster);
  const ranked = clusters.toSorted((a, b) => parts[b.place] - parts[a.place]);
  const room = Math.max(5, Math.floor(400 / (26 + 14 * sweeps.length)) - 2);
  const label = (cluster) => clusterLabel(cluster) + (sweeps.length === 1 ? ` · ${percent(parts[cluster.place])} of the change` : "");
  const row = (text, key, [baseline, ...values]) => ({
    text, key, strong: key === state.cluster,
    ratios: values.map((value) => (baseline ? value / baseline : null)),
    details: values.map((value) => `(${change((value - baseline) / workload[0])} of the workload)`),
  });
  view.note.textContent = `Estimated ${measure} of the workload, with its 95% interval, and of the clusters that change it most. ` +
    `Below 1× is ${knowsTime ? "faster" : "fewer cycles"}.`;
  watch(["cluster"], () => {
    const isShown = ({ place }, rank) => rank < room || place === state.cluster;
    const rest = ranked.filter((cluster, rank) => !isShown(cluster, rank));
    const restTotals = labels.map((_, run) => sum(rest.map(({ place }) => byCluster[place][run])));
    ratioBars(chart, [
      { text: "Whole workload", key: -1, strong: state.cluster == null, ratios: ratios.map((one) => one?.[0]), intervals: ratios.map((one) => one?.slice(1)) },
      ...ranked.filter(isShown).map((cluster) => row(label(cluster), cluster.place, byCluster[cluster.place])),
      ...(rest.length ? [row(count(rest.length, "other cluster"), -1, restTotals)] : []),
    ], sweeps, `Relative to ${labels[0]}`);
  });
}

function sweepsByMetric() {
  const { labels, metrics } = data.configs;
  const view = panel("ratio-table");
  view.controls.append(menu("design", "Sweep", sweeps.map(({ name }) => name)));
  const show = table(view, { pageSize: 14 });
  watch(["design"], () => {
    const { name } = sweeps[state.design];
    view.note.textContent = `${name} against ${labels[0]}. Both ran the same samples, so a change is known far better than either estimate.`;
    show([
      { title: "Metric", text: true, value: (row) => row.label },
      { title: clip(labels[0], 20), csvTitle: labels[0], value: (row) => row.values[0], format: metricValue },
      { title: name, hidden: true, value: (row) => row.values[state.design + 1] },
      ...ratioColumns("Change", (row) => row.ratios[state.design]),
    ], metrics);
  });
}

if (data.configs) {
  sweepsByCluster();
  sweepsByMetric();
}
