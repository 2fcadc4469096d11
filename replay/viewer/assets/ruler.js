// The top of the timeline: times, and a filmstrip of the branch that is shown.

import {clamp, clock} from "./format.js";
import {thumbnail} from "./moment.js";

export const rulerHeight = 66;
const stripTop = 24, stripHeight = 40, maxCached = 400;
const intervals = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200, 86400]; // seconds

export function drawTimes(g, span, {rate, no_log: noLog}) {
  const least = 84 / span.scale; // frames between labels
  const inFrames = noLog || least < rate / 3;
  const decade = 10 ** Math.max(0, Math.floor(Math.log10(least)));
  const every = inFrames ? decade * [1, 2, 5, 10].find(n => n * decade >= least)
    : rate * (intervals.find(s => s * rate >= least) ?? 86400 * Math.ceil(least / rate / 86400));
  const minor = inFrames && every < 5 ? every : 5;
  g.font = "10px ui-monospace, Menlo, Consolas, monospace";
  for (let i = Math.ceil(span.start / every * minor - 1e-9); i * every / minor <= span.start + span.frames; i++) {
    const frame = i * every / minor, x = Math.round(span.x(frame)), major = i % minor === 0;
    g.fillStyle = major ? "#9199a8" : "#3a414e";
    g.fillRect(x, major ? 7 : 16, 1, major ? 13 : 4);
    const label = inFrames ? String(Math.round(frame)) : clock(frame / rate);
    if (major && x + 5 + g.measureText(label).width < span.width) g.fillText(label, x + 5, 14);
  }
}

// A Filmstrip fetches its pictures one at a time, and only while the deck has nothing better to do.
export class Filmstrip {
  #pictures = new Map(); // by URL; null where there is none
  incomplete = false; // a picture was lacking when it was last drawn
  #loading = false;
  #aspect; // that of the first picture

  constructor(deck, redraw) {
    this.deck = deck;
    this.redraw = redraw;
  }

  draw(g, span) {
    const {deck} = this, left = Math.max(0, span.x(0)), right = Math.min(span.width, span.x(deck.length));
    this.incomplete = false;
    g.save();
    g.beginPath();
    g.roundRect(left, stripTop, right - left, stripHeight, 4);
    g.clip();
    g.fillStyle = "#1b1f27";
    g.fill();
    // Pictures stand for powers of two of frames, so that zooming reuses them.
    const width = Math.round(stripHeight * (this.#aspect ?? 4 / 3));
    const grain = 2 ** Math.max(0, Math.floor(Math.log2(width / span.scale)));
    const paths = deck.tree.path(deck.branch);
    for (let x = span.x(0) + Math.floor((left - span.x(0)) / width) * width; x < right; x += width) {
      const frame = Math.min(Math.round(span.frameAt(x + width / 2) / grain), Math.floor(deck.length / grain)) * grain;
      const owner = paths.findLast(({to}) => frame <= to)?.branch;
      const picture = owner && this.#picture(thumbnail(deck.recording, owner, frame, frame + grain));
      if (picture) g.drawImage(picture, Math.round(x), stripTop, width, stripHeight);
      g.fillStyle = "#2b303a";
      g.fillRect(Math.round(x) + width - 1, stripTop, 1, stripHeight);
    }
    g.restore();
  }

  #picture(url) {
    const {shown, scrubbing, gone, onAir, job} = this.deck, busy = scrubbing || gone || onAir && job.job === "play";
    if (this.#pictures.has(url)) return this.#pictures.get(url);
    this.incomplete = true;
    if (!this.#loading && !busy && shown?.pixels.length) this.#load(url);
  }

  async #load(url) {
    this.#loading = true;
    let picture = null;
    try {
      const response = await fetch(url);
      if (response.status === 200) picture = await createImageBitmap(await response.blob(), {resizeHeight: 2 * stripHeight, resizeQuality: "high"});
      if (picture) this.#aspect ??= clamp(picture.width / picture.height, 1, 1.6);
    } catch {
      // The stage says so if the server has gone.
    }
    if (this.#pictures.size >= maxCached) this.#pictures.delete(this.#pictures.keys().next().value);
    this.#pictures.set(url, picture);
    this.#loading = false;
    this.redraw();
  }
}
