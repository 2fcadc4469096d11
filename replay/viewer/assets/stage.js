// The picture, and what is said over it.

import {comebackForm} from "./comeback.js";
import {$, setText} from "./dom.js";
import {sentence} from "./format.js";

// showStage returns the picture's place on the stage, which tells of its changes.
export function showStage(deck, signal) {
  const stage = $("stage"), picture = $("picture"), g = picture.getContext("2d");
  const place = {width: 0, height: 0, room: {width: 0, height: 0}, onchange() {}};

  // Whole multiples of the screen's pixels keep every pixel the same size, and
  // are used unless they would waste much of the room.
  function fit() {
    const dpr = devicePixelRatio, {room} = place, margin = room.width > 820 ? 16 : 0;
    let {width, height} = picture;
    if (!width || !height) return Object.assign(place, {...room, left: 0, top: 0}).onchange();
    if (deck.info.machine === "SNES" && width >= 2 * height) height *= 2; // its high resolution has half-width pixels
    let scale = dpr * Math.min((room.width - margin) / width, (room.height - margin) / height);
    if (Math.floor(scale) / scale > 0.85) scale = Math.floor(scale);
    [width, height] = [width, height].map(n => Math.round(n * scale) / dpr);
    const [left, top] = [room.width - width, room.height - height].map(n => Math.round(n / 2 * dpr) / dpr);
    Object.assign(picture.style, {width: `${width}px`, height: `${height}px`, left: `${left}px`, top: `${top}px`});
    Object.assign(place, {width, height, left, top}).onchange();
  }
  const observer = new ResizeObserver(([{contentRect: {width, height}}]) => {
    place.room = {width, height};
    fit();
  });
  observer.observe(stage);
  signal.addEventListener("abort", () => observer.disconnect());
  stage.ondblclick = ({target}) => {
    if (target.tagName !== "CANVAS") return;
    if (document.fullscreenElement) document.exitFullscreen();
    else stage.requestFullscreen?.();
  };

  deck.on("frame", () => {
    const {width, height, pixels, branch, frame} = deck.shown;
    if (picture.width !== width || picture.height !== height) {
      Object.assign(picture, {width, height, hidden: !pixels.length});
      fit();
    }
    if (pixels.length) g.putImageData(new ImageData(pixels, width, height), 0, 0);
    Object.assign(picture.dataset, {branch, frame});
  });
  deck.on("state", () => showCurtain(deck));
  deck.on("state tree", () => showCaption(deck));
  showToasts(deck);
  return place;
}

function showCaption({details, shown, draft, inDraft}) {
  const state = details.states?.find(({frame}) => frame === shown?.frame)?.name;
  setText($("caption"), state ?? (draft && inDraft ? "Draft" : ""));
}

function showCurtain({gone, lost, missing, problem, shown, recording, branch}) {
  const error = gone ?? (missing ? `${recording}/${branch} is not in the store: it has been removed, or was never there` : problem)
    ?? (shown?.unplayable && `This recording cannot be played: ${shown.unplayable}`);
  const text = error || (!shown ? "Opening…" : !shown.pixels.length && !shown.world && "This machine has no picture");
  $("curtain").hidden = !text;
  $("curtain").classList.toggle("error", Boolean(error));
  setText($("curtain-text"), text ? sentence(text) : "");
  if (lost && !$("curtain").querySelector("form")) $("curtain").append(comebackForm());
}

function showToasts(deck) {
  const toast = $("toast");
  let timer;
  toast.onclick = () => toast.hidden = true;
  deck.on("say", ({detail: {text, error}}) => {
    Object.assign(toast, {hidden: false, textContent: sentence(text), className: error ? "error" : ""});
    clearTimeout(timer);
    timer = setTimeout(() => toast.hidden = true, error ? 30000 : 8000);
  });
}
