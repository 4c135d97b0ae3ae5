// The estimate of every metric.

function metricTable() {
  const miss = (value, row) => (row.isShare ? signedPoints : signedPercent)(value);
  const margin = ({ estimate, high }) => (high == null || !estimate ? null : Math.abs(high / estimate - 1));
  table(panel("metrics"), { pageSize: 16 })([
    { title: "Metric", text: true, value: (row) => row.label },
    { title: "Estimate", value: (row) => row.estimate, format: metricValue },
    { title: "Low", optional: true, value: (row) => row.low, format: metricValue },
    { title: "High", optional: true, value: (row) => row.high, format: metricValue },
    { title: "Margin", optional: true, value: margin, format: (share) => (share == null ? MISSING : `±${finePercent(share)}`), help: "The interval's half-width over the estimate." },
    { title: "Truth", optional: true, value: (row) => row.truth, format: metricValue },
    { title: "Error", optional: true, value: (row) => row.error, format: miss, help: "Relative; for rates and occupancy, in percentage points." },
  ], data.estimates);
}

if (data.estimates.length) metricTable();
