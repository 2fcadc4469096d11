// Lists in the inspector, each row of which leads to a moment.

import {el} from "./dom.js";

// row returns a row with a name, a short fact at its right, and perhaps a note and more buttons.
export function row({name, fact, note}, go, ...buttons) {
  const button = el("button", {className: "go", onclick: go}, el("span", {}, name), el("small", {}, fact), ...note ? [el("span", {}, note)] : []);
  return el("li", {}, button, ...buttons);
}

// highlight marks the row at an index as the current one, and returns it if it was not.
export function highlight(list, index) {
  const was = list.querySelector("[aria-current=true]"), is = list.children[index];
  if (was === (is ?? null)) return undefined;
  was?.removeAttribute("aria-current");
  is?.setAttribute("aria-current", true);
  return is;
}
