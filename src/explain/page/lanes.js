// The lane grid, and the history of one value.

const SYMBOLS = { active: "●", waiting: "○", finished: "✓", absent: "–", helper: "◐", poison: "☒", wrong: "✗", read: "★" };
const MEANINGS = {
  active: "active: runs this step",
  waiting: "waiting: masked off",
  finished: "finished: left the loop, or ended",
  read: "read by all",
  helper: "helper: runs only for its quad",
  poison: "poison: undefined value",
  wrong: "wrong result",
};

function drawLegend() {
  put($("legend"), Object.entries(MEANINGS).map(([state, meaning]) => html("li", {}, `${SYMBOLS[state]} ${meaning}`)));
}

function wantedBy(run, lane) {
  const element = run.wanted && pooled(run.wanted.elements)[lane];
  if (element === null || element === undefined) return null;
  const image = pictureOf(run.wanted.shelf, element);
  const title = `asks for ${story.shelves[run.wanted.shelf]?.name ?? "descriptor"}[${element}]`;
  return html("span", { class: "wants", title }, `[${element}]`, image && picture(image, title));
}

function drawLane(view, step, lane) {
  const { state, isHelper } = step.lanes[lane];
  const rows = [...step.gives, ...step.shows].filter((row) => row.cells.has(lane));
  const marks = {
    helper: isHelper,
    read: step.read === lane,
    poison: rows.some((row) => row.cells.get(lane).includes("poison")),
    wrong: view.isLast && pooled(view.run.wrong).includes(lane),
  };
  const words = [state, ...Object.keys(marks).filter((mark) => marks[mark])];
  const value = (row) => {
    const text = row.cells.get(lane);
    const isChosen = view.chosen?.id === row.id && view.chosen.lane === lane;
    const attributes = {
      class: "value", id: `value-${lane}-${row.id}`, title: `${row.name} = ${text}`, "data-name": row.name,
      "aria-pressed": isChosen, click: () => choose(isChosen ? null : { id: row.id, lane }),
    };
    const components = text.replace(/^\(|\)$/g, "").split(", ");
    const isColour = row.type === "f32x4" && components.every((each) => each >= 0 && each <= 1);
    const style = `background: color(srgb ${components.slice(0, 3).map(Number).join(" ")})`;
    return html("button", attributes, isColour && html("span", { class: "swatch", style }), components.join("\n"));
  };
  return html(
    "div",
    { class: classes({ lane: true, ...marks }), "data-state": state, role: "group", "aria-label": `Lane ${lane}: ${words.join(", ")}` },
    html("div", { class: "head" }, html("b", {}, lane), wantedBy(view.run, lane)),
    html("div", { class: "state" }, words.map((word) => [SYMBOLS[word], html("span", { class: "word" }, `\u00a0${word}`), " "])),
    rows.map(value),
  );
}

function drawLanes(view, step) {
  const lanes = step.lanes.map((_, lane) => drawLane(view, step, lane));
  const quad = (_, at) => html("div", { class: "quad" }, lanes.slice(4 * at, 4 * at + 4));
  $("lanes").className = classes({ many: lanes.length > 16 });
  put($("lanes"), story.quads ? Array.from({ length: Math.ceil(lanes.length / 4) }, quad) : lanes);
  const names = [...step.gives, ...step.shows].filter((row) => !row.constant).map((row) => row.name).join(", ");
  put($("instruction"), lineOf(view.program, step.line)[2], names && html("small", {}, html("br", {}), `Each active lane shows ${names}`));
}

// A value, the step that gave it, and below that the values which it was made from.
function drawOrigin(view, { step, row }, lane, depth) {
  const source = step.read ?? lane;
  const found = row.from.map((id) => definition(view.trace, step.index, id, source)).filter(Boolean);
  const remark =
    (source !== lane && `, as lane ${source} has it`) ||
    (row.crosses && ", which takes in other lanes' values too") ||
    (found.length < row.from.length && ", and from steps that were left out");
  const item = html(
    "li", {},
    html("code", {}, `${row.name} = ${row.cells.get(lane)}`), ` in lane ${lane}, from `,
    html("button", { click: () => go(step.index, { id: row.id, lane }) }, `step ${step.number + 1}`), ": ",
    html("code", {}, lineOf(view.program, step.line)[2]), remark,
  );
  // Following one of the deepest goes on from there.
  const DEEPEST = 3;
  if (depth < DEEPEST) item.append(html("ul", {}, found.map((each) => drawOrigin(view, each, source, depth + 1))));
  return item;
}

function drawHistory(view, step) {
  if (!view.chosen) return put($("origin"), html("small", {}, "Click a value to see where it came from."));
  const { id, lane } = view.chosen;
  const found = definition(view.trace, step.index + 1, id, lane);
  const isConstant = step.shows.some((row) => row.id === id && row.constant);
  put($("origin"), html("h3", {}, "Where it came from"),
    found ? html("ul", {}, drawOrigin(view, found, lane, 0)) : isConstant ? "It is a constant." : "No recorded step gave it.");
}

