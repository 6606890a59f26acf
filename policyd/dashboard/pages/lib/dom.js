// The only code that writes to the document. A string can become nothing but text.

const SVG = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "path"]);
const UNPRINTABLE = /[\0-\x08\x0a-\x1f\x7f-\x9f\u200b\u2028\u2029\ufeff\p{Bidi_Control}]/gu;

const DRAWN = Symbol("what a node was last drawn from");
const memory = new WeakMap();

/** Describes an element, as in h("a.button", {href}, "text"). False and null children are skipped. */
export function h(selector, ...children) {
  const props = isProps(children[0]) ? children.shift() : {};
  return { selector, props, children };
}

/** Gives the same description while `source` and `stamp` last, and that is not drawn again. */
export function remembered(source, stamp, describe) {
  if (memory.get(source)?.stamp !== stamp) memory.set(source, { stamp, description: describe() });
  return memory.get(source).description;
}

/** Changes only what differs, so that focus, selection and scrolling stay where they are. */
export function draw(parent, children) {
  const wanted = identify(children, "", new Map());
  const existing = new Map();
  for (let node = parent.firstChild, after; node; node = after) {
    after = node.nextSibling;
    const id = node[DRAWN]?.id;
    if (wanted.has(id)) existing.set(id, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [id, child] of wanted) {
    const node = existing.get(id) ?? create(child);
    const before = node[DRAWN]?.child;
    if (before !== child) {
      const isHeld = !child.selector && before !== undefined && isSelected(node);
      if (child.selector) update(node, child, before?.props ?? {});
      else if (!isHeld) node.data = printable(child);
      node[DRAWN] = { id, child: isHeld ? before : child };
    }
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

export function isSelected(node) {
  const selection = getSelection();
  return selection.type === "Range" && selection.getRangeAt(0).intersectsNode(node);
}

/** Spells out what could hide or reorder the text around it. */
export function printable(text) {
  return String(text).replace(UNPRINTABLE, spelled);
}

function spelled(character) {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

function isProps(value) {
  return value?.constructor === Object && !value.selector;
}

/** A child is known by its `key`, or else by its place among the arguments. */
function identify(children, path, found) {
  children.forEach((child, index) => {
    if (Array.isArray(child)) identify(child, `${path}${index}.`, found);
    else if (child || child === 0) {
      found.set(`${path}${child.props?.key ?? index} ${child.selector ?? ""}`, child);
    }
  });
  return found;
}

function create({ selector }) {
  if (!selector) return document.createTextNode("");
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  if (classes.length) node.setAttribute("class", classes.join(" "));
  return node;
}

function update(node, { props, children }, before) {
  draw(node, children);
  for (const name in { ...before, ...props }) {
    const value = props[name];
    if (name === "value" || name === "checked") {
      if (node[name] !== value) node[name] = value;
    } else if (value === before[name] || name === "key") continue;
    else if (name.startsWith("on")) node[name] = value;
    else if (name === "style") Object.assign(node.style, value);
    else if (value === undefined || value === null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, printable(value));
  }
}
