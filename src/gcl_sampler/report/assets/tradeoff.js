// Error against speedup: a labelled mark for each method, over a small one for each of its workloads.

const ERROR_FLOOR = 1e-4; // a logarithmic axis has no zero

// For each label, the first side of its mark where it covers no other mark or label.
function labelSides(marks) {
  const taken = marks.map(({ px, py }) => [px - 8, py - 8, px + 8, py + 8]);
  taken.push(...marks.map(({ px, py, top }) => [px - 2, top, px + 2, py]));
  const overlaps = ([a, b, c, d]) => taken.filter(([e, f, g, h]) => a < g && e < c && b < h && f < d).length;
  return marks.map(({ px, py, method, room }) => {
    const width = method.length * CHARACTER_WIDTH;
    const sides = [[1, 0], [-1, 0], [0, -1], [0, 1], [1, 1], [-1, 1], [1, -1], [-1, -1], [0, -2], [0, 2]].map(([x, y]) => {
      const shift = [x * (11 + width / 2), y * 17];
      const box = [px + shift[0] - width / 2, py + shift[1] - 7, px + shift[0] + width / 2, py + shift[1] + 7];
      return { shift, box, cost: overlaps(box) + (box[0] < 0 || box[2] > room) };
    });
    const best = largest(sides, ({ cost }) => -cost);
    taken.push(best.box);
    return best.shift;
  });
}

function errorAgainstSpeedup() {
  const points = data.tradeoff.points.filter(({ speedup, error }) => speedup > 0 && error != null);
  const several = new Set(points.map(({ workload }) => workload)).size > 1;
  const mean = (values) => sum(values) / values.length;
  const methods = [...new Set(points.map(({ method }) => method))].map((method, place) => {
    const own = points.filter((point) => point.method === method);
    const speedup = Math.exp(mean(own.map((point) => Math.log(point.speedup))));
    return { method, own, speedup, error: mean(own.map(({ error }) => error)), worst: several ? null : own[0].worst, fill: colour(place) };
  });
  const fillOf = (name) => methods.find(({ method }) => method === name).fill;
  const view = panel("tradeoff");
  const chart = figure(view);
  const height = ({ error }) => Math.max(error, ERROR_FLOOR);
  const describe = (point) => tip(point.method, point.workload, `${finePercent(point.error)} error at ${times(point.speedup)}`);

  watch([], () => {
    if (!points.length) return chart.show("No method gave an estimate.");
    const speedups = points.map(({ speedup }) => speedup);
    const errors = [...points.map(height), ...methods.map(({ worst }) => worst).filter((worst) => worst > ERROR_FLOOR)];
    const [left, right, low, high] = [Math.min(...speedups) / 1.8, Math.max(...speedups) * 1.8, Math.min(...errors) / 1.8, Math.max(...errors) * 1.8];
    const room = view.body.clientWidth - 90;
    const depth = (error) => (320 * Math.log(high / error)) / Math.log(high / low);
    const shifts = labelSides(methods.map((mark) => ({
      ...mark, room, px: (room * Math.log(mark.speedup / left)) / Math.log(right / left), py: depth(height(mark)), top: depth(Math.max(height(mark), mark.worst)),
    })));
    const marks = (own, marker) => ({ mode: "markers", x: own.map(({ speedup }) => speedup), y: own.map(height), hovertext: own.map(describe), marker });
    chart.draw([
      ...(several ? methods.map(({ own, fill }) => marks(own, { color: fill, size: 6, opacity: 0.45 })) : []),
      ...methods.map((mark) => ({
        ...marks([mark], { color: mark.fill, size: 13, line: { width: 1.5, color: themed("surface") } }),
        error_y: { visible: mark.worst > height(mark), symmetric: false, array: [mark.worst - height(mark)], arrayminus: [0], color: mark.fill, thickness: 1.2, width: 3 },
      })),
    ], {
      height: 380,
      annotations: methods.map((mark, place) => ({
        text: plain(mark.method), x: Math.log10(mark.speedup), y: Math.log10(height(mark)),
        xshift: shifts[place][0], yshift: -shifts[place][1], showarrow: false, font: { color: themed("text") },
      })),
      xaxis: { title: "Speedup, without primers", ...logAxis(left, right, (tick) => `${brief(tick)}×`) },
      yaxis: { title: "Error", ...logAxis(low, high, (tick) => (tick < 0.99 * ERROR_FLOOR ? "" : `${tick < 1.01 * ERROR_FLOOR ? "≤ " : ""}${brief(100 * tick)}%`)) },
    });
  });

  // The exported file has only the titles to give its units.
  const percentColumn = (title, key) => ({
    title: `${title} (%)`,
    value: (point) => (point[key] == null ? null : Number((100 * point[key]).toPrecision(6))),
    format: (_, point) => finePercent(point[key]),
  });
  table(panel("methods"), { pageSize: 11 })([
    { title: "Method", text: true, value: ({ method }) => method, format: (method) => [swatch(fillOf(method)), method] },
    ...(several ? [{ title: "Workload", text: true, wide: true, value: ({ workload }) => workload }] : []),
    { title: "Speedup (×)", help: "Without primers", value: ({ speedup }) => speedup, format: times },
    percentColumn("Error", "error"),
    ...(points.some(({ worst }) => worst != null) ? [percentColumn("Worst seed", "worst")] : []),
    ...(points.some(({ scored }) => scored) ? [{ title: "Launches scored", text: true, value: ({ scored }) => scored ?? "all" }] : []),
  ], points);
}

if (data.tradeoff) errorAgainstSpeedup();
