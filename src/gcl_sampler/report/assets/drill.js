// From a launch to a block, a warp and an instruction.
//
// state.drill is {sample, block?, warp?, step?, reason?}; it lapses when another sample is chosen. A task
// is {index, start, waits}, where waits holds [cycles, reason, instruction, cause] for each milestone.

const STEPS_SHOWN = 14;
const ENDS_IN_ISSUE = new Set(["work", "operand", "busy unit", "busy memory unit"]);
const opening = ({ blocks }) => (blocks.length === 1 ? { block: blocks[0] } : {});
const drill = () => (state.drill?.sample === currentSample() ? state.drill : opening(currentSample()));
const drillTo = (place) => update({ drill: { sample: currentSample(), ...place } });
const reasonName = (reason) => data.reasons[reason].label;
const instructionName = (instruction) => currentSample().instructions[instruction] ?? "";

function stretches(task) {
  let end = task.start;
  return (task.stretches ??= range(0, task.waits.length / 4).map((place) => {
    const [cycles, reason, instruction, cause] = task.waits.slice(4 * place, 4 * place + 4);
    return { start: end, end: (end += cycles), reason, instruction, cause };
  }));
}

// A warp's executed instructions, each with its waits. Most come before it issues; a barrier's come after.
function steps(warp) {
  if (warp.steps) return warp.steps;
  warp.steps = [];
  for (const stretch of stretches(warp)) {
    const [open, name] = [warp.steps.at(-1), reasonName(stretch.reason)];
    const continues = open?.instruction === stretch.instruction && (!open.issued || !ENDS_IN_ISSUE.has(name));
    if (!continues) warp.steps.push({ instruction: stretch.instruction, parts: [] });
    warp.steps.at(-1).parts.push(stretch);
    warp.steps.at(-1).issued ||= name === "work";
  }
  // After its last instruction, a warp waits for what is still in flight.
  const [last, tail] = warp.steps.slice(-2);
  if (tail && !tail.issued && tail.instruction === last.instruction) last.parts.push(...warp.steps.pop().parts);
  return warp.steps;
}

const waitsOf = (step) => step.parts.filter(({ reason }) => reasonName(reason) !== "work");
const waited = (step) => sum(waitsOf(step).map(({ start, end }) => end - start));
const pageOf = (step) => Math.floor(step / STEPS_SHOWN) * STEPS_SHOWN;

function drillSpan() {
  const { block, warp, step } = drill();
  if (!warp) return block && [Math.min(...block.warps.map(({ start }) => start)), block.end];
  const shown = steps(warp).slice(pageOf(step), pageOf(step) + STEPS_SHOWN);
  return [shown[0].parts[0].start, shown.at(-1).parts.at(-1).end];
}

function describeWait({ start, end, reason, instruction, cause }) {
  const culprit = cause === instruction ? "" : instructionName(cause);
  return `${count(end - start, "cycle")}: ${reasonName(reason)}${culprit && `, for ${culprit}`}`;
}

// The commonest reason in each slice of time: more bars than pixels would show nothing more.
function prevailing(all, from, to, slices) {
  const width = Math.max(1, Math.ceil((to - from) / slices));
  const cycles = range(0, Math.ceil((to - from) / width)).map(() => data.reasons.map(() => 0));
  for (const { start, end, reason } of all) {
    for (let slice = Math.floor((start - from) / width); from + slice * width < end; slice++) {
      cycles[slice][reason] += Math.min(end, from + (slice + 1) * width) - Math.max(start, from + slice * width);
    }
  }
  const merged = [];
  cycles.forEach((byReason, slice) => {
    if (!sum(byReason)) return;
    const [reason, start] = [byReason.indexOf(largest(byReason)), from + slice * width];
    if (merged.at(-1)?.reason !== reason) merged.push({ start, reason, rough: true });
    merged.at(-1).end = Math.min(to, start + width);
  });
  return merged;
}

function blockRows(sample) {
  return sample.blocks.map((block) => {
    const queued = stretches(block).filter(({ reason }) => reasonName(reason) !== "subtask");
    const from = Math.min(...block.warps.map(({ start }) => start));
    const running = prevailing(block.warps.flatMap(stretches), from, block.end, Math.min(200, 2500 / sample.blocks.length));
    return { label: `Block ${block.index} · SM ${block.sm}`, parts: [...queued, ...running], open: { block } };
  });
}

function warpRows(block) {
  const slices = Math.min(400, 2500 / block.warps.length);
  return block.warps.map((warp) => {
    const all = stretches(warp);
    const parts = all.length > slices ? prevailing(all, warp.start, all.at(-1).end, slices) : all;
    const step = steps(warp).indexOf(largest(steps(warp), (found) => (found.instruction < 0 ? -1 : waited(found))));
    return { label: `Warp ${warp.index}`, parts, open: { block, warp, step } };
  });
}

function stepRows({ block, warp, step }) {
  return steps(warp).slice(pageOf(step), pageOf(step) + STEPS_SHOWN).map((found, offset) => ({
    label: instructionName(found.instruction) || "(rest of the warp)", parts: found.parts,
    open: { block, warp, step: pageOf(step) + offset }, strong: pageOf(step) + offset === step,
  }));
}

