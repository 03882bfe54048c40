// Candidates by leaves. It is one stop for Tab, and the arrow keys move within it.

const COLUMNS = 40;

function heatMapView(card, task, choose) {
  const [onlyShort, search] = card.querySelectorAll("input");
  const grid = html("table", { role: "grid", "aria-label": "Candidates by leaves", onkeydown: move });
  const pages = pager(card.querySelector(".pager"), "leaves", COLUMNS, draw);
  let [rows, everyone, leaves, columns] = [[], [], [], []];
  let chosen = [];

  const isFull = (candidate, node) => ["full", "surprise"].includes(task.result(candidate, node).kind);
  const ancestry = (node) => (node.parent ? `${ancestry(node.parent)} ${node.id}` : "");
  const cellAt = (row, column) => grid.tBodies[0].rows[row]?.cells[column + 1];

  function select() {
    const matches = matcher(search.value);
    leaves = task.leaves.filter(
      (node) =>
        matches(`${ancestry(node)} ${node.description}`) &&
        (!onlyShort.checked || everyone.some((one) => !isFull(one, node))),
    );
    pages.turnTo(0);
  }

  function draw() {
    columns = pages.slice(leaves);
    const title = (node) =>
      html("th", { scope: "col", title: `${node.id}\n${node.description}` },
        html("span", {}, node.critical && "* ", node.name));
    const passes = (node) => html("td", {}, String(everyone.filter((one) => isFull(one, node)).length));
    const row = (one) =>
      html("tr", {}, html("th", { scope: "row", title: one.name }, one.name), columns.map((node) => cell(one, node)));
    refill(
      grid,
      html("thead", {}, html("tr", {}, html("td"), columns.map(title))),
      html("tbody", {}, rows.map(row)),
      html("tfoot", {}, html("tr", {},
        html("th", { scope: "row" }, `full marks, of ${whole(everyone.length)}`), columns.map(passes))),
    );
    drawLegend();
    highlight();
  }

  function cell(candidate, node) {
    const result = task.result(candidate, node);
    const label = `${candidate.name}, ${node.name}: ${markText(result)}, ${result.points}`;
    const attributes = { class: markClass(result), tabindex: -1, title: label, "aria-label": label };
    return html("td", { ...attributes, onclick: () => choose(candidate, node) }, result.sign);
  }

  function drawLegend() {
    const results = rows.flatMap((one) => columns.map((node) => task.result(one, node)));
    const kinds = new Map(results.map((result) => [result.meaning, { ...result, reviewed: "" }]));
    const entry = (result) =>
      html("span", {}, html("span", { class: markClass(result) }, result.sign), result.meaning, result.kind === "partial" && " (%)");
    refill(
      card.querySelector(".legend"),
      [...kinds.values()].map(entry),
      results.some((result) => result.reviewed) && entry({ reviewed: true, meaning: "has a review" }),
      columns.some((node) => node.critical) && html("span", {}, "* critical"),
    );
  }

  function highlight() {
    const row = rows.indexOf(chosen[0]);
    const column = columns.indexOf(chosen[1]);
    grid.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    rows.forEach((_, i) => (grid.tBodies[0].rows[i].ariaCurrent = i === row ? "true" : null));
    if (row >= 0 && column >= 0) cellAt(row, column).ariaSelected = "true";
    makeTabStop(cellAt(Math.max(row, 0), Math.max(column, 0)));
  }

  function makeTabStop(target) {
    grid.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    target?.setAttribute("tabindex", 0);
  }

  function move(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const [row, column] = [event.target.parentElement.sectionRowIndex, event.target.cellIndex - 1];
    const steps = {
      ArrowUp: [row - 1, column],
      ArrowDown: [row + 1, column],
      ArrowLeft: [row, Math.max(0, column - 1)],
      ArrowRight: [row, column + 1],
      Home: [row, 0],
      End: [row, columns.length - 1],
    };
    if (event.key === "Enter" || event.key === " ") {
      choose(rows[row], columns[column]);
    } else if (event.key in steps) {
      const target = cellAt(...steps[event.key]) ?? event.target;
      makeTabStop(target);
      target.focus();
    } else return;
    event.preventDefault();
  }

  for (const input of [onlyShort, search]) {
    input.addEventListener("input", () => {
      select();
      draw();
    });
  }
  refill(card.querySelector(".scroll"), grid);
  return {
    setRows(page, matching) {
      const changed = matching !== everyone;
      [rows, everyone] = [page, matching];
      if (changed) select();
      draw();
    },
    setChosen(candidate, node) {
      chosen = [candidate, node];
      if (leaves.includes(node) && !columns.includes(node)) {
        pages.turnTo(leaves.indexOf(node));
        draw();
      } else highlight();
    },
  };
}
