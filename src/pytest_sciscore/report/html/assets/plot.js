// The plots that checks attach.

const COLOURS = 6;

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
