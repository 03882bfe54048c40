// One leaf is marked across all answers. The server holds the truth; this holds what is on screen.
"use strict";

const $ = (id) => document.getElementById(id);
const state = { leaf: 0, at: 0, info: null, version: "", chosen: new Set(), editing: "", edited: false };

// Keys come faster than answers, so each action waits for the one before it. After a failure the
// waiting ones are dropped: they were meant for an answer that never appeared.
let turn = Promise.resolve();
let failures = 0;
function inTurn(action) {
  const known = failures;
  turn = turn.then(() => known === failures && action()).catch((error) => {
    failures += 1;
    tell(error.message, true);
  });
}

async function ask(path, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const address = `leaves${path}${$("anonymous").checked ? "?anonymous" : ""}`;
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server has stopped, and this was not saved. Run sciscore mark again.");
  });
  const reply = await response.json().catch(() => ({ error: `The server failed: ${response.status}` }));
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

function tell(text, isError = false) {
  $("status").textContent = text;
  $("status").className = isError ? "error" : "";
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function numberIn(id) {
  const text = $(id).value.trim().replace(",", ".");
  if (!/^\d*\.?\d+$/.test(text)) throw new Error("Points are a number, such as 2.5.");
  return Number(text);
}

async function openLeaf(number) {
  const [outline, info] = await Promise.all([ask(""), ask(`/${number}`)]);
  document.title = $("task").textContent = `${outline.task}, marked by ${outline.reviewer}`;
  $("leaf").replaceChildren(...outline.leaves.map((one, value) =>
    make("option", { value }, one.left ? one.id : `${one.id} (done)`)));
  $("leaf").value = state.leaf = number;
  await openAnswer(Math.max(0, info.done.indexOf(false)));
}

async function openAnswer(at) {
  const answer = await ask(`/${state.leaf}/${at}`);
  const mark = answer.mark;
  Object.assign(state, { at, version: answer.version, chosen: new Set(mark?.deductions), edited: false });
  const others = answer.count > 1 ? ` (${answer.count} identical answers, marked once)` : "";
  $("who").textContent = (answer.names.slice(0, 6).join(", ") || `Answer ${at + 1}`) + others;
  $("work").innerHTML = answer.html; // The server has escaped or sanitised all of it.
  $("points").value = mark?.points ?? answer.leaf.outOf;
  $("reason").value = mark?.reason ?? "";
  $("earlier").textContent = !mark ? "" : `Marked by ${mark.by}.`
    + (mark.stale ? " The work has changed since: save to confirm." : "")
    + (mark.mixed ? " These students have different marks: saving gives them all this one." : "");
  $("deduction").hidden = true;
  drawLeaf(answer.leaf);
  $("who").focus({ preventScroll: true });
  document.querySelector("main").scrollTop = 0;
  window.scrollTo(0, 0);
  history.replaceState(null, "", `#${state.leaf}`);
  // The server then has the next one ready.
  if (at + 1 < answer.leaf.done.length) ask(`/${state.leaf}/${at + 1}`).catch(() => {});
}

function drawLeaf(info) {
  state.info = info;
  const done = info.done.filter(Boolean).length;
  Object.assign($("progress"), { max: info.done.length, value: done });
  $("tally").textContent = `${done} of ${info.done.length} answers marked`;
  $("requirement").innerHTML = info.requirement;
  if (info.check) $("requirement").append(make("p", { className: "note" }, `A mark here overrides ${info.check}.`));
  $("deductions").replaceChildren(...info.deductions.map((one, at) => make("li", {},
    make("label", {},
      make("input", { type: "checkbox", checked: state.chosen.has(one.id), onchange: () => inTurn(() => toggle(at)) }),
      " ", at < 9 ? make("kbd", {}, String(at + 1)) : "", " ", make("b", {}, `\u2212${one.points}`), ` ${one.reason}`),
    make("button", { onclick: () => editDeduction(one) }, "Edit"))));
  drawTotal();
}

function drawTotal() {
  const lost = state.info.deductions.reduce((sum, one) => sum + one.points * state.chosen.has(one.id), 0);
  const left = Math.max(0, Number($("points").value.replace(",", ".")) - lost);
  $("total").value = `${Number.isNaN(left) ? "?" : Number(left.toFixed(3))} / ${state.info.outOf}`;
}

async function save() {
  const mark = { points: numberIn("points"), reason: $("reason").value, deductions: [...state.chosen] };
  try {
    const reply = await ask(`/${state.leaf}/${state.at}`, { ...mark, seen: state.version });
    Object.assign(state, { version: reply.version, edited: false });
    drawLeaf(reply.leaf);
    tell(`Saved ${$("total").value} for ${$("who").textContent}.`);
  } catch (error) {
    if (error.status === 409) await openAnswer(state.at);
    throw error;
  }
}

async function toggle(at) {
  const deduction = state.info.deductions[at];
  if (!deduction) return;
  if (!state.chosen.delete(deduction.id)) state.chosen.add(deduction.id);
  state.edited = true;
  drawLeaf(state.info);
  await save();
}

// What was typed is saved before the page leaves it.
async function leave(go) {
  if (state.edited) await save();
  await go();
}

async function nextUnmarked() {
  const { done } = await ask(`/${state.leaf}`);
  const later = done.indexOf(false, state.at + 1);
  const at = later < 0 ? done.indexOf(false) : later;
  if (at >= 0) await openAnswer(at);
  else tell(`${$("status").textContent} Every answer to this leaf is marked.`);
}

async function step(by) {
  if (state.at + by in state.info.done) await leave(() => openAnswer(state.at + by));
}

async function saveAndGoOn() {
  await save();
  await nextUnmarked();
}

function giveFullMarks() {
  $("points").value = state.info.outOf;
  $("reason").value = "";
  state.chosen.clear();
  return saveAndGoOn();
}

function editDeduction(one) {
  state.editing = one?.id ?? "";
  $("cost").value = one?.points ?? "";
  $("remark").value = one?.reason ?? "";
  $("deduction").hidden = false;
  $("cost").select();
  if (one) tell("A change reaches everyone who has this deduction. Clear its reason to withdraw it.");
}

async function keepDeduction() {
  const deduction = { id: state.editing, points: numberIn("cost"), reason: $("remark").value };
  const reply = await ask(`/${state.leaf}/deductions`, deduction);
  $("deduction").hidden = true;
  $("who").focus({ preventScroll: true });
  drawLeaf(reply.leaf);
  if (state.editing) tell("Changed for everyone who has it.");
  else await toggle(reply.leaf.deductions.findIndex((one) => one.id === reply.id));
}

async function hideNames(hidden) {
  // Answers are numbered in another order when names are hidden, so the save comes first.
  await leave(() => {
    sessionStorage.anonymous = hidden ? "yes" : "";
    $("anonymous").checked = hidden;
    return openLeaf(state.leaf);
  });
}

const ACTIONS = {
  Enter: saveAndGoOn,
  f: giveFullMarks,
  j: () => step(1),
  k: () => step(-1),
  ArrowRight: () => step(1),
  ArrowLeft: () => step(-1),
  u: () => leave(nextUnmarked),
  h: () => hideNames(!$("anonymous").checked),
};
const FIELDS = { p: () => $("points").select(), r: () => $("reason").focus(), d: () => editDeduction() };

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (key === "Escape") return $("who").focus({ preventScroll: true });
  const isSave = target === $("reason") && key === "Enter" && !event.shiftKey;
  const isTyping = target.matches("textarea, select, input:not([type=checkbox])");
  if ((isTyping && !isSave) || (key === "Enter" && target.matches("button"))) return;
  if (key in FIELDS) FIELDS[key]();
  else if (event.repeat && (key === "Enter" || key === "f")) return; // A held key marks nobody.
  else if (key in ACTIONS) inTurn(ACTIONS[key]);
  else if (/^[1-9]$/.test(key)) inTurn(() => toggle(Number(key) - 1));
  else return;
  event.preventDefault();
});
for (const [id, action] of [["mark", saveAndGoOn], ["deduction", keepDeduction]]) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    inTurn(action);
  };
}
$("mark").oninput = () => {
  state.edited = true;
  drawTotal();
};
$("full").onclick = () => inTurn(giveFullMarks);
$("next").onclick = () => inTurn(() => step(1));
$("previous").onclick = () => inTurn(() => step(-1));
$("add").onclick = () => editDeduction();
$("leaf").onchange = ({ target: { value } }) => inTurn(() => leave(() => openLeaf(Number(value))));
$("anonymous").onchange = ({ target: { checked } }) => {
  $("anonymous").checked = !checked; // Until the page has caught up.
  inTurn(() => hideNames(checked));
};
window.addEventListener("beforeunload", (event) => state.edited && event.preventDefault());

$("anonymous").checked = Boolean(sessionStorage.anonymous);
inTurn(() => openLeaf(Number(location.hash.slice(1)) || 0));
