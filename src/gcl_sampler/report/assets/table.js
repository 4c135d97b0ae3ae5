// A sortable, paged table that exports all of its rows as CSV.
//
// A column is {title, value(row), format(value, row)?, text?, wide?, hidden?, help?, optional?, csvTitle?}. `value`
// is what is sorted and exported; `format` gives what is shown. A hidden column is only exported, and an optional
// one is left out if no row has a value.

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet would run such text as a formula.
  const safe = /^\s*[=+\-@]/.test(value) ? `'${value}` : value;
  return `"${safe.replaceAll('"', '""')}"`;
}

function meter(share, widest, fill) {
  const bar = el("span", { style: `width:${(100 * share) / widest}%;background:${fill}` });
  return [percent(share), el("span", { class: "meter" }, bar)];
}

// A bar that grows left or right from the middle. A gain is green and a loss is red.
function swing(text, value, widest) {
  const width = (50 * Math.abs(value)) / (widest || 1);
  const bar = el("span", { class: value < 0 ? "faster" : "slower", style: `width:${width}%;margin-left:${value < 0 ? 50 - width : 50}%` });
  return [text, el("span", { class: "meter swing" }, bar)];
}

const verdictTag = (verdict) => el("span", { class: `tag ${verdict}` }, verdict);

// Columns for a ratio with its interval: as changes on the page, and as plain ratios in the CSV file.
const ratioColumns = (title, ratioOf) => [
  { title, csvTitle: `${title}: ratio`, value: (row) => ratioOf(row)?.[0], format: changeOf },
  { title: "95% interval", csvTitle: `${title}: ratio low`, value: (row) => ratioOf(row)?.[1], format: (_, row) => intervalOf(ratioOf(row)) },
  { title: `${title}: ratio high`, hidden: true, value: (row) => ratioOf(row)?.[2] },
];

function table(view, { pageSize = 10, onSelect, searchText } = {}) {
  let columns = [], rows = [], selected, sorting = null, page = 0, query = "";
  const holder = view.body.appendChild(el("div"));
  if (searchText) {
    const oninput = (event) => redraw(() => ([query, page] = [event.target.value.trim().toLowerCase(), 0]));
    view.controls.append(el("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name", oninput }));
  }
  view.controls.append(button("CSV", exportCsv, { title: "Save this table as CSV" }));

  const visible = () => columns.filter(({ hidden }) => !hidden);

  // Whatever a row shows can be typed, also a name whose middle is left out.
  function matches(row) {
    const text = [searchText(row), ...columns.filter((column) => column.text).map(({ value }) => value(row))].join("\n").toLowerCase();
    return query.split("…").every((part) => text.includes(part));
  }

  function arranged() {
    const kept = rows.filter((row) => !query || matches(row));
    const column = columns.find(({ title }) => title === sorting?.title);
    if (!column) return kept;
    return kept.sort((first, second) => {
      const [a, b] = [column.value(first), column.value(second)];
      if (a == null || b == null) return (a == null) - (b == null);
      return sorting.sign * (typeof a === "string" ? a.localeCompare(b) : a - b);
    });
  }

  function exportCsv() {
    const lines = [columns.map(({ title, csvTitle }) => csvTitle ?? title), ...arranged().map((row) => columns.map(({ value }) => value(row)))];
    download(`${view.id}.csv`, "text/csv", lines.map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join(""));
  }

  function heading({ title, text, help }) {
    const sign = sorting?.title === title ? sorting.sign : 0;
    const sort = () => redraw(() => ([sorting, page] = [{ title, sign: -sign || (text ? 1 : -1) }, 0]));
    const order = sign ? (sign > 0 ? "ascending" : "descending") : null;
    return el("th", { class: text && "text", scope: "col", "aria-sort": order }, button(title, sort, { title: help }));
  }

  function line(row) {
    const cells = visible().map(({ value, format, text, wide }) => {
      const shown = (format ?? (text ? String : amount))(value(row), row);
      return el("td", { class: text && (wide ? "text wide" : "text") }, shown);
    });
    if (!onSelect) return el("tr", {}, cells);
    const onkeydown = (event) => event.key === "Enter" && onSelect(row);
    return el("tr", { tabindex: 0, "aria-current": String(row === selected), onclick: () => onSelect(row), onkeydown }, cells);
  }

  function redraw(apply) {
    apply();
    keepingFocus(draw);
  }

  function draw() {
    const all = arranged();
    page = Math.max(0, Math.min(page, Math.ceil(all.length / pageSize) - 1));
    const first = page * pageSize;
    const shown = all.slice(first, first + pageSize);
    const grid = el("table", {}, el("thead", {}, el("tr", {}, visible().map(heading))), el("tbody", {}, shown.map(line)));
    const scrolled = holder.firstChild?.scrollLeft ?? 0;
    holder.replaceChildren(el("div", { class: "scroll" }, grid));
    holder.firstChild.scrollLeft = scrolled;
    if (!all.length) holder.append(el("p", { class: "empty" }, "Nothing to show."));
    if (all.length > pageSize) holder.append(pager(first, shown.length, all.length, (step) => redraw(() => (page += step))));
  }

  return (newColumns, newRows, newSelected) =>
    redraw(() => {
      const moved = newSelected && newSelected !== selected;
      if (newRows !== rows) page = 0;
      [rows, selected] = [newRows, newSelected];
      columns = newColumns.filter(({ optional, value }) => !optional || rows.some((row) => value(row) != null));
      const place = moved ? arranged().indexOf(selected) : -1;
      if (place >= 0) page = Math.floor(place / pageSize);
    });
}

// At either end a button only looks disabled, since a disabled one would lose the keyboard's focus.
function pager(first, shown, total, turn) {
  const step = (label, direction, isAtEnd) => button(label, () => isAtEnd || turn(direction), { "aria-disabled": String(isAtEnd) });
  return el("div", { class: "toolbar" },
    el("span", { class: "muted" }, `${whole(first + 1)}–${whole(first + shown)} of ${whole(total)}`),
    step("Previous", -1, first === 0), step("Next", 1, first + shown >= total));
}
