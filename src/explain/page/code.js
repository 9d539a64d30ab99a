// The two listings, the loop's turns, and the descriptors.

// Each program's lines, by number.
let listings = [];

function drawCode(view) {
  listings = story.programs.map(({ lines }, program) => {
    const visited = new Set(view.run.traces[program].steps.map((step) => step[1]));
    const draw = ([number, depth, text], at) => {
      const attributes = {
        class: classes({ line: true, visited: visited.has(number), "after-gap": at > 0 && lines[at - 1][0] + 1 !== number }),
        style: `--depth: ${Math.min(depth, 12)}`,
        click: () => visited.has(number) && goToLine(program, number),
      };
      return [number, html("div", attributes, text)];
    };
    return new Map(lines.map(draw));
  });
  const pane = ({ label }, program) =>
    html("div", {}, html("h3", {}, label), html("div", { class: "listing", tabindex: 0 }, [...listings[program].values()]));
  put($("code"), story.programs.map(pane));
}

function markCode(view, step) {
  for (const line of document.querySelectorAll(".line.current, .line.twin")) line.classList.remove("current", "twin");
  const [, , , twin, source] = lineOf(view.program, step.line);
  const marked = { current: listings[view.program].get(step.line), twin: listings[1 - view.program]?.get(twin) };
  for (const [mark, line] of Object.entries(marked).filter(([, line]) => line)) {
    line.classList.add(mark);
    reveal(line.parentNode, line);
  }
  put($("source"), source);
}

function drawTurns(view) {
  const draw = (turn) => {
    const symbol = (lane) =>
      turn.read === lane ? SYMBOLS.read : turn.served.includes(lane) ? SYMBOLS.active : turn.lanes.includes(lane) ? SYMBOLS.waiting : "·";
    const strip = Array.from({ length: view.run.size }, (_, lane) => html("span", {}, symbol(lane)));
    const click = () => turn.first !== null && go(turn.first);
    return html("li", {}, html("button", { click }, html("span", { class: "strip", "aria-hidden": true }, strip), html("b", {}, `Turn ${turn.number}. `), turn.text));
  };
  $("turn-section").hidden = view.trace.turns.length === 0;
  put($("turns"), view.trace.turns.map(readTurn).map(draw));
  put($("cost"), view.trace.cost);
}

function markTurn(step) {
  [...$("turns").children].forEach((item, turn) => {
    item.firstChild.setAttribute("aria-current", turn === step.turn);
    if (turn === step.turn) reveal($("turns"), item);
  });
}

function drawShelves(step) {
  const draw = ({ name, items, more }, shelf) => {
    const used = step.accesses.filter(([from]) => from === shelf).flatMap(([, elements]) => elements);
    const item = ({ element, picture: image }) =>
      html("figure", { class: classes({ used: used.includes(element) }) },
        image && picture(image, `${name}[${element}]`),
        html("figcaption", {}, `[${element}]`, used.includes(element) && " ◀"));
    return [html("h3", {}, name), html("div", { class: "shelf" }, items.map(item), more > 0 && html("small", {}, `and ${more} more`))];
  };
  $("shelf-section").hidden = story.shelves.length === 0;
  put($("shelves"), story.shelves.map(draw), html("p", {}, html("small", {}, "◀ marks those that this step asks for.")));
}

