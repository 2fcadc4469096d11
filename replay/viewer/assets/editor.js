// The editor: one recording's deck, and the views that show it.

import {Deck} from "./deck.js";
import {$} from "./dom.js";
import {giveKeysBack} from "./focus.js";
import {showHeader} from "./header.js";
import {showInspector} from "./inspector.js";
import {showMarks} from "./marks.js";
import {link} from "./moment.js";
import {readPad} from "./pad.js";
import {showPlots} from "./plots.js";
import {showRoll} from "./roll.js";
import {showSearch} from "./search.js";
import {bindShortcuts} from "./shortcuts.js";
import {playSound} from "./sound.js";
import {showStage} from "./stage.js";
import {showTimeline} from "./timeline.js";
import {showTransport} from "./transport.js";

export function openEditor(moment) {
  document.body.append($("editor-template").content.cloneNode(true));
  const deck = new Deck(moment), closing = new AbortController(), {signal} = closing;
  giveKeysBack(signal);
  const stage = showStage(deck, signal), timeline = showTimeline(deck, signal);
  const plots = showPlots(deck, timeline, signal), search = showSearch(deck, timeline, signal), roll = showRoll(deck, timeline, signal);
  playSound(deck, signal);
  showInspector(deck, stage, plots);
  showMarks(deck, timeline);
  showHeader(deck);
  showTransport(deck);
  readPad(deck, signal);
  bindShortcuts(deck, {timeline, search, roll}, signal);
  trackURL(deck, signal);
  return {
    goTo(next) {
      if (next.recording !== deck.recording || deck.gone) return false;
      deck.open(next);
      return true;
    },
    close() {
      closing.abort();
      deck.close();
      $("editor").remove();
    },
  };
}

// trackURL keeps the moment in the address bar. Browsers limit how often that may change.
function trackURL(deck, signal) {
  let timer, seen = location.hash;
  addEventListener("hashchange", () => seen = location.hash, {signal});
  deck.on("state", () => {
    timer ??= setTimeout(() => {
      timer = undefined;
      if (signal.aborted || !deck.current || !deck.shown || location.hash !== seen) return;
      const hash = link(deck.recording, deck.branch, deck.mode === "live" ? undefined : deck.frame);
      if (hash !== seen) history.replaceState(null, "", hash);
      seen = location.hash;
    }, deck.moving ? 1000 : 350);
  });
}
