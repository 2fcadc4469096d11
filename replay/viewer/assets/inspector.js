// The panels beside the picture: the input, the bot, and tabs for the rest.

import {$, el, onChange, setText} from "./dom.js";
import {showFacts} from "./facts.js";
import {hex} from "./format.js";
import {showList} from "./list.js";
import {showRAM} from "./ram.js";
import {showStates} from "./states.js";
import {showWorld} from "./world.js";

// U+FE0E keeps phones from drawing an arrow as an emoji.
export const padLabels = {
  up: "▲", down: "▼", left: "◀\ufe0e", right: "▶\ufe0e", a: "A", b: "B", x: "X", y: "Y",
  l: "L", r: "R", l2: "L2", r2: "R2", l3: "L3", r3: "R3", select: "SELECT", start: "START",
};

export function showInspector(deck, place, plots) {
  showInput(deck);
  showBot(deck);
  const panels = {world: showWorld(deck, place), ram: showRAM(deck, plots), states: showStates(deck), branch: showFacts(deck), list: showList(deck)};
  const tabs = [...$("tabs").children];
  let chosen;

  function update() {
    const {shown, details, info} = deck;
    if (!shown && !deck.missing) return;
    const has = {states: details.states, world: shown?.world, ram: shown?.ram, marks: true, branch: true, list: !info.no_log || info.total > 1};
    const offered = ["states", "world", "ram", "branch", "marks", "list"].filter(name => has[name]);
    const open = offered.includes(chosen) ? chosen : offered[0];
    showTabs({offered, open});
    panels[open]?.();
  }
  const showTabs = onChange(({offered, open}) => {
    $("tabs").hidden = false;
    for (const tab of tabs) {
      const {panel} = tab.dataset;
      tab.hidden = !offered.includes(panel);
      tab.ariaSelected = panel === open;
      $(`${panel}-panel`).hidden = panel !== open;
    }
  });
  for (const tab of tabs) {
    tab.onclick = () => {
      chosen = tab.dataset.panel;
      update();
    };
  }
  deck.on("frame tree", update);
}

function showInput(deck) {
  for (const [button, label] of Object.entries(padLabels)) {
    const element = el("span", {hidden: true}, label);
    element.dataset.button = element.style.gridArea = button;
    $("pad").append(element);
  }
  const show = onChange(({input, human, buttons}) => {
    $("pad").hidden = !buttons.length;
    for (const element of $("pad").children) {
      const {button} = element.dataset;
      element.hidden = !buttons.includes(button);
      element.classList.toggle("held", input.buttons?.includes(button) ?? false);
      element.classList.toggle("human", human.buttons?.includes(button) ?? false);
    }
    setText($("input-more"), words(input) || "nothing held");
    setText($("human"), words(human) && `person: ${words(human)}`);
  });
  deck.on("frame", () => show({input: deck.shown.input, human: deck.shown.human, buttons: deck.info.buttons ?? []}));
}

const words = ({buttons = [], hex}) => buttons.concat(hex ? `0x${hex}` : []).join(" ");

function showBot(deck) {
  const showDecisions = onChange(list => $("decisions").replaceChildren(...list.map(({question, options, pick, note}) =>
    el("article", {className: "decision"},
      el("h3", {}, question),
      el("ol", {}, ...options.map((option, i) => el("li", {className: i === pick ? "picked" : ""}, option))),
      el("p", {}, note)))));
  const showWrites = onChange(writes => $("writes").replaceChildren(...writes.map(({region, offset, hex: data}) =>
    el("li", {}, `wrote ${data.replace(/..(?=.)/g, "$& ")} to ${region}+0x${hex(offset, 1)}`))));

  $("decided").onclick = () => deck.pauseAt(deck.decided.frame);
  deck.on("frame", () => {
    const {branch, frame, writes = []} = deck.shown, {decided} = deck;
    // Decisions stay up until the next ones, since a single frame is too short to read in.
    const latest = deck.onAir || decided.frame >= (deck.tree.markAtOrBefore(branch, frame) ?? 0);
    const valid = decided.branch === branch && decided.frame <= frame && latest;
    if (valid || writes.length) $("bot-panel").hidden = false;
    $("decided").hidden = !valid;
    setText($("decided"), valid ? `decided at frame ${decided.frame}` : "");
    $("decisions").classList.toggle("now", decided.frame === frame);
    showDecisions(valid ? decided.list : []);
    showWrites(writes);
  });
}
