// The rendered tile, and the plots of cost against distinct indices.

// `paint` gives each pixel's colour and the mark on it. The subgroup on show is outlined.
function drawTile(run, caption, paint) {
  const SCALE = 16;
  const places = pooled(run.tile.places);
  const [width, height] = [0, 1].map((axis) => SCALE * (1 + Math.max(...places.map((place) => place[axis]))));
  const canvas = html("canvas", { width, height, role: "img", "aria-label": caption });
  const context = canvas.getContext("2d");
  Object.assign(context, { font: `bold ${SCALE}px sans-serif`, textAlign: "center", textBaseline: "middle" });
  places.forEach(([x, y], at) => {
    const [colour, mark] = paint(at);
    context.fillStyle = colour;
    context.fillRect(x * SCALE, y * SCALE, SCALE, SCALE);
    context.fillStyle = "#fff";
    if (mark) context.fillText(mark, (x + 0.5) * SCALE, (y + 0.55) * SCALE);
  });
  const own = places.slice(run.tile.start, run.tile.start + run.size);
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
    const along = own.map((place) => place[axis] * SCALE);
    return [Math.min(...along), Math.max(...along) + SCALE];
  });
  for (const [strokeStyle, lineWidth] of [["#000", 4], ["#fff", 2]]) {
    Object.assign(context, { strokeStyle, lineWidth }).strokeRect(left + 1, top + 1, right - left - 2, bottom - top - 2);
  }
  return html("figure", {}, canvas, html("figcaption", {}, caption));
}

function drawTiles(run) {
  $("tile-section").hidden = !run.tile;
  if (!run.tile) return;
  const captions = run.tile.images.length > 1 ? ["Expected", "Actual"] : ["Result"];
  const images = run.tile.images.map((image) => pooled(image)?.match(/.{6}/g));
  const special = { poison: ["#606", "?"], absent: ["#888", "·"] };
  const tiles = images.map((pixels, at) =>
    pixels
      ? drawTile(run, captions[at], (place) => special[pixels[place]] ?? [`#${pixels[place]}`])
      : html("figure", {}, html("figcaption", {}, `${captions[at]}: none, since the program faults`)));
  const differing = new Set(pooled(run.tile.differing));
  const caption = differing.size ? `Difference: ${differing.size} wrong` : "Difference: none";
  const difference = images.length > 1 && images.every(Boolean) &&
    drawTile(run, caption, (place) => (differing.has(place) ? ["#c22", "×"] : ["#222"]));
  put($("tiles"), tiles, difference);
  put($("tile-output"), `${run.tile.output}; the outline is this subgroup`);
}

function drawPlot(costs, key, caption, top, unit, here) {
  const [LEFT, RIGHT, TOP, BOTTOM] = [44, 290, 12, 130];
  const most = costs.at(-1).distinct;
  const x = (distinct) => LEFT + 8 + ((RIGHT - LEFT - 8) * (distinct - 1)) / Math.max(most - 1, 1);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / top;
  const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
  const point = (cost) => {
    const place = { cx: x(cost.distinct), cy: y(cost[key]) };
    const title = svg("title", {}, `${cost.distinct} distinct: ${cost[key]}${unit}`);
    return [svg("circle", { ...place, r: 3 }, title), cost.distinct === here && svg("circle", { ...place, r: 7, class: "here" })];
  };
  const summary = `${caption}: ${costs.map((cost) => `${cost[key]}${unit} at ${cost.distinct}`).join(", ")}`;
  const plot = svg(
    "svg", { viewBox: "0 0 305 165", role: "img", "aria-label": summary },
    svg("path", { class: "axis", d: `M${LEFT} ${TOP}V${BOTTOM}H${RIGHT}` }),
    svg("polyline", { class: "curve", points: costs.map((cost) => `${x(cost.distinct)},${y(cost[key])}`).join(" ") }),
    costs.map(point),
    [0, top].map((value) => label(LEFT - 8, y(value) + 4, "end", `${value}${unit}`)),
    costs.filter((_, at) => costs.length <= 8 || at % 3 === 0).map(({ distinct }) => label(x(distinct), BOTTOM + 16, "middle", distinct)),
    label((LEFT + RIGHT) / 2, BOTTOM + 32, "middle", "distinct indices in the subgroup"),
  );
  return html("figure", {}, html("figcaption", {}, caption), plot);
}

function drawPlots(run) {
  const costs = story.costs.filter((cost) => cost.size === run.size);
  $("plot-section").hidden = costs.length < 2;
  if (costs.length < 2) return;
  const here = run.wanted && new Set(pooled(run.wanted.elements).filter((element) => element !== null)).size;
  put($("plots"),
    drawPlot(costs, "turns", "Loop turns (the ring is this run)", Math.max(1, ...costs.map((cost) => cost.turns)), "", here),
    drawPlot(costs, "used", "Share of lanes that are active", 100, "%", here));
}

