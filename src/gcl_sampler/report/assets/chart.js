// plotly.js figures in the page's theme. All are SVG, so that they export as vectors.

// plotly reads a little HTML in its labels, so users' text is escaped on the way in.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const tip = (...lines) => lines.filter(Boolean).map(plain).join("<br>");
const TOUCH = matchMedia("(pointer: coarse)").matches;
const CHARACTER_WIDTH = 6.4;

function axis({ title, ...options } = {}) {
  const line = themed("line");
  return {
    gridcolor: line, linecolor: line, zeroline: false, automargin: true, fixedrange: true, ticklabelstandoff: 4,
    title: title ? { text: plain(title), standoff: 8, font: { size: 12 } } : undefined,
    ...options,
  };
}

// Ticks at 1, 2 and 5, or at powers of ten alone: plotly's own label a logarithmic axis with bare digits.
function logAxis(low, high, label) {
  const decades = range(Math.floor(Math.log10(low)), Math.ceil(Math.log10(high)) + 1);
  const steps = high / low > 3000 ? [1] : high / low > 100 ? [1, 3] : high / low > 6 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const tickvals = decades.flatMap((decade) => steps.map((step) => step * 10 ** decade));
  return { type: "log", range: [Math.log10(low), Math.log10(high)], tickvals, ticktext: tickvals.map(label) };
}

const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// An exported figure stands alone, so a heading names the page, the panel and, in `caption`, what was selected.
function saveFigure(view, picture, caption) {
  const [width, height] = ["width", "height"].map((side) => Number(picture.getAttribute(side)));
  const lines = [`${data.title} · ${view.title.textContent}`, caption].filter(Boolean);
  const room = 8 + 16 * lines.length;
  const line = (text, place) => svg("text", {
    x: 6, y: 16 * (place + 1) - room, fill: themed("text"), "font-size": 12, "font-family": "Helvetica, Arial, sans-serif",
  }, clip(text, Math.floor(width / 7)));
  build(picture, { height: height + room, viewBox: `0 ${-room} ${width} ${height + room}` },
    [svg("rect", { y: -room, width, height: room + 1, fill: themed("surface") }), lines.map(line)]);
  const name = [view.id, ...(caption.match(/\w+/g) ?? [])].join("-").slice(0, 80);
  download(`${name}.svg`, "image/svg+xml", new XMLSerializer().serializeToString(picture));
}

// A figure with a legend for `key`, a list of {name, fill}: the colours that the page explains outside the figure.
function withLegend({ data: traces, layout }, key) {
  if (!key.length) return { data: traces, layout };
  const entries = key.map(({ name, fill }) =>
    ({ name: plain(clip(name, 40)), x: [null], y: [null], mode: "markers", marker: { color: fill, symbol: "square", size: 11 } }));
  const entryWidth = 40 + CHARACTER_WIDTH * largest(entries.map(({ name }) => name.length));
  const rows = Math.ceil(key.length / Math.max(1, Math.floor(layout.width / entryWidth)));
  return {
    data: [...traces.map((trace) => ({ ...trace, showlegend: false })), ...entries],
    layout: { ...layout, height: layout.height + 20 * rows, showlegend: true },
  };
}

function figure(view, { onClick, onZoom } = {}) {
  const node = view.body.appendChild(el("div", { class: "figure" }));
  const message = view.body.appendChild(el("p", { class: "empty", hidden: true }));
  const save = button("SVG", exportSvg, { title: "Save this figure as SVG" });
  view.controls.append(save);
  let listening = false, about;

  async function exportSvg() {
    const keyed = withLegend(node, about.key);
    const url = await Plotly.toImage(keyed, { format: "svg", width: keyed.layout.width, height: keyed.layout.height });
    const picture = new DOMParser().parseFromString(decodeURIComponent(url.slice(url.indexOf(",") + 1)), "image/svg+xml");
    saveFigure(view, picture.documentElement, about.caption);
  }

  function show(text) {
    message.textContent = text;
    message.hidden = !text;
    node.hidden = save.disabled = Boolean(text);
  }

  // Beside plotly's own keys, the layout may have a `caption` and a `key` for the export.
  function draw(traces, { xaxis, yaxis, caption = "", key = [], ...layout }) {
    about = { caption, key };
    show("");
    const [surface, family] = [themed("surface"), getComputedStyle(node).fontFamily.replaceAll('"', "'")];
    Plotly.react(node, traces.map((trace) => ({ hoverinfo: "text", ...trace })), {
      width: node.clientWidth, height: 320, margin: { l: 4, r: 12, t: 8, b: 4 },
      paper_bgcolor: surface, plot_bgcolor: surface, font: { family, size: 11.5, color: themed("muted") },
      hovermode: "closest", dragmode: onZoom && !TOUCH ? "zoom" : false, showlegend: false,
      hoverlabel: { bgcolor: surface, bordercolor: GREY, align: "left", font: { family, size: 12, color: themed("text") } },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal", itemclick: false, itemdoubleclick: false },
      xaxis: axis(xaxis), yaxis: axis(yaxis), ...layout,
    }, { displayModeBar: false, showTips: false, doubleClick: "autosize" });
    if (listening) return;
    listening = true;
    node.on("plotly_click", ({ points }) => points[0].customdata != null && onClick?.(points[0].customdata));
    node.on("plotly_relayout", (change) =>
      onZoom?.("xaxis.range[0]" in change ? [change["xaxis.range[0]"], change["xaxis.range[1]"]] : null));
  }

  return { draw, show, characters: (share = 1) => Math.floor((view.body.clientWidth * share - 24) / CHARACTER_WIDTH) };
}

