// The panel that lists imported states by the names of their files.

import {$} from "./dom.js";
import {clamp} from "./format.js";
import {highlight, row} from "./rows.js";

// showStates returns the function that brings the panel up to date.
export function showStates(deck) {
  const list = $("states"), panel = $("states-panel");
  let listed;
  return () => {
    const {states} = deck.details;
    if (states !== listed) list.replaceChildren(...states.map(({name, frame}) => row({name, fact: String(frame)}, () => deck.pauseAt(frame))));
    listed = states;
    const current = highlight(list, states.findIndex(({frame}) => frame === deck.shown?.frame));
    if (!current) return;
    const top = current.offsetTop - panel.offsetTop; // scrollIntoView would move a phone's whole page
    panel.scrollTop = clamp(panel.scrollTop, top + current.offsetHeight - panel.clientHeight, top);
  };
}
