// The clock and the buttons that move the playhead.

import {speeds} from "./deck.js";
import {$, drag, el, onChange, setText} from "./dom.js";
import {clock, count} from "./format.js";
import {firstAfter} from "./tree.js";

export function showTransport(deck) {
  $("to-start").onclick = () => deck.pauseAt(0);
  $("back").onclick = () => deck.step(-1);
  $("play").onclick = () => deck.toggle();
  $("forward").onclick = () => deck.step(1);
  $("to-end").onclick = () => deck.pauseAt(deck.length);
  $("last-decision").onclick = () => deck.toMark(-1);
  $("next-decision").onclick = () => deck.toMark(1);
  deck.on("tree", () => {
    const none = deck.info.no_log || deck.tree.markAfter(deck.branch, 0) === undefined;
    $("last-decision").hidden = $("next-decision").hidden = none;
  });
  $("live").onclick = () => deck.goLive();
  $("mute").onclick = () => deck.mute(!deck.muted);
  drag($("rewind"), {start: () => deck.rewind(true), end: () => deck.rewind(false)});
  $("rewind").oncontextmenu = event => event.preventDefault(); // a long touch
  $("speed").append(...speeds.map(speed => el("option", {value: speed}, `${speed}×`)));
  $("speed").onchange = ({target}) => deck.setSpeed(Number(target.value));

  const frame = $("frame");
  frame.onfocus = () => frame.select();
  frame.onkeydown = ({key}) => {
    if (key !== "Enter" && key !== "Escape") return;
    const typed = frame.value.trim();
    frame.blur();
    if (key === "Enter" && typed) deck.goTo(typed);
  };
  frame.onblur = () => frame.value = deck.frame;

  const showButtons = onChange(({moving, mode, muted, speed, live}) => {
    $("play").querySelector("use").setAttribute("href", moving ? "#i-pause" : "#i-play");
    $("play").ariaLabel = moving ? "Pause" : "Play";
    $("mute").querySelector("use").setAttribute("href", muted ? "#i-muted" : "#i-sound");
    $("mute").ariaPressed = muted;
    $("rewind").classList.toggle("on", mode === "rewinding");
    $("speed").value = speed;
    $("live").hidden = !live;
    $("live").classList.toggle("on", mode === "live");
  });
  deck.on("state tree", () => {
    if (!deck.info) return;
    const {moving, mode, muted, speed, info: {rate}} = deck;
    showButtons({moving, mode, muted, speed, live: deck.liveBranch !== undefined && !deck.gone});
    const states = deck.current?.states, nth = firstAfter(deck.tree.marks.get(deck.branch) ?? [], deck.frame);
    setText($("time"), states ? String(Math.max(nth, 1)) : clock(deck.frame / rate, 2));
    setText($("length"), `/ ${states ? count(states, "state") : clock(deck.length / rate, 2)}`);
    if (document.activeElement !== frame) frame.value = deck.frame;
  });
}
