// Joins the views. The address says what is shown, so that links, reloading and Back all work.

const { tasks, overview } = JSON.parse(document.getElementById("data").textContent);
const [unknown, taskPlace, overviewPlace] = ["unknown", "task", "overview"].map((id) => document.getElementById(id));
const tabs = document.querySelectorAll("[data-task]");
const views = new Map();

function link(task) {
  task.nodes.forEach((node, place) => {
    node.place = place;
    node.children?.forEach((child) => (task.nodes[child].parent = node));
  });
  task.leaves = task.nodes.filter((node) => !node.children);
  task.result = (candidate, node) => task.evidence[candidate.nodes[node.place]];
  task.isFull = (candidate, node) => ["full", "surprise"].includes(task.result(candidate, node).kind);
  task.points = (candidate, node) =>
    node.children ? candidate.nodes[node.place][0] : task.result(candidate, node).points;
}

/** A task's article, and `show`: a candidate, open at a leaf if given, or who fell short on a leaf. */
function taskView(task) {
  link(task);
  const article = html("article", { class: task.candidates.length === 1 ? "task alone" : "task" }, taskHeading(task));
  if (!task.candidates.length) return { article: fill(article, {}, [html("p", {}, "No candidate was graded.")]) };
  article.append(document.getElementById("panes").content.cloneNode(true));
  const [panel, rankingCard] = [article.querySelector(".candidate"), article.querySelector(".ranking")];
  const address = (candidate, node) => ({ task: task.id, candidate: candidate?.name, leaf: node?.id });
  let origin = null;
  // Null while the panel is about no candidate, and undefined while the filters leave none.
  let current = null;

  const heatMap = heatMapView(article.querySelector(".heatmap"), task, choose, () => ranking.select());
  const ranking = rankingView(rankingCard, task, heatMap, choose, (matching) => {
    // The panel must not go on showing a candidate that the filters have taken away.
    if (current === null || matching.includes(current)) return;
    draw(matching[0]);
    setAddress(address(current), "replaceState");
  });
  if (task.tradeoff) {
    const title = html("h2", {}, `${task.metric} against runtime`);
    rankingCard.after(html("section", { class: "card tradeoff" }, title, tradeoffFigure(task, choose)));
  }

  /** Gives the row to bring into view, if there is one. */
  function draw(candidate, node) {
    current = candidate;
    heatMap.setChosen(candidate, node);
    ranking.setChosen(candidate);
    if (!candidate) return node ? showShortfalls(panel, task, node, choose) : showNobody(panel, "No candidate matches.");
    const follow = (opened) => {
      heatMap.setChosen(candidate, opened);
      setAddress(address(candidate, opened), opened ? "pushState" : "replaceState");
    };
    const reveal = showCandidate(panel, task, candidate, follow, (leaf) => choose(null, leaf));
    if (node) return reveal(node);
    // Unasked, the first shortfall is the most use, and failing that a picture.
    const first = (test) => task.leaves.find((leaf) => test(task.result(candidate, leaf)));
    const telling = first((result) => result.kind !== "full") ?? first((result) => result.plots);
    if (telling) reveal(telling);
  }

  function show(candidate, node, asked) {
    if (candidate && !ranking.includes(candidate)) ranking.reset();
    const row = draw(candidate, node);
    if (!asked) return;
    (row?.firstChild ?? panel).focus({ preventScroll: true });
    bringIntoView(panel, row);
  }

  function choose(candidate, node) {
    if (!panel.contains(document.activeElement)) origin = document.activeElement;
    unknown.hidden = true;
    setAddress(address(candidate, node), "pushState");
    show(candidate, node, true);
  }

  function showNone() {
    draw(null);
    showNobody(panel, "Choose a candidate.");
  }

  panel.addEventListener("keydown", (event) => event.key === "Escape" && origin?.focus());
  return { article, show, showNone };
}

/** The panel's heading stays at its top, so the row is put just under it. */
function bringIntoView(panel, row) {
  const heading = panel.firstChild;
  const box = (element) => element.getBoundingClientRect();
  if (getComputedStyle(panel).position !== "sticky") {
    return scrollBy(0, row ? box(row).top - heading.offsetHeight - 3 : box(panel).top);
  }
  if (row && box(row).bottom > Math.min(innerHeight, box(panel).bottom)) {
    panel.scrollTop = row.offsetTop - heading.offsetHeight - 3;
  }
  // The page moves only if it must, since the pointer is over the heat map.
  const { top, bottom } = box(row ?? panel);
  if (box(panel).top < 0 || Math.min(bottom, top + 300) > innerHeight) panel.scrollIntoView({ block: "nearest" });
}

function hashOf(parts) {
  return `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value != null))}`;
}

function setAddress(parts, how) {
  try {
    if (hashOf(parts) !== (location.hash || "#")) history[how](null, "", hashOf(parts));
  } catch {
    // A sandboxed frame has no history, and the page works without.
  }
}

function go(parts) {
  setAddress(parts, "pushState");
  showAddress(hashOf(parts));
}

/** What the address names and the results lack is said, and nothing is shown in its place. */
function showAddress(hash) {
  const parts = new URLSearchParams(hash.slice(1));
  const lacking = [];
  const find = (noun, items, key) => {
    const found = items.find((one) => one[key] === parts.get(noun));
    if (parts.has(noun) && !found) lacking.push(`There is no ${noun} "${parts.get(noun)}" in these results.`);
    return found;
  };
  const named = parts.has("candidate") || parts.has("leaf");
  const task = parts.has("task") ? find("task", tasks, "id") : overview && !named ? undefined : tasks[0];
  if (task && !views.has(task)) views.set(task, taskView(task));
  const view = views.get(task);
  const [candidate, node] = task ? [find("candidate", task.candidates, "name"), find("leaf", task.leaves, "id")] : [];

  refill(taskPlace, view?.article);
  refill(document.getElementById("task-facts"), task && factList(task.facts));
  if (overviewPlace) overviewPlace.hidden = Boolean(task);
  tabs.forEach((tab) => (tab.ariaCurrent = tasks[tab.dataset.task] === task ? "page" : null));
  unknown.textContent = lacking.join(" ");
  unknown.hidden = !lacking.length;
  scrollTo(0, 0);
  if (parts.has("candidate") && !candidate) return view?.showNone?.();
  const listed = node && task.candidates.length > 1;
  view?.show?.(candidate ?? (listed ? null : task.candidates[0]), node, named && !lacking.length);
}

const theme = document.getElementById("theme");
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function setTheme(dark) {
  theme.ariaPressed = dark;
  document.documentElement.style.colorScheme = dark ? "dark" : "light";
}

/** Reads the reader's choice, after storing it if one is given. */
function storedTheme(choice) {
  try {
    if (choice) localStorage.setItem("sciscore-theme", choice);
    return localStorage.getItem("sciscore-theme");
  } catch {
    return choice; // A sandboxed frame has no storage.
  }
}

function followTheme(choice) {
  const stored = storedTheme(choice);
  setTheme(stored ? stored === "dark" : prefersDark.matches);
}

theme.addEventListener("click", () => followTheme(theme.ariaPressed === "true" ? "light" : "dark"));
prefersDark.addEventListener("change", () => followTheme());
followTheme();

tabs.forEach((tab) => tab.addEventListener("click", () => go({ task: tasks[tab.dataset.task]?.id })));
if (overview) modelsByTasks(overviewPlace.querySelector(".tasks"), tasks, overview, go);
history.scrollRestoration = "manual";
addEventListener("hashchange", () => showAddress(location.hash));
showAddress(location.hash);