// Layout for horizontal bars at y = 0, 1, 2…, each under its label: long names then fit a phone too.
function labelledRows(labels, rowHeight = 38) {
  const annotations = labels.map(({ text, strong }, y) => ({
    text: strong ? `<b>${plain(text)}</b>` : plain(text),
    xref: "paper", x: 0, xanchor: "left", y: y - 0.5, yanchor: "top", borderpad: 0, showarrow: false,
    font: { color: themed("text") },
  }));
  return { annotations, yaxis: { visible: false, range: [labels.length - 0.5, -0.5] }, height: labels.length * rowHeight + 56 };
}

// Round ratios around 1× for an axis that covers `span` doublings.
function ratioTicks(span) {
  const step = [0.01, 0.02, 0.05, 0.1, 0.2, 0.4].find((size) => 5 * size > span);
  const factor = [2, 4, 10].find((ratio) => 5 * Math.log2(ratio) > span) ?? 10 ** Math.ceil(span / 16);
  return range(-4, 6).map((place) => (step ? 1 + place * step : factor ** place)).filter((tick) => tick > 0);
}

// Bars that grow left or right from 1×. A row is {text, strong?, key?, ratios, intervals?}; a series is {name, fill}.
function ratioBars(chart, rows, series, title, caption) {
  const [labelHeight, barHeight] = [26, 14];
  const rowHeight = labelHeight + barHeight * series.length;
  const drawn = (row) => [...row.ratios, ...(row.intervals ?? []).flat().filter((bound) => bound > 0.1 && bound < 10)];
  const logs = rows.flatMap((row) => drawn(row).filter((ratio) => ratio > 0 && ratio < Infinity).map(Math.log2));
  const reach = Math.max(0.05, ...logs.map(Math.abs));
  const length = (ratio) => (ratio == null ? 0 : ratio > 0 ? Math.max(-reach, Math.min(Math.log2(ratio), reach)) : -reach);
  const said = (row, place) => row.words?.[place] ?? (row.ratios[place] == null ? "missing" : times(row.ratios[place]));
  const lengths = rows.flatMap((row) => drawn(row).map(length));
  const [left, right] = [Math.min(0, ...lengths), Math.max(0, ...lengths)];
  const span = Math.max(reach, right - left);
  const whisker = (place, end) => rows.map((row) =>
    (row.intervals?.[place]?.[end] == null ? NaN : Math.abs(length(row.intervals[place][end]) - length(row.ratios[place]))));
  const traces = series.map(({ name, fill }, place) => ({
    error_x: { visible: rows.some((row) => row.intervals), arrayminus: whisker(place, 0), array: whisker(place, 1), symmetric: false, color: themed("text"), thickness: 1, width: 3 },
    type: "bar", orientation: "h", name: plain(clip(name, 40)), marker: { color: fill }, width: (barHeight - 3) / rowHeight,
    y: rows.map((_, y) => y - 0.5 + (labelHeight - 5 + barHeight * (place + 0.5)) / rowHeight),
    x: rows.map((row) => length(row.ratios[place])),
    text: rows.map((row) => said(row, place)),
    hoverinfo: "skip", textposition: "outside", constraintext: "none", cliponaxis: false, textfont: { size: 10.5 },
  }));
  const tickvals = ratioTicks(span).map(Math.log2);
  const room = (span * 11) / chart.characters(); // for the figure beyond a bar's end
  const layout = labelledRows(rows.map((row) => ({ ...row, text: clip(row.text, chart.characters()) })), rowHeight);
  for (const label of layout.annotations) Object.assign(label, { bgcolor: themed("surface"), yshift: -2 });
  const limits = [left - (left ? room : room / 4), left + span + room];
  // A bar near 1× is too small to aim at, so an unseen one makes its whole row a target.
  const targets = {
    type: "bar", orientation: "h", showlegend: false, width: 1, marker: { color: "rgba(0,0,0,0)" },
    y: rows.map((_, y) => y), base: limits[0], x: rows.map(() => limits[1] - limits[0]), customdata: rows.map((row) => row.key),
    hovertext: rows.map((row) => tip(clip(row.text, chart.characters()),
      ...series.map(({ name }, place) => `${clip(name, 30)}: ${said(row, place)} ${row.details?.[place] ?? ""}`))),
  };
  chart.draw([...traces, targets], {
    ...layout, height: layout.height + 30, barmode: "overlay", showlegend: true, caption,
    shapes: range(0, rows.length).map((y) => ({ type: "line", layer: "below", xref: "paper", x0: 0, x1: 1, y0: y - 0.5, y1: y - 0.5, line: { color: themed("line"), width: 1 } })),
    xaxis: { title, range: limits, tickvals, ticktext: tickvals.map((tick) => `${threeDigits(2 ** tick)}×`), zeroline: true, zerolinecolor: GREY },
  });
}
