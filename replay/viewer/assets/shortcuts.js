// The keyboard shortcuts, and the help that lists them.

import {speeds} from "./deck.js";
import {$, el} from "./dom.js";
import {clamp} from "./format.js";
import {nearest} from "./header.js";
import {isForPage, padKeys} from "./pad.js";

const labels = {" ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc", ShiftRight: "Right Shift"};
const twins = {"=": "+", "_": "-", ",": "<", ".": ">"};

export function bindShortcuts(deck, {timeline, search, roll}, signal) {
  // An action with two keys gets -1 for the first and 1 for the second.
  const shortcuts = [
    [[" "], "Play or pause", () => deck.toggle()],
    [["ArrowLeft", "ArrowRight"], "One frame; with Shift, one second", (way, {shiftKey}) => deck.step(way * (shiftKey ? Math.round(deck.info.rate) : 1))],
    [["r"], "Hold to rewind", () => deck.rewind(true)],
    [["Home", "End"], "Start or end", way => deck.pauseAt(way < 0 ? 0 : deck.length)],
    [["[", "]"], "Previous or next decision", way => deck.toMark(way)],
    [["ArrowUp", "ArrowDown"], "Previous or next branch", way => changeBranch(deck, way)],
    [["<", ">"], "Slower or faster", way => deck.setSpeed(speeds[clamp(speeds.indexOf(deck.speed) + way, 0, speeds.length - 1)])],
    [["-", "+"], "Zoom the timeline, as Ctrl and the wheel do", way => timeline.zoom(2 ** way)],
    [["0"], "Show the whole timeline", () => timeline.zoom(0)],
    [["m"], "Mute", () => deck.mute(!deck.muted)],
    [["l"], "Return to live", () => deck.goLive()],
    [["/"], "Find frames", () => $("find").focus()],
    [["n"], "Next hit; with Shift, the one before", (_, {shiftKey}) => search.toHit(shiftKey ? -1 : 1)],
    [["k"], "Mark this frame", () => $("add-mark").click()],
    [["i"], "Edit inputs", () => $("edit-inputs").click()],
    [["Insert", "Delete"], "Insert or delete the chosen rows", way => roll.open && $(way < 0 ? "roll-insert" : "roll-delete").click()],
    [["p"], "Play from here", () => $("play-here").click()],
    [["b"], "Run the bot from here", () => $("run-bot").click()],
    [["v"], "Verify the branch", () => $("verify").click()],
    [["Escape"], "Stop recording, verifying or keeping", () => deck.stop()],
    [["?"], "This help", () => $("help").showModal()],
  ];

  addEventListener("keydown", event => {
    if (event.key === "?" && $("help").open) return $("help").close();
    const key = twins[event.key] ?? (event.key.length === 1 ? event.key.toLowerCase() : event.key);
    const [keys, , action] = shortcuts.find(([keys]) => keys.includes(key)) ?? [];
    if (!action || !deck.info || !isForPage(event) || key === " " && event.target.matches?.("button, input")) return;
    event.preventDefault();
    if (!event.repeat || keys.length > 1) action(keys.indexOf(key) ? 1 : -1, event);
  }, {signal});
  addEventListener("keyup", ({key}) => key.toLowerCase() === "r" && deck.rewind(false), {signal});
  addEventListener("blur", () => deck.rewind(false), {signal});

  const row = (keys, text) => [el("dt", {}, ...keys.map(key => el("kbd", {}, label(key)))), el("dd", {}, text)];
  $("shortcuts").append(...shortcuts.flatMap(([keys, text]) => row(keys, text)));
  $("shortcuts").append(...row(["Ctrl", "z"], "Undo an edit; with Shift, redo it"));
  const pad = Object.entries(padKeys), capital = word => word[0].toUpperCase() + word.slice(1);
  $("pad-keys").append(
    ...row(pad.slice(0, 4).map(([key]) => key), "Directions"),
    ...pad.slice(4).flatMap(([key, button]) => row([key], `${capital(button)} button`)));
}

const label = key => labels[key] ?? (key.length === 1 ? key.toUpperCase() : key.replace("Key", ""));

function changeBranch(deck, way) {
  const names = [...deck.tree.branches.keys()], name = names[names.indexOf(deck.branch) + way];
  if (name !== undefined) deck.pauseAt(nearest(deck, name), name);
}
