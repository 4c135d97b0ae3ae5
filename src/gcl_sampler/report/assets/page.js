// What every page needs: its data, shared state, elements, number formats and downloads.

const data = JSON.parse(document.getElementById("data").textContent);

// Views never call each other. They update the state, and redraw when a key that they watch changes.
const state = {};
const watchers = [];

function watch(keys, draw) {
  watchers.push({ keys, draw });
}

function update(changes) {
  const changed = Object.keys(changes).filter((key) => state[key] !== changes[key]);
  Object.assign(state, changes);
  keepingFocus(() => {
    for (const { keys, draw } of watchers) {
      if (changed.includes("look") || keys.some((key) => changed.includes(key))) draw();
    }
  });
}

// A redraw may replace or hide the control that has the keyboard's focus. Its successor, or its neighbour, takes over.
function keepingFocus(redraw) {
  const held = document.activeElement;
  const home = held?.closest(".panel, nav");
  const controls = () => [...home.querySelectorAll("a, button:enabled, select, summary, [tabindex]")].filter((node) => node.offsetParent);
  const identity = (node) => `${node.tagName} ${node.dataset.identity ?? node.textContent}`;
  const place = home && controls().indexOf(held);
  redraw();
  if (!home || (held.offsetParent && document.activeElement === held)) return;
  const now = controls();
  const alike = [now[place], ...now].find((node) => node && identity(node) === identity(held));
  (alike ?? now[place] ?? now.at(-1))?.focus({ preventScroll: true });
}

// Children are appended as nodes or as text, never parsed.
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

const el = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const button = (label, onclick, attributes) => el("button", { type: "button", onclick, ...attributes }, label);
const swatch = (colour) => el("span", { class: "swatch", style: `background:${colour}` });
const factList = (facts) => el("dl", { class: "facts" }, facts.flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function panel(id) {
  const root = document.getElementById(id);
  const [title, controls, note, body] = ["h3", ".controls", ".note", ".body"].map((part) => root.querySelector(part));
  return { id, root, title, controls, note, body };
}

// A menu that sets state[key] to the place of the chosen label, and follows it.
function menu(key, name, labels) {
  state[key] ??= 0;
  const onchange = () => update({ [key]: node.selectedIndex });
  const options = labels.map((label) => el("option", {}, label));
  const node = el("select", { "aria-label": name, hidden: labels.length < 2, onchange }, options);
  watch([key], () => (node.selectedIndex = state[key]));
  return node;
}

const MISSING = "–";
const formatter = (options) => {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? MISSING : format.format(value).replace("-", "−"));
};
const whole = formatter({ maximumFractionDigits: 0 });
const brief = formatter({ maximumSignificantDigits: 4 });
const amount = (value) => (Math.abs(value) >= 1000 ? whole(value) : brief(value));
const decimals = (digits) => ({ minimumFractionDigits: digits, maximumFractionDigits: digits });
const percent = formatter({ style: "percent", ...decimals(1) });
const finePercent = formatter({ style: "percent", ...decimals(2) });
const signedPercent = formatter({ style: "percent", signDisplay: "exceptZero", ...decimals(2) });
const signedPoints = (value) => signedPercent(value).replace("%", " pt");
const threeDigits = formatter({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const fourDecimals = formatter(decimals(4));
// Close to 1×, three digits would hide the change.
const times = (value) => (value == null ? MISSING : `${(value !== 1 && Math.abs(value - 1) < 0.0095 ? fourDecimals : threeDigits)(value)}×`);
const metricValue = (value, row) => (row.isShare ? finePercent(value) : row.isCount ? whole(value) : amount(value));
const signed = (value, format = amount) => (value > 0 ? `+${format(value)}` : format(value));
const signedBrief = formatter({ style: "percent", signDisplay: "exceptZero", maximumSignificantDigits: 1 });
// A tiny change keeps a digit, so that a real one never reads as zero.
const change = (share) => (share && Math.abs(share) < 5e-5 ? signedBrief : signedPercent)(share);
// A ratio is [ratio, low, high], where the bounds are null if there is no interval.
const changeOf = (ratio) => (ratio == null ? MISSING : change(ratio - 1));
const intervalOf = (ratio) => (ratio?.[1] == null ? MISSING : `${changeOf(ratio[1])} to ${changeOf(ratio[2])}`);
function duration(nanoseconds) {
  const [unit, size] = [["s", 1e9], ["ms", 1e6], ["µs", 1e3]].find(([, least]) => Math.abs(nanoseconds) >= least) ?? ["ns", 1];
  return `${brief(nanoseconds / size)} ${unit}`;
}
const count = (number, noun, plural = `${noun}s`) => `${whole(number)} ${number === 1 ? noun : plural}`;
const andMore = (shown, total) => (total > shown ? ` and ${whole(total - shown)} more` : "");
// A long name loses its middle: the names of one program often share their start.
const clip = (text, length) =>
  (text.length > length ? `${text.slice(0, Math.ceil(length * 0.6))}…${text.slice(text.length + 1 - Math.floor(length * 0.4))}` : text);
const clipped = (text, length) => el("span", { title: text }, clip(text, length));

const sum = (values) => values.reduce((total, value) => total + value, 0);
const range = (start, stop) => Array.from({ length: Math.max(0, stop - start) }, (_, step) => start + step);
const largest = (items, size = (item) => item) =>
  items.reduce((best, item) => (size(item) > size(best) ? item : best), items[0]);

// Distinct in both themes; further colours go round the wheel by the golden angle.
const PALETTE = [
  "#3b7ddd", "#ee8a2b", "#2aa876", "#dd4f5b", "#9168d8", "#1fb0c9", "#d3ae1c", "#e072b8", "#86ad35", "#a8754f",
  "#94b8f0", "#f3b98a", "#7fd3b0", "#b03a78", "#c3a9ee", "#2b7f8c", "#8a7a1e", "#5a55c4", "#4d7f3a", "#b5481f",
];
const colour = (place) => PALETTE[place] ?? `hsl(${Math.round(place * 137.5) % 360},${38 + (place % 3) * 9}%,${52 + (place % 2) * 12}%)`;
const GREY = "#8b94a3";

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// MLflow shows a page in a sandboxed frame, where following a link to "#part" would leave the page.
function followLinkInPlace(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  event.preventDefault();
  const target = document.getElementById(link.getAttribute("href").slice(1));
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

function startPage() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const redraw = () => update({ look: `${document.documentElement.dataset.theme} ${document.body.clientWidth}` });
  const setTheme = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    redraw();
  };
  system.addEventListener("change", () => setTheme(system.matches));
  document.getElementById("theme").onclick = () => setTheme(document.documentElement.dataset.theme !== "dark");
  // Printers leave out backgrounds, so the dark theme's light text would vanish.
  let wasDark;
  addEventListener("beforeprint", () => {
    wasDark ??= document.documentElement.dataset.theme === "dark";
    setTheme(false);
  });
  addEventListener("afterprint", () => {
    setTheme(wasDark);
    wasDark = undefined;
  });
  document.addEventListener("click", followLinkInPlace);
  let timer;
  new ResizeObserver(() => {
    clearTimeout(timer);
    timer = setTimeout(redraw, 100);
  }).observe(document.body);
  setTheme(system.matches);
  document.body.dataset.ready = "true";
}

// Runs once the scripts after this one have registered their views.
queueMicrotask(startPage);
