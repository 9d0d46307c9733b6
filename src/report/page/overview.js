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

// One line for each distinct fault. Under pytest, a check without a verdict is one too, and has no kind.
function faultList(id, title, results) {
  const kindOf = (result) => result.kind ?? result.status;
  const lines = results.filter((result) => !result.duplicate_of)
    .sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind))
    .map((result) => {
      const needs = result.needs ? `; only when ${result.needs.join(", and ")}` : "";
      return make("li", {}, make("b", {}, kindOf(result)), ` ${titleOf(result)} on ${result.device}: ${headlineOf(result)}${needs}`);
    });
  return lines.length > 0 && [make("h2", {}, title), make("ol", { id, ariaLabel: title }, lines)];
}

function phraseList(id, title, phrases = []) {
  return phrases.length > 0 && [make("h2", {}, title), make("ul", { id, ariaLabel: title }, phrases.map((phrase) => make("li", {}, phrase)))];
}

// Of each status that occurs, in their order.
function countsOf(results, statusOf = (result) => result.status) {
  const groups = groupBy(results, statusOf);
  return Object.keys(STATUSES).filter((status) => groups.has(status)).map((status) => [status, groups.get(status).length]);
}

const countText = (status, count) => `${whole(count)} ${status}${status === "limit" && count > 1 ? "s" : ""}`;

function drawHeading(report) {
  const partial = report.results.filter((result) => result.status === "passed" && result.hasGap).length;
  const isFinding = (result) => isFailure(result) && (result.kind || report.command === "pytest");
  fill(byId("heading"), [
    make("div.title", {}, make("h1", {}, `opvet ${report.command}`),
      countsOf(report.results).map(([status, count]) => badge(status, countText(status, count))),
      partial > 0 && make("span.faint", {}, `${whole(partial)} passed with a check skipped or inconclusive`)),
    report.devices.map((device) => make("p.faint", {}, make("b", {}, device.name), ` ${device.description}`)),
    !report.complete && make("div.banner.bad", {}, "The run was interrupted, so these results are incomplete."),
    report.shard && make("div.banner.gap", {}, `This is shard ${report.shard.index}/${report.shard.count}.`),
    report.changes && changeBanner(report.changes),
    faultList("findings", "Findings", report.results.filter(isFinding)),
    faultList("limits", "Limits", report.results.filter((result) => result.status === "limit")),
    phraseList("never-reached", "Never reached", report.never_reached),
    phraseList("not-traced", "Not traced", report.not_traced),
  ]);
}

function matrixButton(results, choice, list) {
  const counts = countsOf(results, (result) => ({ error: "failed", inconclusive: "skipped" })[result.status] ?? result.status)
    .sort(([a], [b]) => (a === "skipped") - (b === "skipped")); // the first gives the colour, and a pass outweighs a skip
  const text = counts.map(([status, count]) => `${STATUSES[status].mark} ${whole(count)}`).join("\u2002");
  const words = counts.map(([status, count]) => countText(status, count)).join(", ");
  const label = printable(`${choice.row} ${choice.dtype} on ${choice.device}: ${words}`);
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
  const rows = [...groupBy(list.results, (result) => result.row)]
    .sort(([a, ofA], [b, ofB]) => isFailure(ofB[0]) - isFailure(ofA[0]) || a.localeCompare(b))
    .map(([row, results]) => make("tr", {}, make("th", { scope: "row" }, row), columns.map(({ device, dtype, look }) => {
      const here = results.filter((result) => result.device === device && (result.dtype ?? "") === dtype);
      return make(`td${look}`, {}, here.length > 0 && matrixButton(here, { row, dtype, device }, list));
    })));
  byId("matrix-title").textContent = `${list.rowName === "test" ? "Tests" : "Ops"} by device and dtype`;
  fill(byId("matrix"), [
    make("thead", {},
      make("tr", {}, make("th", {}), devices.map(({ device, dtypes }) =>
        make("th.starts", { scope: "colgroup", colSpan: dtypes.length }, device))),
      make("tr", {}, make("th", {}), columns.map(({ dtype, look }) => make(`th${look}`, { scope: "col" }, dtype)))),
    make("tbody", {}, rows),
  ]);
  moveByArrows(byId("matrix"));
}

// A bar for each call of a watched step, in order. Its height is the error over the allowed error, on a log scale.
function drawCalls(report) {
  const [LEAST_DECADE, MOST_DECADE] = [-3, 3];
  const heightOf = (ratio) => {
    const decade = Number.isNaN(ratio) ? MOST_DECADE : Math.min(Math.max(Math.log10(ratio), LEAST_DECADE), MOST_DECADE);
    return `${(100 * (decade - LEAST_DECADE)) / (MOST_DECADE - LEAST_DECADE)}%`;
  };
  const bars = [...report.results].sort((a, b) => a.place - b.place).map((result) => {
    const ratio = worstRatio(result.checks);
    const error = ratio === undefined ? "" : `, ${figure(ratio, 2)}× the allowed error`;
    const label = printable(`${result.case}: ${result.status}${error}`);
    const bar = make("span", {});
    // A failure of the whole tensor has no entry over the line.
    bar.style.height = heightOf(isFailure(result) ? Math.max(ratio ?? NaN, 2) : ratio ?? 0);
    const onclick = () => {
      byId("search").value = result.case;
      byId("search").dispatchEvent(new Event("input"));
      byId("cases-title").scrollIntoView();
    };
    return make(`button.${STATUSES[result.status].tone}`, { type: "button", title: label, ariaLabel: label, tabIndex: -1, onclick }, bar);
  });
  fill(byId("heading"), [
    make("h2", {}, "Calls in order"),
    make("p.faint", {}, "Each bar is a call's error over its allowed error, from 0.001 to 1,000. The line is at 1."),
    make("div.card.scrolls", {}, make("div", { id: "calls" }, bars)),
  ]);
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
  classify(report);
  const list = new CaseList(report);
  drawHeading(report);
  if (report.command === "watch") drawCalls(report);
  drawMatrix(report, list);
  drawFooter(report);
  byId("plain").remove();
  byId("page").hidden = false;
}

start();
