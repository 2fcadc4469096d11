// Draws the branch tree as clips in lanes, with forks, decisions and divergences.

import {verdictSign} from "./format.js";
import {firstAfter} from "./tree.js";

const top = 4, narrowest = 6;
const colours = {clip: "#303848", past: "#31568c", own: "#3f78cf", fork: "#5d6a84", crowded: "#2c3444", lit: "#8fbcff", decision: "#ffc555", state: "#e4e7ec", red: "#ff6161", compared: "#d49cff"};

// Lanes get thinner as they get more.
export const laneHeight = tree => tree.lanes.length <= 5 ? 28 : tree.lanes.length <= 8 ? 20 : 16;
export const lanesHeight = tree => 2 * top + tree.lanes.length * laneHeight(tree);
export const laneTop = (tree, lane) => top + lane * laneHeight(tree);

function extent(span, branch) {
  const left = span.x(branch.fork);
  return [left, Math.max(span.x(branch.frames), left + narrowest)];
}

// branchAt returns the branch whose clip is at a point, or just beside it.
export function branchAt(tree, span, x, y) {
  const lane = tree.lanes[Math.floor((y - top) / laneHeight(tree))] ?? [];
  const within = slack => lane.find(branch => {
    const [left, right] = extent(span, branch);
    return x >= left - slack && x <= right + slack;
  });
  return within(0) ?? within(5);
}

export function drawLanes(g, deck, span, scroll, height) {
  const {tree} = deck, pitch = laneHeight(tree), h = pitch - 4;
  const path = new Map(tree.path(deck.branch).map(({branch, to}) => [branch, to]));
  g.translate(0, -scroll);
  for (const branch of tree.branches.values()) drawFork(g, tree, span, branch, false);
  g.font = `${pitch > 16 ? 11 : 10}px system-ui, "Liberation Sans", sans-serif`;
  g.textBaseline = "middle";
  for (const branch of tree.branches.values()) {
    const y = laneTop(tree, branch.lane), [from, to] = extent(span, branch);
    const left = Math.max(from, -8), right = Math.min(to, span.width + 8);
    if (right < left || y + pitch < scroll || y > scroll + height) continue;
    g.save();
    g.beginPath();
    g.roundRect(left, y, right - left, h, 3);
    g.fillStyle = branch.name === deck.branch ? colours.own : colours.clip;
    g.fill();
    g.clip();
    if (path.has(branch) && branch.name !== deck.branch) {
      g.fillStyle = colours.past;
      g.fillRect(left, y, Math.max(0, span.x(path.get(branch)) - left), h);
    }
    const diverged = tree.divergences.get(branch.name);
    if (diverged) {
      g.fillStyle = colours.red + "55";
      g.fillRect(Math.max(left, span.x(diverged)), y, span.width + 16, h);
    }
    if (branch.live) {
      g.fillStyle = colours.red;
      g.fillRect(right - 3, y, 3, h);
    }
    g.fillStyle = path.has(branch) ? "#fff" : "#aab2c0";
    if (right - left > 34) g.fillText(branch.name + verdictSign(branch), Math.max(left, 0) + 6, y + (pitch > 20 ? h / 2 - 2 : h / 2));
    g.restore();
    drawMarks(g, span, tree.marks.get(branch.name) ?? [], branch.fork, y + h, pitch > 20 ? 4 : 3, deck.info.no_log ? colours.state : colours.decision);
    if (branch === deck.view.compared) {
      g.strokeStyle = colours.compared;
      g.strokeRect(left + 0.5, y + 0.5, right - left - 1, h - 1);
    }
    if (diverged) drawDivergence(g, span.x(diverged), y, h);
  }
  for (const branch of tree.branches.values()) drawForkPoint(g, tree, span, branch, path.has(branch) || branch.parent === deck.branch);
  for (const branch of path.keys()) drawFork(g, tree, span, branch, true);
}

function drawFork(g, tree, span, branch, lit) {
  const parent = tree.branches.get(branch.parent), x = Math.round(span.x(branch.fork));
  if (!parent || x < -2 || x > span.width) return;
  const from = laneTop(tree, parent.lane + 1) - 4;
  g.fillStyle = lit ? colours.lit : laneHeight(tree) > 20 ? colours.fork : colours.crowded;
  g.fillRect(x, from, lit ? 2 : 1, laneTop(tree, branch.lane + 1) - 6 - from);
}

function drawForkPoint(g, tree, span, branch, lit) {
  const parent = tree.branches.get(branch.parent);
  if (!parent) return;
  g.fillStyle = lit ? colours.lit : colours.fork;
  g.beginPath();
  g.arc(Math.round(span.x(branch.fork)) + 0.5, laneTop(tree, parent.lane + 1) - 4, laneHeight(tree) > 20 ? 3 : 2, 0, 2 * Math.PI);
  g.fill();
}

// Marks that would overlap are drawn once, so their number costs nothing.
function drawMarks(g, span, marks, from, y, radius, colour) {
  g.fillStyle = colour;
  g.beginPath();
  for (let i = firstAfter(marks, Math.max(from - 1, span.frameAt(-radius))); i < marks.length;) {
    const x = span.x(marks[i]);
    if (x > span.width + radius) break;
    g.moveTo(x - radius, y);
    g.lineTo(x, y - 1.4 * radius);
    g.lineTo(x + radius, y);
    i = Math.max(i + 1, firstAfter(marks, span.frameAt(x + radius)));
  }
  g.fill();
}

function drawDivergence(g, x, y, h) {
  g.fillStyle = colours.red;
  g.fillRect(x - 1, y - 2, 2, h + 4);
  g.beginPath();
  g.arc(x, y + h / 2, 6, 0, 2 * Math.PI);
  g.fill();
  g.fillStyle = "#000";
  g.fillRect(x - 0.75, y + h / 2 - 3.5, 1.5, 4.5);
  g.fillRect(x - 0.75, y + h / 2 + 2, 1.5, 1.5);
}
