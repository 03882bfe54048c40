// Scales, ticks and markers, shared by every figure.

const FIGURE = { width: 560, height: 250, left: 62, right: 18, top: 10, bottom: 38 };

/** Maps `values` onto the pixels from `start` to `end`. `at` gives null for what cannot be drawn. */
function scale(values, log, start, end) {
  // Halved, so that the span between any two finite numbers is finite.
  const unit = (value) => (value == null ? NaN : log ? Math.log10(value) : value / 2);
  const units = values.map(unit).filter(Number.isFinite);
  let low = units.reduce((a, b) => Math.min(a, b), units[0] ?? 0);
  let high = units.reduce((a, b) => Math.max(a, b), units[0] ?? 0);
  const size = Math.max(Math.abs(low), Math.abs(high));
  const flat = high - low <= Math.max(size * 1e-14, 1e-300);
  const margin = flat ? (log ? 0.5 : Math.max(size / 20, size > 1e-290 ? 0 : 0.5)) : (high - low) / 25;
  [low, high] = [low - margin, high + margin];
  const at = (value) => {
    const pixel = start + ((unit(value) - low) / (high - low)) * (end - start);
    return Number.isFinite(pixel) ? Math.round(pixel * 10) / 10 : null;
  };
  const ticks = log ? logTicks(low, high) : evenTicks(low * 2, high * 2);
  return { at, ticks: ticks.filter((tick) => at(tick) != null) };
}

function evenTicks(low, high) {
  const rough = high / 6 - low / 6;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: 8 }, (_, i) => (first + i) * step).filter((tick) => tick <= high);
}

function logTicks(low, high) {
  if (high - low < 0.8) return evenTicks(10 ** low, 10 ** high);
  const stride = Math.ceil((high - low) / 7);
  const factors = high - low < 2.2 ? [1, 2, 5] : [1];
  const powers = Array.from({ length: 9 }, (_, i) => Math.floor(low) + i * stride);
  const ticks = powers.flatMap((power) => factors.map((factor) => Number(`${factor}e${power}`)));
  return ticks.filter((tick) => Math.log10(tick) >= low && Math.log10(tick) <= high);
}

/** With the fewest digits that give every tick its own value. */
function tickTexts(ticks) {
  const gap = Math.abs(ticks[1] - ticks[0]) || Math.abs(ticks[0]);
  const slack = (tick) => Math.min(gap / 100, Math.abs(tick)) + Math.abs(tick) * 1e-15;
  const exponent = ticks.some((tick) => numberText(tick).includes("e") && Math.abs(tick) > 1);
  for (let digits = 1; ; digits++) {
    const texts = ticks.map((tick) => numberText(tick, digits, exponent));
    const exact = texts.every((text, i) => Math.abs(text - ticks[i]) <= slack(ticks[i]));
    if (exact || digits === 16) return texts;
  }
}

/** An empty figure that fits these values, with its scales. An axis is `{label, log}`. */
function frame(title, xAxis, xs, yAxis, ys, height = FIGURE.height) {
  const { width, right, top } = FIGURE;
  const floor = height - FIGURE.bottom;
  const y = scale(ys, yAxis.log, floor, top);
  const yTexts = tickTexts(y.ticks);
  const left = Math.max(FIGURE.left, 30 + 6.5 * Math.max(...yTexts.map((text) => text.length)));
  const x = scale(xs, xAxis.log, left, width - right);
  const middle = (top + floor) / 2;
  const picture = svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    yTexts.map((text, i) => [
      svg("path", { class: "grid", d: `M${left} ${y.at(y.ticks[i])}H${width - right}` }),
      svg("text", { x: left - 6, y: y.at(y.ticks[i]) + 4, "text-anchor": "end" }, text),
    ]),
    tickTexts(x.ticks).map((text, i) => [
      svg("path", { class: "grid", d: `M${x.at(x.ticks[i])} ${top}V${floor}` }),
      svg("text", { x: x.at(x.ticks[i]), y: floor + 15, "text-anchor": "middle" }, text),
    ]),
    svg("path", { class: "axis", d: `M${left} ${top}V${floor}H${width - right}` }),
    svg("text", { x: (left + width - right) / 2, y: height - 4, "text-anchor": "middle" }, xAxis.label),
    svg("text", { transform: `translate(11 ${middle}) rotate(-90)`, "text-anchor": "middle" }, yAxis.label),
  );
  return { picture, x: x.at, y: y.at };
}

// Each starts from its centre. Shapes tell series apart where colour cannot.
const MARKERS = [
  "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
  "m-2.7-2.7h5.4v5.4h-5.4z",
  "m0-3.8l3.6 6.4h-7.2z",
  "m0-3.9l3.6 3.9l-3.6 3.9l-3.6-3.9z",
  "m0 3.8l3.6-6.4h-7.2z",
  "m-1.2-3.6h2.4v2.4h2.4v2.4h-2.4v2.4h-2.4v-2.4h-2.4v-2.4h2.4z",
  "m3.8 0l-6.4 3.6v-7.2z",
];

function markers(points, shape, className = "marker") {
  const d = points.map(([x, y]) => `M${x} ${y}${MARKERS[shape % MARKERS.length]}`).join("");
  return svg("path", { class: className, d });
}
