// Draws the roll: a row a frame, and a column a button.

import {padLabels} from "./inspector.js";
import {markColour} from "./marks.js";

export const headHeight = 20, gutter = 66; // the gutter holds the frames' numbers
const order = ["up", "down", "left", "right", "select", "start", "y", "b", "x", "a", "l", "r", "l2", "r2", "l3", "r3"];
const labels = {...padLabels, select: "Se", start: "St"};
const font = size => `${size}px system-ui, "Liberation Sans", sans-serif`;
const colours = {
  text: "#9199a8", now: "#fff", grid: "#1d2129", stripe: "#ffffff07", chosen: "#6ea8ff30", lag: "#4a1d22", lagText: "#ff8d8d",
  held: "#3f78cf", edited: "#ffc555", onEdited: "#221800",
};

// A Grid says where the cells are. Top is the frame, with a fraction, of the first row in view.
export class Grid {
  gutter = gutter;
  width = 0;
  height = 0;
  top = 1;
  player = 0;
  buttons = [];
  pitch = matchMedia("(pointer: coarse)").matches ? 26 : 18;

  offer(buttons) { this.buttons = order.filter(button => buttons.includes(button)); }
  get column() { return (this.width - gutter) / this.buttons.length; }
  get rows() { return this.height / this.pitch; }
  get first() { return Math.floor(this.top); }
  get last() { return Math.floor(this.top + this.rows); }
  y(frame) { return Math.round((frame - this.top) * this.pitch); }
  frameAt(y) { return Math.floor(this.top + y / this.pitch); }
  buttonAt(x) { return this.buttons[Math.floor((x - gutter) / this.column)]; }

  // word returns how an input script writes a button of the pad that is shown.
  word(button) { return this.player ? `${this.player + 1}:${button}` : button; }
}

export function drawHead(g, grid) {
  Object.assign(g, {font: font(10), textAlign: "right", textBaseline: "middle", fillStyle: colours.text});
  g.fillText("Frame", gutter - 10, headHeight / 2);
  g.textAlign = "center";
  grid.buttons.forEach((button, i) => g.fillText(labels[button], gutter + (i + 0.5) * grid.column, headHeight / 2));
}

export function drawRows(g, grid, deck, sheet, chosen) {
  const {pitch, width} = grid, last = Math.min(grid.last, deck.length);
  const marked = new Set(deck.details.marks?.map(({frame}) => frame).filter(frame => !(frame > deck.draft?.fork)));
  g.textBaseline = "middle";
  for (let frame = grid.first; frame <= last; frame++) {
    const y = grid.y(frame), row = sheet.row(frame), lags = sheet.lags(frame);
    const fill = (colour, x = 0, w = width) => {
      g.fillStyle = colour;
      g.fillRect(x, y, w, pitch);
    };
    if (lags || frame % 10 >= 5) fill(lags ? colours.lag : colours.stripe);
    if (frame >= chosen.first && frame <= chosen.last) fill(colours.chosen);
    if (row?.edited) fill(colours.edited, 0, 3);
    if (marked.has(frame)) fill(markColour, 4, 3);
    Object.assign(g, {font: "11px ui-monospace, Menlo, Consolas, monospace", textAlign: "right"});
    g.fillStyle = frame === deck.frame ? colours.now : lags ? colours.lagText : colours.text;
    g.fillText(frame, gutter - 10, y + pitch / 2 + 0.5, gutter - 18);
    if (row) drawCells(g, grid, row, y);
  }
  g.fillStyle = colours.grid;
  for (let i = 0; i < grid.buttons.length; i++) g.fillRect(Math.round(gutter + i * grid.column), 0, 1, grid.y(last + 1));
  Object.assign(g, {font: font(11), textAlign: "left", fillStyle: colours.text, strokeStyle: colours.now});
  g.fillText("+ Add a frame", gutter + 6, grid.y(deck.length + 1) + pitch / 2);
  g.strokeRect(0.5, grid.y(deck.frame) + 0.5, width - 1, pitch - 1);
}

function drawCells(g, grid, {buttons = [], hex, edited, writes}, y) {
  const {column, pitch} = grid;
  Object.assign(g, {font: font(9), textAlign: "center"});
  if (writes || hex || buttons.includes("reset") || buttons.includes("power")) g.fillText("•", gutter - 5, y + pitch / 2); // more than the columns show
  grid.buttons.forEach((button, i) => {
    if (!buttons.includes(grid.word(button))) return;
    const left = Math.round(gutter + i * column) + 2, right = Math.round(gutter + (i + 1) * column) - 1;
    g.fillStyle = edited ? colours.edited : colours.held;
    g.fillRect(left, y + 1, right - left, pitch - 2);
    g.fillStyle = edited ? colours.onEdited : colours.now;
    g.fillText(labels[button], (left + right) / 2, y + pitch / 2 + 0.5);
  });
}

// drawDraft veils the part of the filmstrip that the draft has left behind.
export function drawDraft(g, span, {fork, frames}, branchEnd) {
  const left = Math.max(0, span.x(fork)), right = end => Math.max(0, Math.min(span.width, span.x(end)) - left);
  g.fillStyle = "#101216c0";
  g.fillRect(left, 24, right(Math.max(frames, branchEnd)), 40);
  g.fillStyle = colours.edited;
  g.fillRect(left, 61, Math.max(2, right(frames)), 3);
}
