// One leaf of one candidate: its mark, and all that its check recorded.

const MEASUREMENTS_SHOWN = 4;

function markClass(result) {
  return ["mark", result.kind, result.expected && "expected", result.reviewed && "reviewed"]
    .filter(Boolean)
    .join(" ");
}

function markText(result) {
  return [result.meaning, result.reviewed].filter(Boolean).join(", ");
}

function markIcon(result) {
  const label = markText(result);
  return html("span", { class: markClass(result), role: "img", "aria-label": label, title: label }, result.sign);
}

function leafEvidence(task, node, result) {
  const { message, remarks = [], measurements = [], plots = [] } = result;
  const rest = measurements.slice(MEASUREMENTS_SHOWN);
  return [
    node.description && html("p", { class: "aside" }, node.description),
    html("pre", { class: "message" }, message || result.meaning),
    factList([...remarks, node.erratum, node.id !== node.name && ["id", node.id]].filter(Boolean)),
    measurements.slice(0, MEASUREMENTS_SHOWN).map(gauge),
    rest.length > 0 && lazyDetails({ class: "numbers" }, `${rest.length} more measured`, () => rest.map(gauge)),
    plots.map((plot) => plotFigure(task, plot)),
  ];
}

/** Got against wanted, to scale, with the tolerance as a band. A bare limit starts at zero. */
function gauge([what, error, tolerance, got, want]) {
  const paired = want != null;
  const words = paired
    ? [`got ${numberText(got, 10)}`, `want ${numberText(want, 10)}`]
    : [numberText(error)];
  if (tolerance != null) words.push(`${paired ? "tolerance" : "limit"} ${numberText(tolerance, 3)}`);
  const outside = error == null || error > tolerance;
  if (outside && error != null && tolerance > 0 && error / tolerance < Infinity) {
    words.push(`${numberText(error / tolerance, 3)} times the ${paired ? "tolerance" : "limit"}`);
  }
  const caption = html("figcaption", {}, html("b", {}, what), html("span", {}, words.join(" · ")));
  if (error == null || tolerance == null) return html("figure", { class: "gauge" }, caption);
  return html("figure", { class: "gauge" }, caption, fitted((width) => gaugePicture(width, error, tolerance, got, want)));
}

function gaugePicture(width, error, tolerance, got, want) {
  const [paired, outside] = [want != null, error > tolerance];
  const offset = paired && got < want ? -error : error;
  const floor = paired ? -tolerance : Math.min(0, offset, tolerance);
  const reach = Math.max(Math.abs(offset), Math.abs(tolerance)) || 1;
  const zero = paired || floor < 0 ? width / 2 : 20;
  const at = (value) => zero + (value / reach) * (width - 40 - zero);
  const [start, end] = [at(floor), at(tolerance)];
  const label = (x, y, text) => svg("text", { x, y, "text-anchor": "middle" }, text);
  return svg(
    "svg",
    { class: "plot", height: 40, viewBox: `0 0 ${width} 40`, "aria-hidden": "true" },
    svg("path", { class: "axis", d: `M0 20H${width}` }),
    svg("path", { class: "allowed", d: `M${start} 14H${end}V26H${start}z` }),
    paired && svg("path", { class: "wanted", d: `M${at(0)} 12V28` }),
    paired ? label(at(0), 39, "want") : label(end, 39, "limit"),
    svg(
      "g",
      { class: `series ${outside ? "outside" : "inside"}` },
      markers([[at(offset), 20]], outside ? 3 : 0),
      label(at(offset), 10, "got"),
    ),
  );
}
