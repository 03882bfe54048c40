// The plots that checks attach, and the ranking's metric against runtime.

const COLOURS = 6;
const MOST_LABELS = 15;

function plotFigure(task, plot) {
  let drawn = 0;
  const series = plot.series.map(({ name, style, lists }) => {
    const [x, y, low, high] = lists.map((place) => task.numbers[place]);
    // What is wanted, a band or a dashed line, is grey. The rest take colours and shapes in turn.
    const guide = low.length > 0 || style === "dashed";
    return { name, style, x, y, low, high, guide, look: drawn, tone: guide ? "guide" : drawn++ };
  });
  const guides = series.filter((one) => one.guide);
  if (guides.length > 1) guides.forEach((one, i) => Object.assign(one, { look: i, tone: i }));
  const canvas = html("div", {}, plotPicture(plot, series));
  const differences = guides.length === 1 && differencesFrom(guides[0], series);
  const toggle = (event) => {
    const on = event.target.checked;
    const y = { label: `difference from ${guides[0].name}`, log: false };
    refill(canvas, on ? plotPicture({ ...plot, y }, differences) : plotPicture(plot, series));
  };
  return html(
    "figure",
    {},
    html(
      "figcaption",
      {},
      html("b", {}, plot.title),
      differences && html("label", {}, html("input", { type: "checkbox", onchange: toggle }), " Difference"),
    ),
    canvas,
    html("p", { class: "legend" }, series.map(seriesKey)),
    lazyDetails({ class: "numbers" }, "Numbers", () => numbersTable(plot, series)),
  );
}

/** Every series less the guide, which shows a band too thin to see. They must share their x. */
function differencesFrom(guide, series) {
  // Equal lists are stored once, so they are the same array.
  if (series.length < 2 || series.some((one) => one.x !== guide.x)) return null;
  const less = (values) =>
    values.map((value, i) => (value == null || guide.y[i] == null ? null : value - guide.y[i]));
  return series.map((one) => ({ ...one, y: less(one.y), low: less(one.low), high: less(one.high) }));
}

function plotPicture(plot, series) {
  const xs = series.flatMap((one) => one.x);
  const ys = series.flatMap((one) => [...one.y, ...one.low, ...one.high]);
  const { picture, x, y } = frame(plot.title, plot.x, xs, plot.y, ys);
  const guidesFirst = [...series].sort((a, b) => b.guide - a.guide);
  return fill(picture, {}, guidesFirst.map((one) => drawSeries(one, x, y)));
}

function drawSeries(series, x, y) {
  const pixels = (...lists) => series.x.map((value, i) => [x(value), ...lists.map((list) => y(list[i]))]);
  const outline = (part) =>
    `M${part.map(([at, low]) => [at, low]).join("L")}L${part.map(([at, , high]) => [at, high]).reverse().join("L")}z`;
  const parts = unbroken(pixels(series.y));
  const points = parts.flat();
  const stride = Math.ceil(points.length / 9);
  const marked =
    series.style === "points"
      ? points
      : [
          ...parts.filter((part) => part.length === 1).flat(),
          ...points.filter((_, i) => series.tone !== "guide" && (i + 2 * series.look) % stride === 0),
        ];
  return svg(
    "g",
    { class: toneClass(series) },
    series.low.length > 0 &&
      svg("path", { class: "band", d: unbroken(pixels(series.low, series.high)).map(outline).join("") }),
    series.style !== "points" &&
      svg("path", { class: `line ${series.style}`, d: parts.map((part) => `M${part.join("L")}`).join("") }),
    markers(marked, series.look),
  );
}

/** The stretches between points that cannot be drawn. */
function unbroken(points) {
  const parts = [[]];
  for (const point of points) {
    if (point.includes(null)) parts.push([]);
    else parts.at(-1).push(point);
  }
  return parts.filter((part) => part.length);
}

function toneClass({ tone }) {
  return `series tone-${tone === "guide" ? tone : tone % COLOURS}`;
}