function drillDown() {
  const view = panel("drill");
  const crumbs = view.body.appendChild(el("div", { class: "toolbar" }));
  const finding = view.body.appendChild(el("p", { class: "verdict" }));
  let rows = [];
  const chart = figure(view, { onClick: (row) => drillTo(rows[row].open) });
  const pages = view.body.appendChild(el("div"));

  function drawRows(span, path) {
    const parts = rows.flatMap((row, y) => row.parts.map((part) => ({ ...part, y })));
    const traces = [...new Set(parts.map(({ reason }) => reason))].sort((a, b) => a - b).map((reason) => {
      const own = parts.filter((part) => part.reason === reason);
      return {
        type: "bar", orientation: "h", name: reasonName(reason), width: 0.72,
        base: own.map(({ start }) => start), x: own.map(({ start, end }) => end - start), y: own.map(({ y }) => y), customdata: own.map(({ y }) => y),
        marker: { color: reasonColour(reasonName(reason)), opacity: emphasis(reasonName(reason)), line: { width: 0 } },
        hovertext: own.map((part) => tip(rows[part.y].label, part.rough ? `Mostly ${reasonName(reason)}` : describeWait(part))),
      };
    });
    const text = ({ label, strong }) => (strong ? "<b>" : "") + plain(clip(label, Math.min(26, chart.characters(0.45)))) + (strong ? "</b>" : "");
    const rowHeight = rows.length > 16 ? 14 : 24;
    chart.draw(traces, {
      height: 100 + rowHeight * rows.length, barmode: "overlay", showlegend: chart.characters() > 90,
      caption: [...path, sampleCaption()].join(" · "), key: traces.map(({ name, marker }) => ({ name, fill: marker.color })),
      xaxis: { title: "Cycle", range: span, tickformat: ",d" },
      yaxis: { range: [rows.length - 0.5, -0.5], tickvals: rows.map((_, y) => y), ticktext: rows.map(text), showgrid: false },
    });
  }

  watchSample(["drill", "reason"], () => {
    const [sample, { block, warp, step, reason }] = [currentSample(), drill()];
    rows = warp ? stepRows(drill()) : block ? warpRows(block) : blockRows(sample);
    const path = [warp && `Warp ${warp.index}`, block && `Block ${block.index}`].filter(Boolean);
    if (rows.length) drawRows(drillSpan() ?? [0, sample.cycles], path);
    else chart.show("No warp was recorded here.");
    const level = warp ? "instruction" : block ? "warp" : "block";
    const onchange = (event) => drillTo(rows[event.target.selectedIndex - 1].open);
    const options = [el("option", { disabled: true, selected: true }, `Open ${warp ? "an" : "a"} ${level}…`), ...rows.map(({ label }) => el("option", {}, label))];
    crumbs.replaceChildren(...[
      button(`Launch ${sample.launch}`, () => drillTo({})),
      block && button(`Block ${block.index}`, () => drillTo({ block })),
      warp && button(`Warp ${warp.index}`, () => drillTo({ block, warp, step: 0 })),
    ].filter(Boolean).flatMap((crumb) => [crumb, "›"]), el("select", { "aria-label": `Open ${level}`, "data-identity": "open", onchange }, options));
    view.note.textContent = {
      block: `${whole(rows.length)} of ${count(sample.blockCount, "block")}, coloured by what most of their warps were doing. Select one.`,
      warp: "The block's warps. Select one to see its longest wait.",
      instruction: "The warp's instructions in order, each with its waits.",
    }[level];
    const found = warp && steps(warp)[step];
    const waits = found && (waitsOf(found).toSorted((a, b) => (b.reason === reason) - (a.reason === reason)).map(describeWait).join("; ") || "It issued at once");
    verdict(finding, `Instruction ${whole(step + 1)}`, found && [instructionName(found.instruction), `· ${waits}.`]);
    const turn = (direction) => drillTo({ block, warp, step: pageOf(step) + direction * STEPS_SHOWN });
    pages.replaceChildren(warp ? pager(pageOf(step), rows.length, steps(warp).length, turn) : "");
  });
}

function hotspots() {
  const view = panel("hotspots");
  const help = view.note.textContent;
  // An instruction has a row for each reason, so only waits for the row's own reason count.
  function openLongestWait({ instruction, reason }) {
    const cyclesIn = ({ parts }) => sum(parts.filter((part) => part.reason === reason).map(({ start, end }) => end - start));
    const recorded = currentSample().blocks.flatMap((block) => block.warps.flatMap((warp) =>
      steps(warp).flatMap((found, step) => (found.instruction === instruction && cyclesIn(found) ? [{ block, warp, step, reason }] : []))));
    if (recorded.length) drillTo(largest(recorded, ({ warp, step }) => cyclesIn(steps(warp)[step])));
    else view.note.textContent = `No recorded warp has a wait of ${instructionName(instruction)} for this reason (${reasonName(reason)}).`;
  }
  const show = table(view, { pageSize: 10, onSelect: openLongestWait });
  const cause = (label, row) => [swatch(reasonColour(label)), label, row.cause >= 0 && row.cause !== row.instruction && el("div", { class: "muted" }, clip(instructionName(row.cause), 18))];
  const columns = [
    { title: "Instruction", text: true, value: (row) => instructionName(row.instruction), format: (name) => clipped(name, 17) },
    { title: "Waited for", text: true, value: (row) => reasonName(row.reason), format: cause },
    { title: "Caused by", hidden: true, value: (row) => instructionName(row.cause) },
    { title: "Sample", hidden: true, value: sampleCaption },
    { title: "Share", value: (row) => row.share, format: percent, help: "Of all warp-cycles of the sample." },
  ];
  watchSample(["drill", "reason"], () => {
    const { warp, step, reason: opened } = drill();
    view.note.textContent = help;
    const rows = currentSample().hotspots.filter(({ reason }) => emphasis(reasonName(reason)) === 1);
    show(columns, rows, warp && rows.find(({ instruction, reason }) => instruction === steps(warp)[step].instruction && reason === (opened ?? reason)));
  });
}

if (data.stalls.length) {
  drillDown();
  hotspots();
}
