// Builds elements. Strings only ever become text nodes, so a shader's names cannot become markup.

const $ = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  return put(node, children);
}

// Replaces a node's children. Anything false among them is left out.
function put(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// The names whose conditions hold, as a class attribute.
const classes = (conditions) => Object.keys(conditions).filter((name) => conditions[name]).join(" ");

// Scrolls a box, and never the page, to bring one of its children into view.
function reveal(box, child) {
  const isInView = child.offsetTop >= box.scrollTop && child.offsetTop + child.offsetHeight <= box.scrollTop + box.clientHeight;
  if (!isInView) box.scrollTop = child.offsetTop - box.clientHeight / 2;
}

// A texture's picture: six hexadecimal digits for each texel, row after row.
function picture({ width, texels }, label) {
  const colours = texels.match(/.{6}/g);
  const canvas = html("canvas", { width, height: colours.length / width, role: "img", "aria-label": label });
  const context = canvas.getContext("2d");
  colours.forEach((colour, at) => {
    context.fillStyle = `#${colour}`;
    context.fillRect(at % width, Math.floor(at / width), 1, 1);
  });
  return canvas;
}

