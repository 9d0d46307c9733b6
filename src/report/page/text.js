// Elements, numbers and statuses. A user's text only ever becomes a text node.

const CONTROLS = /[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]/g;

function printable(text) {
  return text.replace(CONTROLS, (character) => {
    const hex = character.charCodeAt(0).toString(16);
    const named = { "\n": "\\n", "\r": "\\r", "\t": "\\t" }[character];
    return named ?? (character < "\x80" ? `\\x${hex.padStart(2, "0")}` : `\\u${hex.padStart(4, "0")}`);
  });
}

// make("td.bad", {colSpan: 2}, child, ...). Children that are absent, false or empty are left out.
function make(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  if (classes.length) element.classList.add(...classes);
  return fill(element, children);
}

function fill(element, children) {
  for (const child of children.flat(2)) {
    if (child) element.append(typeof child === "string" ? printable(child) : child);
  }
  return element;
}

function preformatted(text) {
  return make("pre", { textContent: text.trimEnd().split("\n").map(printable).join("\n") });
}

const byId = (id) => document.getElementById(id);
const real = (value) => (typeof value === "string" ? ({ inf: Infinity, "-inf": -Infinity }[value] ?? NaN) : value);
const whole = (count) => count.toLocaleString("en-US");

function figure(value, digits) {
  const number = real(value);
  if (!Number.isFinite(number)) return Number.isNaN(number) ? "nan" : number > 0 ? "inf" : "-inf";
  const rounded = Number(number.toPrecision(digits));
  const size = Math.abs(rounded);
  return size && (size < 1e-3 || size >= Math.max(1e5, 10 ** digits)) ? rounded.toExponential() : String(rounded);
}

// In the order of the list: what needs attention comes first. The report has limits and xfails as skipped or passed.
const STATUSES = {
  failed: { mark: "✗", tone: "bad" },
  error: { mark: "!", tone: "bad" },
  limit: { mark: "△", tone: "gap" },
  xfail: { mark: "x", tone: "gap" },
  inconclusive: { mark: "?", tone: "gap" },
  skipped: { mark: "–", tone: "gap" },
  passed: { mark: "✓", tone: "good" },
};
const isFailure = (item) => STATUSES[item.status].tone === "bad";
const isFault = (item) => isFailure(item) || item.status === "limit" || item.status === "xfail";
const isGap = (item) => STATUSES[item.status].tone === "gap";

function badge(status, text = status) {
  return make(`span.badge.${STATUSES[status].tone}`, {}, `${STATUSES[status].mark} ${text}`);
}
