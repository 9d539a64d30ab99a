// What is on show, and the controls that change it.

const PLAY_MILLISECONDS = 900;
const view = { run: null, program: story.programs.length - 1, trace: null, isLast: true, index: 0, chosen: null };
let player = null;

function go(index, chosen = null) {
  const { steps, length } = view.trace;
  Object.assign(view, { index: Math.max(0, Math.min(index, steps.length - 1)), chosen });
  if (steps.length === 0) return put($("narration"), "No lane of this subgroup runs.");
  const step = readStep(view.trace, view.index);
  const skipped = step.number - (view.index > 0 ? steps[view.index - 1][0] + 1 : 0);
  put($("narration"),
    skipped > 0 && html("i", {}, `${skipped} steps before this one are left out. `),
    step.number === view.trace.culprit && html("strong", {}, "It goes wrong here. "),
    step.note);
  put($("position"), `Step ${step.number + 1} of ${length}`);
  Object.assign($("slider"), { max: steps.length - 1, value: view.index });
  for (const [id, { target }] of Object.entries(MOVES)) $(id)?.setAttribute("aria-disabled", !isMove(target()));
  drawLanes(view, step);
  drawHistory(view, step);
  markCode(view, step);
  markTurn(step);
  drawShelves(step);
}

function choose(chosen) {
  const focused = document.activeElement.id;
  go(view.index, chosen);
  $(focused)?.focus({ preventScroll: true });
}

// Goes to the next step on a line, starting over if there is none.
function goToLine(program, line) {
  if (program !== view.program) show(view.run, program);
  const onLine = [...view.trace.steps.keys()].filter((index) => view.trace.steps[index][1] === line);
  go(onLine.find((index) => index > view.index) ?? onLine[0]);
}

const turnStarts = () => view.trace.turns.map((turn) => readTurn(turn).first).filter((first) => first !== null);
const culprit = () => view.trace.steps.findIndex(([number]) => number === view.trace.culprit);
const isMove = (index) => index >= 0 && index < view.trace.steps.length && index !== view.index;

// Each move's keys, and the step that it goes to. Those that have a button are named for it.
const MOVES = {
  back: { keys: ["ArrowLeft"], target: () => view.index - 1 },
  forward: { keys: ["ArrowRight"], target: () => view.index + 1 },
  "previous-turn": { keys: ["p", "P"], target: () => Math.max(0, ...turnStarts().filter((first) => first < view.index)) },
  "next-turn": {
    keys: ["n", "N"],
    target: () => Math.min(view.trace.steps.length - 1, ...turnStarts().filter((first) => first > view.index)),
  },
  culprit: { keys: ["w", "W"], target: culprit },
  first: { keys: ["Home"], target: () => 0 },
  last: { keys: ["End"], target: () => view.trace.steps.length - 1 },
};

function move({ target }) {
  play(false);
  if (isMove(target())) go(target());
}

function play(isOn) {
  const isOver = () => view.index + 1 >= view.trace.steps.length;
  clearInterval(player);
  if (isOn && isOver()) go(0);
  player = isOn ? setInterval(() => (isOver() ? play(false) : go(view.index + 1)), PLAY_MILLISECONDS) : null;
  put($("play"), isOn ? "Pause" : "Play");
}

function offer(id, options, chosen) {
  put($(id), options.map(([value, text]) => html("option", { value }, text))).value = chosen;
  $(id).parentNode.hidden = options.length < 2;
}

function drawOutcome({ outcome }) {
  $("outcome").hidden = !outcome;
  if (!outcome) return;
  const evidence = outcome.evidence.map(([label, text]) => [html("dt", {}, label), html("dd", {}, text)]);
  $("outcome").className = classes({ failed: outcome.failed });
  put($("outcome"), html("p", {}, html("strong", {}, `${outcome.word}: `), outcome.text), html("dl", {}, evidence));
}

// Shows one program's part in a run: at the step that goes wrong if there is one, else from the start.
function show(run, program) {
  Object.assign(view, { run, program, trace: run.traces[program], isLast: program === story.programs.length - 1 });
  const distinct = (values) => [...new Set(values)].map((value) => [value, value]);
  offer("pattern", distinct(story.cases.filter(({ size }) => size === run.size).map(({ pattern }) => pattern)), run.pattern);
  offer("size", distinct(story.cases.map(({ size }) => size).sort((a, b) => a - b)), run.size);
  offer("program", story.programs.map(({ label }, at) => [at, label]), program);
  put($("subgroup"), `of subgroup ${run.subgroup}`, story.quads && ", in quads of 2 × 2 pixels", run.wanted && "; [n] is the descriptor that a lane asks for");
  put($("notes"), [...story.notes, view.trace.leftOut].filter(Boolean).map((note) => html("li", {}, note)));
  $("culprit").hidden = culprit() < 0;
  $("previous-turn").hidden = $("next-turn").hidden = view.trace.turns.length === 0;
  play(false);
  drawOutcome(run);
  drawCode(view);
  drawTurns(view);
  drawTiles(run);
  drawPlots(run);
  const step = culprit() < 0 ? null : readStep(view.trace, culprit());
  const row = step && [...step.gives, ...step.shows].find((row) => row.cells.has(run.lane));
  go(culprit(), row && { id: row.id, lane: run.lane });
}

function showChosen() {
  const ofSize = story.cases.filter(({ size }) => size === Number($("size").value));
  show(ofSize.find(({ pattern }) => pattern === $("pattern").value) ?? ofSize[0], Number($("program").value));
}

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("select")) return;
  const wanted = Object.values(MOVES).find(({ keys }) => keys.includes(key));
  if (wanted) move(wanted);
  else if (key === " " && !target.matches("button")) play(!player);
  else if (key === "Escape") choose(null);
  else return;
  event.preventDefault();
}

document.title = `${story.title} · lanesim`;
put($("title"), story.title);
put($("about"), story.about);
for (const [id, wanted] of Object.entries(MOVES)) $(id)?.addEventListener("click", () => move(wanted));
for (const id of ["pattern", "size", "program"]) $(id).addEventListener("change", showChosen);
$("theme").addEventListener("change", () => (document.documentElement.style.colorScheme = $("theme").value));
$("play").addEventListener("click", () => play(!player));
$("slider").addEventListener("input", () => move({ target: () => Number($("slider").value) }));
document.addEventListener("keydown", onKey);
drawLegend();
show(story.cases[0], view.program);
