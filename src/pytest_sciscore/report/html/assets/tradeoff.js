// The ranking's metric against runtime.

const MOST_LABELS = 15;

function tradeoffFigure(task, choose) {
  const { metric, points } = task.tradeoff;
  const across = fittedAxis("runtime (s)", points.map((point) => point[1]));
  const up = fittedAxis(metric, points.map((point) => point[2]));
  const { picture, x, y } = frame(`${metric} against runtime`, across, across.values, up, up.values);
  const places = points.map((_, i) => [x(across.values[i]), y(up.values[i])]);
  const taken = places.map(([left, top]) => [left - 4, top - 4, left + 4, top + 4]);
  const dots = points.map(([row, seconds, value], i) => {
    const candidate = task.candidates[row];
    const at = places[i];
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

/** Logarithmic where the values span decades, with a floor for zeros and rounding errors. */
function fittedAxis(label, values) {
  const [least, most] = [Math.min(...values.filter((value) => value !== 0)), Math.max(...values)];
  if (!(least > 0 && most > 30 * least)) return { label, log: false, values };
  const floor = 10 ** Math.floor(Math.log10(Math.max(least / 3, most / 1e5)));
  const remark = values.some((value) => value < floor) && `${label} under ${numberText(floor)} is drawn there`;
  return { label, log: true, values: values.map((value) => Math.max(value, floor)), remark };
}

/** A name beside its point, or nothing if it would cover something. `taken` holds boxes. */
function pointLabel(name, [x, y], taken) {
  const text = name.length > 24 ? `${name.slice(0, 23)}…` : name;
  const width = 5.6 * text.length;
  const boxes = [0, 11, -11, 21].flatMap((dy) => {
    const gap = dy ? 2 : 7;
    return [x + gap, x - gap - width].map((left) => [left, y + dy - 5, left + width, y + dy + 5]);
  });
  const free = ([left, top, right, bottom]) =>
    left > FIGURE.left &&
    right < FIGURE.width &&
    bottom < FIGURE.height - FIGURE.bottom + 2 &&
    taken.every((box) => left > box[2] || right < box[0] || top > box[3] || bottom < box[1]);
  const box = boxes.find(free);
  if (!box) return null;
  taken.push(box);
  const side = box[0] > x ? { x: box[0] } : { x: box[2], "text-anchor": "end" };
  return svg("text", { ...side, y: box[3] - 2 }, text);
}
