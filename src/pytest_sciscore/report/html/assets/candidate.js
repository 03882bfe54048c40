// One candidate: its score, the rubric tree, its notes and its runs.

const SMALL_RUBRIC = 60;

function scoreBar([low, high]) {
  const part = (name, width) => {
    const element = html("i", { class: name });
    element.style.width = `${100 * width}%`;
    return element;
  };
  return html("span", { class: "bar", "aria-hidden": "true" }, part("earned", low), part("open", high - low));
}

function chip(text, kind = "") {
  return html("span", { class: `chip ${kind}` }, text);
}

/** Fills the panel. Returns a function that opens the way to a leaf and gives its row. */
function showCandidate(panel, task, candidate) {
  const { tree, reveal } = rubricTree(task, candidate);
  const shortfalls = task.leaves.filter((node) => task.result(candidate, node).kind !== "full");
  const collapse = () => tree.querySelectorAll("details").forEach((details) => (details.open = false));
  const rank = candidate.rank ? `rank ${candidate.rank} of ${whole(task.candidates.length)}` : "not ranked";
  refill(
    panel,
    html("header", {}, html("h2", {}, candidate.name), html("b", { class: "score" }, candidate.score)),
    scoreBar(candidate.bounds),
    html(
      "p",
      { class: "chips" },
      task.candidates.length > 1 && chip(rank),
      chip(candidate.strict),
      candidate.maker && chip(candidate.maker),
      candidate.labels.map((label) => chip(label, "label")),
    ),
    factList(candidate.facts),
    html(
      "header",
      {},
      html("h3", {}, `Rubric: ${task.points(candidate, task.nodes[0])} points`),
      shortfalls.length > 0 && button("Open shortfalls", () => shortfalls.forEach(reveal)),
      button("Collapse all", collapse),
    ),
    tree,
    candidate.notes && [html("h3", {}, "Notes"), html("pre", { class: "notes", tabindex: 0 }, candidate.notes)],
    candidate.runs.length > 0 && [html("h3", {}, "Runs"), candidate.runs.map(runDetails)],
    factList(candidate.hash ? [["content hash", candidate.hash]] : []),
  );
  if (task.leaves.length <= SMALL_RUBRIC) task.nodes.filter((node) => node.children).forEach(reveal);
  panel.scrollTop = 0;
  return reveal;
}

function rubricTree(task, candidate) {
  const rows = new Map();
  const below = (node) => node.children.map((place) => row(task.nodes[place]));
  const row = (node) => {
    const result = !node.children && task.result(candidate, node);
    const [, full, all] = node.children ? candidate.nodes[node.place] : [];
    const summary = [
      result && markIcon(result),
      html("span", { class: "name" }, node.name),
      node.critical && chip("critical"),
      node.hidden && chip("hidden"),
      node.erratum && chip(node.erratum[0], "label"),
      result.reviewed && chip(result.reviewed, "label"),
      result.plots && chip("plot", "figure"),
      html("span", { class: "about", title: node.description }, node.description),
      all > 0 && html("span", { class: "aside" }, `${whole(full)} of ${whole(all)} full`),
      html("span", { class: "points" }, task.points(candidate, node)),
    ];
    const body = () => (result ? leafEvidence(task, node, result) : below(node));
    rows.set(node, lazyDetails({ class: result ? "leaf" : "group" }, summary, body));
    return rows.get(node);
  };
  const reveal = (node) => {
    if (node.parent) reveal(node.parent);
    rows.get(node)?.reveal();
    return rows.get(node);
  };
  const root = task.nodes[0];
  return { tree: html("div", { class: "tree" }, root.children ? below(root) : row(root)), reveal };
}

function runDetails(run) {
  const summary = [
    html("span", { class: "name" }, run.name),
    html("span", { class: "about failure" }, run.failure && `✗ ${run.failure}`),
    html("span", { class: "points" }, run.time),
  ];
  const log = (name) => run[name] && [html("h4", {}, name), html("pre", { class: name, tabindex: 0 }, run[name])];
  const body = () => [factList(run.facts), log("failure"), log("stdout"), log("stderr")];
  return lazyDetails({ class: "run" }, summary, body);
}
