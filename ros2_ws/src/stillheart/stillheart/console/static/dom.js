// Text from topics and bags reaches the page only as text nodes, never as markup.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const renderedKeys = new WeakMap();

/** Rebuild the children only when `data` has changed, which preserves focus and scrolling. */
export function renderChildren(element, data, buildChildren) {
  const key = JSON.stringify(data);
  if (renderedKeys.get(element) === key) return;
  renderedKeys.set(element, key);
  element.replaceChildren(...buildChildren(data));
}

const rootStyle = getComputedStyle(document.documentElement);

export const getColour = (name) => rootStyle.getPropertyValue(`--${name}`);
export const getRemSize = () => parseFloat(rootStyle.fontSize);
export const capitalise = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const formatName = (name) => capitalise(name.replaceAll("_", " "));
