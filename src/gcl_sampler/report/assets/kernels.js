// The table of kernels, and the selected one's facts. Without a selection: the costliest.

function kernelTable() {
  const { kernels } = data;
  const onSelect = ({ name }) => update({ kernel: name === state.kernel ? null : name, cluster: null });
  const show = table(panel("kernel-table"), { onSelect, searchText: ({ name }) => names[name].full });
  const stall = (reason, { stalls }) => (reason ? `${reason} ${Math.round(100 * stalls[0][1])}%` : MISSING);
  const columns = [
    { title: "Kernel", text: true, wide: true, value: (k) => names[k.name].short },
    { title: "Full name", hidden: true, value: (k) => names[k.name].full },
    { title: `Share of ${data.cost}`, value: (k) => k.share, format: (share) => meter(share, kernels[0].share, "var(--accent)") },
    { title: `Estimated ${data.cost}`, hidden: true, value: (k) => k.estimate },
    { title: "Launches", value: (k) => k.launches },
    { title: "Samples", value: (k) => k.samples },
    { title: "Clusters", value: (k) => k.clusterCount },
    { title: "Largest stall", text: true, optional: true, value: (k) => k.stalls[0]?.[0], format: stall, help: "With its share of the kernel's stalls." },
    { title: "Error", optional: true, value: (k) => k.error, format: signedPercent, help: "Its part of the estimate against its truth." },
  ];
  watch(["kernel"], () => show(columns, kernels, kernels.find(({ name }) => name === state.kernel)));
}

function kernelFacts() {
  const view = panel("kernel");
  watch(["kernel"], () => {
    const kernel = data.kernels.find(({ name }) => name === state.kernel) ?? data.kernels[0];
    const facts = [
      ...(kernel.estimate == null ? [] : [[`Estimated ${data.cost}`, whole(kernel.estimate)]]),
      ...(kernel.stalls.length ? [["Largest stalls", kernel.stalls.map(([reason, share]) => `${reason} ${percent(share)}`).join(", ")]] : []),
    ];
    const cluster = ([place, members]) => button(
      [swatch(clusters[place].colour), `${clusterTitle(clusters[place])} · ${whole(members)}`], () => selectCluster(place, kernel.name));
    view.title.textContent = names[kernel.name].short;
    view.note.textContent = (state.kernel == null ? "The costliest kernel. " : "") +
      (kernel.samples ? "" : "None of its launches is a sample, so its figures come from kernels that behave alike. ") +
      "Select one of its clusters, shown with its launches in each.";
    view.body.replaceChildren(
      factList(facts),
      el("div", { class: "toolbar" }, kernel.clusters.map(cluster), andMore(kernel.clusters.length, kernel.clusterCount)),
      el("ul", { class: "names" }, el("li", {}, el("code", {}, names[kernel.name].full))));
  });
}

kernelTable();
kernelFacts();
