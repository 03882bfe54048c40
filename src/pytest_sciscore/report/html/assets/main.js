// Joins the views, and keeps what is shown in the address, so that it can be linked to.

const tasks = JSON.parse(document.getElementById("data").textContent);
const articles = document.querySelectorAll("article.task");
const views = new Map();

function link(task) {
  task.nodes.forEach((node, place) => {
    node.place = place;
    node.children?.forEach((child) => (task.nodes[child].parent = node));
  });
  task.leaves = task.nodes.filter((node) => !node.children);
  task.result = (candidate, node) => task.evidence[candidate.nodes[node.place]];
  task.points = (candidate, node) =>
    node.children ? candidate.nodes[node.place][0] : task.result(candidate, node).points;
}

/** Draws a task. Returns a function that shows one of its candidates, open at a leaf if given. */
function taskView(article, task) {
  link(task);
  const panel = article.querySelector(".candidate");
  const heatMap = heatMapView(article.querySelector(".heatmap"), task, choose);
  const rank = rankingView(article.querySelector(".ranking"), task, choose, heatMap.setRows);
  article.querySelector(".tradeoff")?.append(tradeoffFigure(task, choose));
  article.querySelector(".panes").hidden = false;
  let origin = null;

  function show(candidate, node) {
    rank(candidate);
    heatMap.setChosen(candidate, node);
    const reveal = showCandidate(panel, task, candidate);
    if (!node) {
      // Unasked, the first shortfall is the most use, and failing that a picture.
      const first = (test) => task.leaves.find((leaf) => test(task.result(candidate, leaf)));
      const telling = first((result) => result.kind !== "full") ?? first((result) => result.plots);
      if (telling) reveal(telling);
      return panel;
    }
    const row = reveal(node);
    const underHeader = row.offsetTop - panel.firstChild.offsetHeight - 3;
    if (row.getBoundingClientRect().bottom > innerHeight) panel.scrollTop = underHeader;
    return row.firstChild;
  }

  function choose(candidate, node) {
    origin = document.activeElement;
    const target = show(candidate, node);
    target.focus({ preventScroll: true });
    // Beside the tables the panel is in view already. Below them it is not.
    if (getComputedStyle(panel).position !== "sticky") target.scrollIntoView();
    setAddress({ task: task.id, candidate: candidate.name, ...(node && { leaf: node.id }) });
  }

  panel.addEventListener("keydown", (event) => event.key === "Escape" && origin?.focus());
  return show;
}

function setAddress(parts) {
  try {
    history.replaceState(null, "", `#${new URLSearchParams(parts)}`);
  } catch {
    // A sandboxed frame has no history, and the page works without.
  }
}

function showTask(place, name, leaf) {
  const task = tasks[place];
  articles.forEach((article, i) => (article.hidden = i !== place));
  document.querySelectorAll("[data-task]").forEach((tab, i) => (tab.ariaCurrent = i === place ? "page" : null));
  if (!task?.candidates.length) return;
  if (!views.has(task)) views.set(task, taskView(articles[place], task));
  const candidate = task.candidates.find((one) => one.name === name) ?? task.candidates[0];
  const node = task.leaves.find((one) => one.id === leaf);
  const target = views.get(task)(candidate, node);
  if (node) target.focus();
}

function followAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const place = tasks.findIndex((task) => task.id === parts.get("task"));
  showTask(Math.max(place, 0), parts.get("candidate"), parts.get("leaf"));
}

document.querySelectorAll("[data-task]").forEach((tab, place) => {
  tab.addEventListener("click", () => {
    showTask(place);
    setAddress({ task: tasks[place].id });
  });
});

const theme = document.getElementById("theme");
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
function setTheme(dark) {
  theme.ariaPressed = dark;
  document.documentElement.style.colorScheme = dark ? "dark" : "light";
}
theme.addEventListener("click", () => setTheme(theme.ariaPressed !== "true"));
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
setTheme(prefersDark.matches);

addEventListener("hashchange", followAddress);
followAddress();
