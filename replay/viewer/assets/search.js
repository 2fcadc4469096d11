// The search box: it finds the frames of the open branch at which a condition holds, and marks them on the ruler.

import {$, setText} from "./dom.js";
import {brief, count} from "./format.js";
import {liveRest, readLines} from "./lines.js";
import {firstAfter} from "./tree.js";

const hitColour = "#5ad19a";

export function showSearch(deck, timeline, signal) {
  // Hits are runs of frames, from starts[i] to ends[i]. Through is the last frame that has been searched.
  let search;

  function begin(where) {
    if (search?.failed) setText($("mistake"), "");
    search?.stop.abort();
    search = where && deck.current ? {where, identity: deck.identity, starts: [], ends: [], through: -1, stop: new AbortController()} : undefined;
    goOn();
    show();
  }

  async function goOn() {
    const own = search, branch = deck.current;
    if (!own || own.busy || own.failed || !branch || own.through >= branch.frames || deck.gone) return;
    own.busy = true;
    try {
      const parameters = {branch: `${deck.recording}/${branch.name}`, where: own.where, from: own.through + 1, to: branch.frames};
      await readLines("find", parameters, own.stop.signal, line => add(own, line));
    } catch ({message}) {
      if (own.stop.signal.aborted) return;
      own.failed = true;
      setText($("mistake"), message);
      show();
    }
    setTimeout(() => {
      own.busy = false;
      if (!own.stop.signal.aborted) goOn();
    }, liveRest);
  }

  function add(own, {through, hits}) {
    for (const [first, last] of hits) {
      if (own.ends.at(-1) === first - 1) own.ends.pop();
      else own.starts.push(first);
      own.ends.push(last);
    }
    own.through = through;
    show();
  }

  function show() {
    $("last-hit").hidden = $("next-hit").hidden = !search?.starts.length;
    showCount();
    timeline.redraw();
  }

  function showCount() {
    if (!search || search.failed && !search.starts.length) return setText($("hits"), "");
    const {starts, ends, through} = search, {frames = 0, live} = deck.current ?? {}, i = firstAfter(starts, deck.frame) - 1;
    const done = through >= frames || live && through >= 0 && frames - through < 2 * deck.info.rate;
    const found = deck.frame <= ends[i] ? `${brief(i + 1)} of ${count(starts.length, "hit")}` : count(starts.length, "hit");
    if (done) setText($("hits"), starts.length ? found : "No frame matches");
    else setText($("hits"), `${found} in the first ${Math.floor(100 * Math.max(through, 0) / frames)}%`);
  }

  function toHit(way) {
    if (!search) return;
    const {starts} = search, i = way > 0 ? firstAfter(starts, deck.frame) : firstAfter(starts, deck.frame - 1) - 1;
    if (starts.length) deck.pauseAt(starts.at(i % starts.length));
  }

  $("find-form").onsubmit = event => {
    event.preventDefault();
    const where = $("find").value.trim();
    if (where === search?.where && !search.failed) toHit(1);
    else begin(where);
  };
  $("find").oninput = ({target}) => target.value ? setText($("mistake"), "") : begin("");
  $("last-hit").onclick = () => toHit(-1);
  $("next-hit").onclick = () => toHit(1);
  deck.on("tree", () => search && deck.identity && search.identity !== deck.identity && deck.current ? begin(search.where) : goOn());
  deck.on("state", showCount);
  signal.addEventListener("abort", () => search?.stop.abort());
  timeline.layers.push(g => search && drawHits(g, timeline.span, search));
  return {toHit};
}

// Hits that share a pixel are drawn once, so their number costs nothing.
function drawHits(g, span, {starts, ends}) {
  g.fillStyle = hitColour;
  for (let i = firstAfter(ends, span.frameAt(-2)); i < starts.length && span.x(starts[i]) < span.width;) {
    const left = Math.max(-2, Math.round(span.x(starts[i])) - 1), right = Math.min(span.width, Math.round(span.x(ends[i])) + 1);
    g.fillRect(left, 18, right - left, 5);
    i = Math.max(i + 1, firstAfter(ends, span.frameAt(right)));
  }
}
