// Reads the story that `data.rs` writes. Whatever repeats is a number there: its place in the pool.

const story = JSON.parse($("story").textContent);
const pooled = (number) => story.pool[number];

// A letter for each lane. A helper's is in upper case.
const STATES = { a: "active", w: "waiting", f: "finished", x: "absent" };

function readStep(trace, index) {
  const [number, line, letters, note, turn, gives, shows, accesses, read] = trace.steps[index];
  const lanes = [...pooled(letters)].map((letter) => ({
    state: STATES[letter.toLowerCase()],
    isHelper: letter !== letter.toLowerCase(),
  }));
  const active = [...lanes.keys()].filter((lane) => lanes[lane].state === "active");
  // A row has a cell for each active lane.
  const readRow = ([about, cells]) => ({
    ...pooled(about),
    cells: new Map(pooled(cells).map((cell, at) => [active[at], pooled(cell)])),
  });
  return {
    index, number, line, turn, read, lanes,
    note: pooled(note),
    gives: pooled(gives).map(readRow),
    shows: pooled(shows).map(readRow),
    accesses: pooled(accesses),
  };
}

function readTurn([number, entry, first, text, lanes, served, read]) {
  return { number, entry, first, read, text: pooled(text), lanes: pooled(lanes), served: pooled(served) };
}

// The last step before `end` that gave a lane the value with this id, and its row there. Steps that were left
// out may have given it since, so the search stops at a gap.
function definition(trace, end, id, lane) {
  for (let index = end - 1; index >= 0; index--) {
    if (index + 1 < trace.steps.length && trace.steps[index + 1][0] !== trace.steps[index][0] + 1) break;
    const givesIt = pooled(trace.steps[index][5]).some(([about]) => pooled(about).id === id);
    const step = givesIt && readStep(trace, index);
    const row = step && step.gives.find((row) => row.id === id && row.cells.has(lane));
    if (row) return { step, row };
  }
  return null;
}

function pictureOf(shelf, element) {
  return story.shelves[shelf]?.items.find((item) => item.element === element)?.picture;
}

function lineOf(program, number) {
  return story.programs[program].lines.find((line) => line[0] === number) ?? [];
}

