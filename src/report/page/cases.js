// The list of cases. It holds a page of rows at a time, and a row gets its body when first opened.

const ROWS_A_PAGE = 100;
const OPEN_AT_FIRST = 3;
const KINDS = ["wrong", "accuracy", "normwise", "refused", "overwrites", "range", "nonfinite"];

const keyOf = (item) => JSON.stringify([item.suite, item.case, item.device]);
const titleOf = (item) => item.suite + (item.suite && !item.case.startsWith("/") ? "/" : "") + item.case;
const subjectOf = (check) => [check.check, check.tensor].filter(Boolean).join(" ");

// What the page shows as a result's status, and as its row of the matrix. Under pytest each suite is a check of a test.
function classify(report) {
  for (const result of report.results) {
    if (!isFailure(result) && (result.xfail || result.kind)) result.status = result.xfail ? "xfail" : "limit";
    result.row = report.command === "pytest" ? result.suite : result.op;
  }
}

function worstRatio(checks) {
  const ratios = checks.filter((check) => "ratio" in check).map((check) => real(check.ratio));
  return ratios.length ? ratios.reduce((a, b) => Math.max(a, b)) : undefined;
}

function margin(status, ratio) {
  if (ratio === undefined || Number.isNaN(ratio) || isGap({ status })) return null;
  if (ratio > 1) return Number.isFinite(ratio) && make("span.margin", {}, `${figure(ratio, 2)}× the allowed error`);
  if (status !== "passed") return null;
  const used = make("span", {});
  used.style.width = `${100 * ratio}%`;
  const left = ratio === 0 ? "no error" : `${Math.floor(100 * (1 - ratio))}% margin left`;
  return make("span.margin", { title: `error ÷ allowed: ${figure(ratio, 3)}` }, left, make("span.meter", {}, used));
}

function headlineOf(result) {
  const check = result.checks.find(isFailure) ?? result.checks.find(isGap);
  const subject = check && subjectOf(check) + (isGap(check) ? ` ${check.status}` : "");
  return (result.message ?? (check ? `${subject}: ${check.message}` : "")).split("\n")[0];
}

function checkSection(check) {
  const facts = [
    check.method,
    check.source && `against ${check.source}`,
    check.entries && `${whole(check.entries)} ${check.entries === 1 ? "entry" : "entries"}`,
    check.undecided && `${whole(check.undecided)} undecided`,
    check.resolution && `sees a relative error of ${figure(check.resolution, 2)} in a quarter of the entries`,
  ];
  return make("div.check", {},
    make("div.check-title", {}, badge(check.status), make("h3", {}, subjectOf(check)),
      make("span.faint", {}, facts.filter(Boolean).join(" · ")), margin(check.status, worstRatio([check]))),
    check.message && preformatted(check.message),
    check.node && make("p", {}, "First wrong node: ", make("code", {}, check.node)),
    evidenceOf(check));
}

// The clipboard API is absent on plain http, where the command is left selected instead.
function copyable(command) {
  const code = make("code", {}, command);
  const button = make("button", { type: "button" }, "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard.writeText(command);
    button.textContent = "Copied";
  };
  return make("div.command", {}, code, button);
}

function caseBody(result) {
  const advice = result.advice ?? (result.contract && `{${JSON.stringify(result.op)}: ${result.contract}}`);
  const directions = [
    ["smallest", result.smallest],
    ["only when", result.needs?.join("; ")],
    ["the error matches", result.matches],
    ["accepted by", advice && make("code", {}, advice)],
    ["same fault as", result.duplicate_of],
    ["repro", result.repro && make("code", {}, result.repro)],
    ["rerun", result.rerun && copyable(result.rerun)],
  ].filter(([, value]) => value);
  const failed = result.checks.filter(isFailure);
  return make("div.body", {},
    result.message && preformatted(result.message),
    failed.map(checkSection),
    directions.length > 0 && make("dl", {}, directions.map(([name, value]) => [make("dt", {}, name), make("dd", {}, value)])),
    result.checks.filter((check) => !isFailure(check)).map(checkSection),
    make("p.faint", {}, [result.op, result.dtype, `${figure(result.seconds, 2)} s`].filter(Boolean).join(" · ")));
}