function seriesKey(series) {
  const sample = svg(
    "svg",
    { viewBox: "0 0 26 12", class: toneClass(series), "aria-hidden": "true" },
    series.low.length > 0 && svg("path", { class: "band", d: "M0 1h26v10h-26z" }),
    series.style !== "points" && svg("path", { class: `line ${series.style}`, d: "M0 6h26" }),
    (series.style === "points" || series.tone !== "guide") && markers([[13, 6]], series.look),
  );
  const gaps = series.y.filter((value) => value == null).length;
  return html("span", {}, sample, series.name, gaps > 0 && ` (${gaps} not finite)`);
}

function numbersTable(plot, series) {
  const row = (tag, texts) => html("tr", {}, texts.map((text) => html(tag, {}, text)));
  const text = (value) => (value === undefined ? "" : numberText(value, 10));
  const rows = series.flatMap((one) =>
    one.x.map((x, i) => row("td", [one.name, ...[x, one.y[i], one.low[i], one.high[i]].map(text)])),
  );
  const header = row("th", ["series", plot.x.label || "x", plot.y.label || "y", "low", "high"]);
  return html("div", { class: "scroll", tabindex: 0 }, html("table", { class: "figures" }, header, rows));
}

function tradeoffFigure(task, choose) {
  const { metric, points } = task.tradeoff;
  const across = fittedAxis("runtime (s)", points.map((point) => point[1]));
  const up = fittedAxis(metric, points.map((point) => point[2]));
  const { picture, x, y } = frame(`${metric} against runtime`, across, across.values, up, up.values);
  const taken = [];
  const dots = points.map(([row, seconds, value], i) => {
    const candidate = task.candidates[row];
    const at = [x(across.values[i]), y(up.values[i])];
    return svg(
      "g",
      { class: "series tone-0 dot", onclick: () => choose(candidate) },
      svg("title", {}, `${candidate.name}: ${numberText(value)} in ${numberText(seconds, 3)} s`),
      markers([at], 0, candidate.rank ? "marker" : "marker hollow"),
      row < MOST_LABELS && pointLabel(candidate.name, at, taken),
    );
  });
  const unranked = points.some(([row]) => !task.candidates[row].rank);
  const remarks = [unranked && "○ not ranked", across.remark, up.remark].filter(Boolean);
  const legend = html("p", { class: "legend" }, remarks.map((text) => html("span", {}, text)));
  return html("figure", {}, fill(picture, {}, dots), legend);
}

/** Logarithmic where the values span decades. An exact zero then goes a decade below the rest. */
function fittedAxis(label, values) {
  const least = Math.min(...values.filter((value) => value !== 0));
  if (!(least > 0 && Math.max(...values) > 30 * least)) return { label, log: false, values };
  const remark = values.includes(0) && `${label} of 0 is drawn at ${numberText(least / 10, 2)}`;
  return { label, log: true, values: values.map((value) => value || least / 10), remark };
}

/** A name beside its point, or nothing if it would cover another. */
function pointLabel(name, [x, y], taken) {
  const text = name.length > 24 ? `${name.slice(0, 23)}…` : name;
  const width = 6 * text.length;
  const spots = [0, -11, 11].flatMap((dy) => [[x + 8, y + 4 + dy], [x - 8 - width, y + 4 + dy]]);
  const free = ([left, base]) =>
    left > FIGURE.left &&
    left + width < FIGURE.width &&
    base > FIGURE.top &&
    base < FIGURE.height - FIGURE.bottom &&
    taken.every(([start, end, other]) => left > end || left + width < start || Math.abs(base - other) >= 11);
  const spot = spots.find(free);
  if (!spot) return null;
  taken.push([spot[0], spot[0] + width, spot[1]]);
  const side = spot[0] > x ? { x: spot[0] } : { x: spot[0] + width, "text-anchor": "end" };
  return svg("text", { ...side, y: spot[1] }, text);
}
