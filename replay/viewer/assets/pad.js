// Reads what a person holds on the keyboard, a gamepad or the pad in the page.

import {$, drag} from "./dom.js";

// Keys go by their place on the keyboard, so that they lie together in any layout.
export const padKeys = {
  ArrowUp: "up", ArrowDown: "down", ArrowLeft: "left", ArrowRight: "right",
  KeyX: "a", KeyZ: "b", KeyS: "x", KeyA: "y", KeyQ: "l", KeyW: "r", Enter: "start", ShiftRight: "select",
};

// In the order of the standard gamepad's buttons.
const gamepadButtons = ["b", "a", "y", "x", "l", "r", "l2", "r2", "select", "start", "l3", "r3", "up", "down", "left", "right"];

export function readPad(deck, signal) {
  const keys = new Set(), touched = new Set();
  let gamepad = [], sent = "", polling;

  function send() {
    const held = [...new Set([...keys, ...touched, ...gamepad])].sort();
    if (sent !== String(held)) deck.press(held);
    sent = String(held);
  }

  addEventListener("keydown", event => {
    const button = padKeys[event.code];
    if (!button || !deck.onAir || !isForPage(event)) return;
    event.preventDefault();
    event.stopImmediatePropagation(); // it is no shortcut now
    keys.add(button);
    send();
  }, {signal});
  addEventListener("keyup", event => keys.delete(padKeys[event.code]) && send(), {signal});
  addEventListener("blur", () => {
    keys.clear();
    send();
  }, {signal});

  // Nobody is playing a game that cannot be seen.
  document.addEventListener("visibilitychange", () => {
    if (document.hidden && deck.onAir && deck.moving && deck.job.job === "play") deck.toggle();
  }, {signal});

  for (const element of $("pad").children) {
    const {button} = element.dataset;
    drag(element, {start: () => touched.add(button) && send(), end: () => touched.delete(button) && send()});
    element.oncontextmenu = event => event.preventDefault(); // a long touch
  }

  function poll() {
    polling = deck.onAir && !signal.aborted && requestAnimationFrame(poll);
    gamepad = polling ? Array.from(navigator.getGamepads?.() ?? []).filter(Boolean).flatMap(heldOn) : [];
    send();
  }
  deck.on("state", () => deck.onAir && !polling && poll());
}

function heldOn({buttons, axes: [x, y]}) {
  const stick = [x < -0.5 && "left", x > 0.5 && "right", y < -0.5 && "up", y > 0.5 && "down"];
  return gamepadButtons.filter((_, i) => buttons[i]?.pressed).concat(stick.filter(Boolean));
}

// isForPage reports whether a key is meant neither for the browser nor for a field.
export function isForPage(event) {
  return !event.ctrlKey && !event.metaKey && !event.altKey && !document.querySelector("dialog[open]")
    && !document.activeElement?.matches("input:not([type=checkbox]), select");
}
