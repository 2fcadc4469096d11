// The stretch of frames that the timeline shows, and where each falls across its width.

import {clamp} from "./format.js";

const margin = 16; // pixels at each side
const widestFrame = 24; // pixels, when zoomed all the way in

export class Span {
  width = 0; // in pixels
  total = 1; // frames that can be shown
  start = 0;
  frames = 1;

  get whole() { return this.frames >= this.total; }
  get scale() { return Math.max(1, this.width - 2 * margin) / this.frames; }
  get #fewest() { return Math.min(this.total, Math.max(1, this.width / widestFrame)); }

  x(frame) { return margin + (frame - this.start) * this.scale; }
  frameAt(x) { return this.start + (x - margin) / this.scale; }

  setTotal(total) {
    const {whole} = this;
    this.total = Math.max(1, total);
    this.show(this.start, whole ? this.total : this.frames);
  }

  show(start, frames = this.frames) {
    this.frames = clamp(frames, this.#fewest, this.total);
    this.start = clamp(start, 0, this.total - this.frames);
  }

  // zoom keeps one frame where it is. A factor of 0 shows everything.
  zoom(factor, frame) {
    const frames = clamp(this.frames / factor, this.#fewest, this.total);
    this.show(frame - (frame - this.start) * frames / this.frames, frames);
  }

  // level runs from 0, for everything, to 1.
  get level() { return Math.log(this.total / this.frames) / Math.log(this.total / this.#fewest) || 0; }
  setLevel(level, frame) { this.zoom(level && this.frames / (this.total * (this.#fewest / this.total) ** level), frame); }

  // reveal turns the page if a frame is out of sight, and reports whether it did.
  reveal(frame) {
    if (frame >= this.start && frame <= this.start + this.frames) return false;
    this.show(frame - this.frames * (frame < this.start ? 0.9 : 0.1));
    return true;
  }
}
