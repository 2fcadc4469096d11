// Who gets the keys. A control that was used with the pointer gives them back to the page,
// and one that was reached with Tab keeps them.

import {$} from "./dom.js";

const menus = "select, input[type=range]";

// giveKeysBack must come before any other listener for keys.
export function giveKeysBack(signal) {
  const editor = $("editor");
  let pointed = false;
  editor.addEventListener("pointerdown", () => pointed = true);
  editor.addEventListener("click", ({target}) => pointed && target.closest("button")?.blur());
  editor.addEventListener("change", ({target}) => pointed && target.matches(`${menus}, [type=checkbox]`) && target.blur());

  // Nothing says that a menu was closed unchanged. But an open one keeps its keys to itself,
  // so the first that arrives here is meant for the page.
  addEventListener("keydown", event => {
    if (pointed && event.target.matches?.(menus) && event.key !== "Tab") {
      event.target.blur();
      if (!event.ctrlKey && !event.metaKey && !event.altKey) event.preventDefault();
    }
    pointed = false;
  }, {signal});
  // Esc leaves a menu or a box, however it was reached.
  addEventListener("keyup", ({key, target}) => key === "Escape" && target.matches?.("select, input") && target.blur(), {signal});
}
