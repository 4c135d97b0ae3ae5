// Kernels ranked by what a design adds or saves, and how the selected kernel's stall reasons moved.
//
// state.design is a place among data.changes.designs. A row's stalls are [reason, the baseline's, added].

function kernelChanges() {
  const { inTime, workloads, designs, names: fullNames } = data.changes;
  const [quantity, inUnit, unit] = inTime ? ["time", duration, " (ns)"] : ["cycles", whole, ""];
  const several = workloads.length > 1;
  const [view, stallView] = [panel("kernel-changes"), panel("stall-changes")];
  view.controls.append(menu("design", "Design", designs.map(({ name }) => name)),
    menu("workload", "Workload", several ? ["All workloads", ...workloads] : workloads));
  const show = table(view, { onSelect: (row) => update({ change: row }), searchText: (row) => fullNames[row.name] });
  const finding = stallView.body.appendChild(el("p", { class: "verdict" }));
  const showStalls = table(stallView, { pageSize: 12 });
  let rows = [];

  // A workload counts alike in the mean however long it runs, so kernels are ranked by their share of theirs.
  watch(["design", "workload"], () => {
    rows = designs[state.design].rows.filter(({ workload }) => !state.workload || workload === workloads[state.workload - 1])
      .sort((a, b) => Math.abs(b.share) - Math.abs(a.share));
  });

  watch(["design", "workload", "change"], () => {
    const [design, chosen] = [designs[state.design], rows.includes(state.change) ? state.change : rows[0]];
    view.note.textContent = `${design.name} against the baseline. A workload's kernels add up to its whole change; they have no intervals of their own. ${design.note}`;
    show([
      { title: "Kernel", text: true, wide: true, value: (row) => row.label },
      { title: "Full name", hidden: true, value: (row) => fullNames[row.name] },
      { title: "Workload", text: true, hidden: !several || state.workload > 0, value: (row) => row.workload, format: (name) => clipped(name, 20) },
      { title: "Launches", hidden: true, value: (row) => row.launches },
      { title: `Baseline's ${quantity}${unit}`, hidden: true, value: (row) => row.before },
      { title: "Of the workload", value: (row) => row.share, format: (share) => swing(change(share), share, Math.abs(rows[0].share)), help: `What the kernel adds, as a share of the baseline's whole ${quantity}.` },
      { title: "Adds", csvTitle: `Adds${unit}`, value: (row) => row.added, format: (added) => signed(added, inUnit) },
      { title: "Of its own", value: (row) => (row.before ? row.added / row.before : null), format: change, help: `The change in the kernel's own ${quantity}.` },
    ], rows, chosen);
    drawStalls(design, chosen);
  });

  function drawStalls(design, kernel) {
    const stalls = (kernel?.stalls ?? []).map(([reason, before, added]) => ({ reason, before, added }));
    const [total, most] = [sum(stalls.map(({ before }) => before)), stalls[0]];
    const ofAll = (value) => (total ? value / total : null);
    const moved = !most ? "The two designs have no stall counter in common."
      : !most.added ? "Its stalls did not move."
      : `The reason that moved most is ${most.reason}, which ${most.added > 0 ? "rose" : "fell"}${most.before ? ` by ${change(Math.abs(most.added) / most.before).slice(1)}` : " from zero"}.`;
    const effect = kernel?.added ? `${kernel.added > 0 ? "adds" : "saves"} ${inUnit(Math.abs(kernel.added))}${inTime ? "" : " cycles"}` : `takes the same ${quantity}`;
    finding.replaceChildren(...(kernel ? [el("b", { title: fullNames[kernel.name] }, kernel.label), ` ${effect}${several ? ` in ${kernel.workload}` : ""}. ${moved}`] : []));
    stallView.note.textContent = `The selected kernel on ${design.name}. Shares are of all its stalls on the baseline.`;
    showStalls([
      { title: "Reason", text: true, value: (row) => row.reason },
      { title: "Kernel", hidden: true, value: () => kernel.label },
      { title: "Design name", hidden: true, value: () => design.name },
      { title: "Baseline", value: (row) => ofAll(row.before), format: percent },
      { title: "Design", csvTitle: "With the design", value: (row) => ofAll(row.before + row.added), format: percent },
      { title: "Moved", value: (row) => ofAll(row.added), format: (share, row) => swing(signedPoints(share), row.added, Math.abs(most.added)) },
    ], stalls);
  }
}

if (data.changes?.designs.length) kernelChanges();
