// Shows the library or the editor, as the URL says.

import {openEditor} from "./editor.js";
import {openLibrary} from "./library.js";
import {parse} from "./moment.js";

let view;

function route() {
  const moment = parse(location.hash);
  if (moment && view?.goTo?.(moment)) return;
  view?.close();
  view = moment ? openEditor(moment) : openLibrary();
}

addEventListener("hashchange", route);
addEventListener("pageshow", event => event.persisted && route());
addEventListener("pagehide", () => {
  view?.close(); // a page kept for the back button must not keep its machine
  view = undefined;
});
route();
