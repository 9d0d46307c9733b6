// The pictures of one failed check: heat map, histogram and worst entries.

const EDGES = [1e-3, 1e-2, 1e-1, 1, 1e1, 1e2, 1e3];
const FIRST_FAILING_BIN = 4;

function binOf(ratio) {
  const bin = EDGES.findIndex((edge) => real(ratio) <= edge);
  return bin < 0 ? EDGES.length : bin;
}

function paintMap(canvas, map, cursor) {
  const style = getComputedStyle(document.documentElement);
  const colours = [...EDGES, 0].map((_, bin) => style.getPropertyValue(`--bin${bin}`));
  const [width, height] = [canvas.width / map.columns, canvas.height / map.rows];
  const corner = (cell) => [(cell % map.columns) * width, Math.floor(cell / map.columns) * height];
  const pen = canvas.getContext("2d");
  const strokes = new Path2D();
  map.ratios.forEach((ratio, cell) => {
    const [x, y] = corner(cell);
    pen.fillStyle = colours[binOf(ratio)];
    pen.fillRect(x, y, width, height);
    if (binOf(ratio) < FIRST_FAILING_BIN) return;
    strokes.moveTo(x, y + height);
    strokes.lineTo(x + width, y);
  });
  pen.lineWidth = 1.5;
  pen.strokeStyle = style.getPropertyValue("--card");
  pen.stroke(strokes);
  if (cursor === undefined) return;
  pen.lineWidth = 3;
  pen.strokeStyle = style.getPropertyValue("--ink");
  pen.strokeRect(...corner(cursor), width, height);
}

// Entry i of `size` lies in cell ⌊i·cells/size⌋.
function spanOf(cell, cells, size) {
  const [first, last] = [Math.ceil((cell * size) / cells), Math.ceil(((cell + 1) * size) / cells) - 1];
  return last > first ? `${first}–${last}` : `${first}`;
}

// The pointer and the arrow keys both move one cursor.
function followCursor(canvas, map, show) {
  const clamp = (value, count) => Math.max(0, Math.min(count - 1, Math.floor(value)));
  let cursor = map.ratios.reduce((worst, ratio, cell) => (binOf(ratio) > binOf(map.ratios[worst]) ? cell : worst), 0);
  const move = (row, column) => show((cursor = clamp(row, map.rows) * map.columns + clamp(column, map.columns)));
  canvas.onpointermove = (event) =>
    move((event.offsetY / canvas.clientHeight) * map.rows, (event.offsetX / canvas.clientWidth) * map.columns);
  canvas.onfocus = () => show(cursor);
  canvas.onblur = canvas.onpointerleave = () => show(undefined);
  canvas.onkeydown = (event) => {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!step) return;
    event.preventDefault();
    move(Math.floor(cursor / map.columns) + step[0], (cursor % map.columns) + step[1]);
  };
}

function heatMap({ map, shape = [], message }) {
  const columns = shape.at(-1) ?? 1;
  const rows = shape.slice(0, -1).reduce((product, size) => product * size, 1);
  const side = (room, cells) => Math.max(2, Math.min(28, Math.floor(room / cells))) * cells;
  const [width, height] = [side(384, map.columns), side(192, map.rows)];
  const canvas = make("canvas", { width: 2 * width, height: 2 * height, tabIndex: 0, role: "img" });
  canvas.ariaLabel = printable(`Heat map, read with the arrow keys. ${message}`);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const readout = make("p.readout", { role: "status" });
  const show = (cell) => {
    paintMap(canvas, map, cell);
    readout.textContent = "Struck cells are over the limit.";
    if (cell === undefined) return;
    const row = spanOf(Math.floor(cell / map.columns), map.rows, rows);
    const column = spanOf(cell % map.columns, map.columns, columns);
    readout.textContent = `row ${row}, column ${column}: up to ${figure(map.ratios[cell], 3)}× the allowed error`;
  };
  (canvas.repaint = () => show(undefined))();
  followCursor(canvas, map, show);
  const axis = (name, size) => make(`div.axis.${name}`, {}, make("span", {}, "0"), size > 1 && make("span", {}, `${size - 1}`));
  return make("figure", {},
    make("figcaption", {}, `Error ÷ allowed over [${shape.join(", ")}]`, shape.length > 2 && "; rows are all leading axes"),
    make("div.plot", {}, axis("rows", rows), canvas, axis("columns", columns)),
    readout);
}

// It is also the heat map's legend.
function histogram(counts) {
  const longest = Math.log1p(Math.max(1, ...counts));
  const rows = counts.map((count, bin) => {
    const bar = make("span.bar", {});
    Object.assign(bar.style, { width: `${6 + (84 * Math.log1p(count)) / longest}px`, background: `var(--bin${bin})` });
    const range = bin < EDGES.length ? `≤ ${EDGES[bin]}` : `> ${EDGES.at(-1)}`;
    return make(bin === FIRST_FAILING_BIN ? "tr.limit" : "tr", {},
      make("th", { scope: "row" }, range), make("td", {}, bar, whole(count)));
  });
  return make("figure", {}, make("figcaption", {}, "Entries by error ÷ allowed"), make("table.histogram", {}, rows));
}

// Enough digits to show where two values part, and two more.
function digitsBetween(a, b) {
  if (Number.isSafeInteger(a) && Number.isSafeInteger(b)) return 17;
  const parting = Math.log10(Math.max(Math.abs(a), Math.abs(b)) / Math.abs(a - b));
  return Number.isFinite(parting) ? Math.max(4, Math.min(17, Math.floor(parting) + 3)) : 6;
}

function worstEntries(check) {
  const rows = [check.worst, ...(check.next_worst ?? [])].map(({ index, actual, expected, allowed }) => {
    const digits = digitsBetween(real(actual), real(expected));
    const cells = [`[${index.join(", ")}]`, figure(actual, digits), figure(expected, digits), `±${figure(allowed, 2)}`];
    return make("tr", {}, cells.map((cell) => make("td", {}, cell)));
  });
  const heading = make("tr", {}, ["index", "got", "expected", "allowed"].map((name) => make("th", { scope: "col" }, name)));
  return make("figure", {}, make("figcaption", {}, "Worst entries"), make("table.worst", {}, heading, rows));
}

function evidenceOf(check) {
  const figures = [check.map && heatMap(check), check.histogram && histogram(check.histogram), check.worst && worstEntries(check)];
  return figures.some(Boolean) && make("div.evidence", {}, figures);
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const canvas of document.querySelectorAll("canvas")) canvas.repaint();
});
