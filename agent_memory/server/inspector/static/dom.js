// Builds elements. A string child always becomes a text node, so stored text cannot become markup.

const SVG = "http://www.w3.org/2000/svg";

/** `el("a.button.small", {href}, "Text")`. The properties are optional, and empty children are skipped. */
export const el = (name, ...rest) => build((tag) => document.createElement(tag), name, rest);
export const svg = (name, ...rest) => build((tag) => document.createElementNS(SVG, tag), name, rest);

function build(create, name, rest) {
  const [tag, ...classes] = name.split(".");
  const node = create(tag || "div");
  const { on = {}, style = {}, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [event, handler] of Object.entries(on)) node.addEventListener(event, handler);
  for (const [property, value] of Object.entries(style)) node.style.setProperty(property, value);
  for (const [attribute, value] of Object.entries(attributes)) {
    if (isPresent(value)) node.setAttribute(attribute, value === true ? "" : value);
  }
  if (classes.length) node.classList.add(...classes);
  return fill(node, rest);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity).filter(isPresent)) node.append(child);
  return node;
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;