function caseRow(result, open) {
  const summary = make("summary", {},
    badge(result.status),
    make("span", {},
      make("span.name", {}, titleOf(result)),
      make("span.faint", {}, result.device && ` on ${result.device}`, result.kind && ` · ${result.kind}`,
        result.change && ` · ${result.change}`),
      make("span.headline", {}, headlineOf(result))),
    margin(result.status, result.ratio));
  const row = make("details.case", { open }, summary);
  row.ontoggle = () => {
    if (row.open && row.children.length === 1) row.append(caseBody(result));
  };
  row.ontoggle();
  return row;
}

// Failures first, new before known, by kind, and duplicates last; then limits and xfails in the same way; then what lacks
// a verdict; then the passes with least margin.
function inOrder(report) {
  const changes = new Map();
  for (const kind of ["new", "known", "fixed"]) {
    for (const item of report.changes?.[kind] ?? []) changes.set(keyOf(item), kind);
  }
  const ranks = Object.keys(STATUSES);
  for (const result of report.results) {
    result.change = changes.get(keyOf(result));
    result.ratio = worstRatio(result.checks);
    result.hasGap = isGap(result) || result.checks.some(isGap);
    const rank = isFailure(result) ? 0 : ranks.indexOf(result.status) - result.hasGap / 2;
    result.order = isFault(result)
      ? [rank, 2 * (result.change === "known") + ("duplicate_of" in result) + Math.max(KINDS.indexOf(result.kind), 0) / KINDS.length]
      : [rank, -(result.ratio || 0)];
  }
  return [...report.results].sort((a, b) => a.order[0] - b.order[0] || a.order[1] - b.order[1]);
}

function searchText(result) {
  const checks = result.checks.flatMap((check) => [subjectOf(check), check.message, check.node]);
  const texts = [titleOf(result), result.op, result.dtype, result.device, result.status, result.kind, result.change, result.message];
  return [...texts, ...checks].join("\n").toLowerCase();
}

class CaseList {
  constructor(report) {
    this.results = inOrder(report);
    this.menus = {};
    this.rowName = report.command === "pytest" ? "test" : "op";
    for (const field of ["status", "kind", "row", "dtype", "device", "change"]) this.addMenu(field);
    byId("filters").append(make("button", { type: "button", onclick: () => this.choose({}) }, "Reset"));
    byId("search").oninput = () => this.refresh();
    byId("more").onclick = () => this.addPage()?.firstChild.focus();
    document.onkeydown = (event) => {
      if (event.key !== "/" || event.target.matches("input")) return;
      event.preventDefault();
      byId("search").focus();
    };
    this.refresh();
  }

  // A menu's first option is "any"; option i + 1 is values[i].
  addMenu(field) {
    const values = [...new Set(this.results.map((result) => result[field]))].filter(Boolean);
    if (field !== "status" && field !== "kind") values.sort();
    const name = field === "row" ? this.rowName : field;
    const options = [`any ${name}`, ...values].map((text) => make("option", {}, text));
    const select = make("select", { id: name, ariaLabel: name, hidden: values.length === 0 }, options);
    select.onchange = () => this.refresh();
    byId("filters").append(select);
    this.menus[field] = { select, values };
  }

  choose(choice) {
    byId("search").value = "";
    for (const [field, menu] of Object.entries(this.menus)) menu.select.selectedIndex = menu.values.indexOf(choice[field]) + 1;
    this.refresh();
  }

  refresh() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = Object.entries(this.menus)
      .map(([field, menu]) => [field, menu.values[menu.select.selectedIndex - 1]])
      .filter(([, value]) => value);
    this.matches = this.results.filter((result) =>
      chosen.every(([field, value]) => result[field] === value) &&
      words.every((word) => (result.text ??= searchText(result)).includes(word)));
    byId("shown").textContent = `${whole(this.matches.length)} of ${whole(this.results.length)}`;
    byId("cases").replaceChildren();
    this.addPage();
  }

  // Returns its first row.
  addPage() {
    const start = byId("cases").children.length;
    const rows = this.matches.slice(start, start + ROWS_A_PAGE)
      .map((result, i) => caseRow(result, start + i < OPEN_AT_FIRST && isFailure(result)));
    byId("cases").append(...rows);
    byId("more").hidden = start + rows.length === this.matches.length;
    return rows[0];
  }
}
