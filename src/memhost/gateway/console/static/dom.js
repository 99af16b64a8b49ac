// The only place where elements are made. A string always becomes a text node, never markup.

/** `h("a.chip", {href}, "text", [more])`. Null and false children and attributes are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isGiven(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isGiven));
  return element;
}

/** Fills anew, and gives the focus back to the control's successor. */
export function refill(element, children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  fill(element, children);
  if (focused) focusSuccessor(focused, element);
}

/** If the control has none, the focus stays in its part of the page. */
export function focusSuccessor(gone, within) {
  const identity = (control) =>
    control.dataset.key ?? control.getAttribute("href") ?? control.textContent;
  const controls = [...within.querySelectorAll("a, button, summary, [data-key]")];
  const successor = controls.find((control) => identity(control) === identity(gone));
  if (!successor) within.tabIndex = -1;
  (successor ?? within).focus({ preventScroll: true });
}

const isGiven = (value) => value != null && value !== false;
