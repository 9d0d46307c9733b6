// The heading, the matrix and the footer, and the start of the page.

const DTYPES = "{{dtypes}}".split(" ");

function groupBy(items, keyOfItem) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOfItem(item) ?? "";
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function changeBanner(changes) {
  const counts = ["new", "known", "fixed", "vanished"].map((kind) => `${changes[kind].length} ${kind}`);
  const vanished = changes.vanished.map((item) => printable(`${titleOf(item)} on ${item.device}`));
  return make(`div.banner.${changes.new.length ? "bad" : "good"}`, {}, `Failures: ${counts.join(", ")}.`,
    vanished.length > 0 && make("details", {}, make("summary", {}, "Vanished"), preformatted(vanished.join("\n"))));
}

function findingsList(report) {
  const results = new Map(report.results.map((result) => [keyOf(result), result]));
  const lines = report.findings.map((finding) => {
    const result = results.get(keyOf(finding));
    const needs = result.needs ? `; only when ${result.needs.join(", and ")}` : "";
    return make("li", {}, make("b", {}, finding.kind), ` ${titleOf(result)} on ${result.device}: ${headlineOf(result)}${needs}`);
  });
  return make("ol", { id: "findings", ariaLabel: "Findings" }, lines);
}

function drawHeading(report) {
  const partial = report.results.filter((result) => result.status === "passed" && result.hasGap).length;
  const counts = Object.keys(STATUSES).filter((status) => report.summary[status]);
  fill(byId("heading"), [
    make("div.title", {}, make("h1", {}, `opvet ${report.command}`),
      counts.map((status) => badge(status, `${whole(report.summary[status])} ${status}`)),
      partial > 0 && make("span.faint", {}, `${whole(partial)} passed with a check skipped or inconclusive`)),
    report.devices.map((device) => make("p.faint", {}, make("b", {}, device.name), ` ${device.description}`)),
    !report.complete && make("div.banner.bad", {}, "The run was interrupted, so these results are incomplete."),
    report.shard && make("div.banner.gap", {}, `This is shard ${report.shard.index}/${report.shard.count}.`),
    report.changes && changeBanner(report.changes),
    report.findings && findingsList(report),
  ]);
}

function matrixButton(results, choice, list) {
  const counts = [
    ["failed", results.filter(isFailure).length],
    ["passed", results.filter((result) => result.status === "passed").length],
    ["skipped", results.filter(isGap).length],
  ].filter(([, count]) => count);
  const text = counts.map(([status, count]) => `${STATUSES[status].mark} ${whole(count)}`).join("\u2002");
  const words = counts.map(([status, count]) => `${count} ${status}`).join(", ");
  const label = printable(`${choice.op} ${choice.dtype} on ${choice.device}: ${words}`);
  const onclick = () => {
    list.choose(choice);
    byId("cases").querySelector("summary").focus();
  };
  return make(`button.${STATUSES[counts[0][0]].tone}`, { type: "button", title: label, ariaLabel: label, tabIndex: -1, onclick }, text);
}

// The matrix is one stop for the Tab key, and the arrow keys move within it.
function moveByArrows(table) {
  let current = table.querySelector("button");
  if (current) current.tabIndex = 0;
  table.onkeydown = (event) => {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    let cell = event.target.closest("td");
    if (!step || !cell) return;
    event.preventDefault();
    do {
      cell = table.rows[cell.parentElement.rowIndex + step[0]]?.cells[cell.cellIndex + step[1]];
    } while (cell?.matches("td:empty"));
    const next = cell?.querySelector("button");
    if (!next) return;
    current.tabIndex = -1;
    (current = next).tabIndex = 0;
    next.focus();
  };
}

function drawMatrix(report, list) {
  const devices = [...groupBy(report.results, (result) => result.device)].map(([device, results]) => ({
    device,
    dtypes: [...groupBy(results, (result) => result.dtype).keys()].sort((a, b) => DTYPES.indexOf(a) - DTYPES.indexOf(b)),
  }));
  const columns = devices.flatMap(({ device, dtypes }) =>
    dtypes.map((dtype, i) => ({ device, dtype, look: i === 0 ? ".starts" : "" })));
  const rows = [...groupBy(list.results, (result) => result.op)]
    .sort(([a, ofA], [b, ofB]) => isFailure(ofB[0]) - isFailure(ofA[0]) || a.localeCompare(b))
    .map(([op, results]) => make("tr", {}, make("th", { scope: "row" }, op), columns.map(({ device, dtype, look }) => {
      const here = results.filter((result) => result.device === device && (result.dtype ?? "") === dtype);
      return make(`td${look}`, {}, here.length > 0 && matrixButton(here, { op, dtype, device }, list));
    })));
  fill(byId("matrix"), [
    make("thead", {},
      make("tr", {}, make("th", {}), devices.map(({ device, dtypes }) =>
        make("th.starts", { scope: "colgroup", colSpan: dtypes.length }, device))),
      make("tr", {}, make("th", {}), columns.map(({ dtype, look }) => make(`th${look}`, { scope: "col" }, dtype)))),
    make("tbody", {}, rows),
  ]);
  moveByArrows(byId("matrix"));
}

function drawFooter(report) {
  const versions = Object.entries(report.versions).map((pair) => pair.join(" "));
  const notes = report.notes.length > 0 && preformatted(report.notes.join("\n"));
  fill(byId("about"), [notes, make("p", {}, [`seed ${report.seed}`, report.strict && "strict", ...versions].filter(Boolean).join(" · "))]);
}

function start() {
  const text = byId("data").textContent;
  const report = JSON.parse(text);
  report.seed = text.match(/"seed": (\d+)/)[1]; // a number would round one past 2^53
  const list = new CaseList(report);
  drawHeading(report);
  drawMatrix(report, list);
  drawFooter(report);
  byId("plain").remove();
  byId("page").hidden = false;
}

start();
