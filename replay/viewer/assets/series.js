// What is known of an expression's results, and the fetching of what is not.

import {liveRest, readLines} from "./lines.js";
import {firstAfter} from "./tree.js";

// A request that replays is kept this short, in frames, so that the next can follow the view.
const mostReplayed = 8192;

// A Series keeps results by the branch that recorded their frames, so forks share those of their
// parents. They come in pieces, {from, through, frames, values}: values[i] holds from frames[i]
// on, and is null where there is no number.
export class Series {
  replays; // whether it needs a machine; undefined until the server has said
  condition = false;
  alone = false; // it is asked for by itself, since it has failed in company
  errors = new Map(); // by the identity of the branch that was asked about
  #pieces = new Map(); // in order, by the identity of their branch

  constructor(expression, tree) {
    this.expression = expression;
    this.tree = tree;
  }

  // stretches returns the parts of a branch's history within a range, from its start on.
  #stretches(name, first, last) {
    return this.tree.path(name).reverse().flatMap(({branch, to}, i) => {
      const from = Math.max(first, i ? branch.fork + 1 : 0);
      if (!branch.identity || from > Math.min(to, last)) return [];
      if (!this.#pieces.has(branch.identity)) this.#pieces.set(branch.identity, []);
      return {from, to: Math.min(to, last), pieces: this.#pieces.get(branch.identity)};
    });
  }

  // each calls visit(from, to, value) for every known run of equal results within a range.
  each(name, first, last, visit) {
    for (const {from, to, pieces} of this.#stretches(name, first, last)) {
      for (const {frames, values, through} of pieces) {
        const end = Math.min(to, through);
        for (let i = Math.max(0, firstAfter(frames, from) - 1); from <= end && frames[i] <= end; i++) {
          visit(Math.max(frames[i], from), Math.min((frames[i + 1] ?? Infinity) - 1, end), values[i]);
        }
      }
    }
  }

  // latest returns the last result that is known within a range, if any is.
  latest(name, first, last) {
    let result;
    this.each(name, first, last, (_from, _to, value) => result = value);
    return result;
  }

  // gap returns the first frames of a range that are not known, with the pieces that they will join.
  gap(name, first, last) {
    for (const stretch of this.#stretches(name, first, last)) {
      let {from, to} = stretch;
      for (const piece of stretch.pieces) {
        if (piece.from <= from) from = Math.max(from, piece.through + 1);
        else to = Math.min(to, piece.from - 1);
      }
      if (from <= to) return {from, to, pieces: stretch.pieces};
    }
    return undefined;
  }
}

// A Tracer fetches what plots lack. Those that replay share one pass, and hold up no others.
export class Tracer {
  #deck;
  #changed;
  #requests = new Map(); // under way, by whether they replay

  constructor(deck, changed) {
    this.#deck = deck;
    this.#changed = changed;
  }

  stop() {
    for (const request of this.#requests.values()) request.stop.abort();
    this.#requests.clear();
  }

  // want starts on what is lacking of some series, in some branches, between two frames.
  // Changed is called as results come, and should lead to another call.
  want(all, branches, first, last) {
    for (const replays of [false, true]) {
      const series = all.filter(s => Boolean(s.replays) === replays), old = this.#requests.get(replays);
      const subject = JSON.stringify([series.map(s => s.expression), branches.map(b => b.identity)]);
      if (old?.subject === subject && old.to >= first && old.from <= last) continue;
      old?.stop.abort();
      this.#requests.delete(replays);
      // Replaying takes a while, so it starts a little before the playhead.
      const near = replays ? Math.max(first, this.#deck.frame - 300) : first;
      const request = plan(series, branches, near, last) ?? plan(series, branches, first, last);
      if (request) this.#fetch(replays, {...request, subject, stop: new AbortController()});
    }
  }

  async #fetch(replays, request) {
    const {branch, from, to, gaps, stop} = request;
    this.#requests.set(replays, request);
    const parameters = [["branch", `${this.#deck.recording}/${branch.name}`], ["from", from], ["to", to], ...gaps.map(g => ["watch", g.series.expression])];
    try {
      await readLines("trace", parameters, stop.signal, line => {
        gaps.forEach((gap, column) => store(gap, column, line));
        this.#changed();
      });
    } catch ({message}) {
      if (stop.signal.aborted) return;
      for (const {series} of gaps) {
        if (gaps.length > 1) series.alone = true;
        else series.errors.set(branch.identity, message);
      }
    }
    const short = gaps.some(({series, piece}) => !piece && !series.errors.size && !series.alone) || branch.live && to === branch.frames;
    if (short) await new Promise(done => setTimeout(done, liveRest));
    if (this.#requests.get(replays) === request) this.#requests.delete(replays);
    this.#changed();
  }
}

// plan picks the earliest gap, and the series that have one there too.
function plan(all, branches, first, last) {
  const gaps = branches.flatMap(branch => all.flatMap(series => {
    const gap = !series.errors.has(branch.identity) && series.gap(branch.name, first, last);
    return gap ? {...gap, series, branch} : [];
  })).sort((a, b) => a.from - b.from);
  if (!gaps.length) return undefined;
  const untried = gaps.find(gap => gap.series.replays === undefined);
  if (untried) return {...untried, to: untried.from, gaps: [untried]}; // one frame tells what kind it is
  const [{branch, from, series}] = gaps, joining = gaps.filter(gap => gap.branch === branch && !gap.series.alone);
  const together = series.alone ? [gaps[0]] : joining.filter(gap => gap.from === from);
  const ends = [...together.map(gap => gap.to), ...joining.filter(gap => gap.from > from).map(gap => gap.from - 1)];
  return {branch, from, to: Math.min(...ends, series.replays && !branch.states ? from + mostReplayed - 1 : Infinity), gaps: together};
}

function store(gap, column, {conditions, replays, through, changes}) {
  const {series, pieces, from} = gap;
  if (through < from) return;
  Object.assign(series, {replays, condition: conditions[column]});
  gap.piece ??= pieces.find(piece => piece.through === from - 1);
  if (!gap.piece) {
    pieces.push(gap.piece = {from, frames: [], values: []});
    pieces.sort((a, b) => a.from - b.from);
  }
  const {frames, values} = gap.piece;
  for (const change of changes) {
    if (values.at(-1) === change[column + 1]) continue;
    frames.push(change[0]);
    values.push(change[column + 1]);
  }
  gap.piece.through = through;
}
