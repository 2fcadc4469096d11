// The rows that the roll shows, and which of them lag. Only those near the view are fetched.

const margin = 100; // rows at each side of the view
const lagRest = 120; // milliseconds of calm before the machine is asked for lag

export class Sheet {
  lagError; // why lag cannot be told
  #deck;
  #changed;
  #identity;
  #version = 0; // counts the edits, so that an answer from before one is dropped
  #window = {first: 1, rows: []};
  #fetching = false;
  #lag = new Map(); // by frame
  #lagTimer;
  #findingLag = false;

  constructor(deck, changed) {
    this.#deck = deck;
    this.#changed = changed;
  }

  row(frame) { return this.#window.rows[frame - this.#window.first]; }
  has(first, last) { return this.#window.version === this.#version && [first, Math.min(last, this.#deck.length)].every(frame => this.row(frame)); }
  lags(frame) { return this.#lag.get(frame); }

  // outdate notes that the entries from a frame on may have changed. The old rows show until the new ones come.
  outdate(from) {
    this.#version++;
    for (const frame of this.#lag.keys()) if (frame >= from) this.#lag.delete(frame);
  }

  // paint shows a stroke before the server has answered.
  paint(first, last, word, held) {
    this.outdate(first);
    for (let frame = first; frame <= last; frame++) {
      const row = this.row(frame);
      if (!row || Boolean(row.buttons?.includes(word)) === held) continue;
      row.buttons = held ? [...row.buttons ?? [], word] : row.buttons.filter(other => other !== word);
      row.edited = true;
    }
  }

  // want fetches what is lacking between two frames. Changed is called as it comes, and should lead to another call.
  want(first, last) {
    const deck = this.#deck;
    if (deck.identity !== this.#identity) {
      this.#identity = deck.identity;
      this.#window = {first: 1, rows: []};
      this.lagError = undefined;
      this.outdate(0);
    }
    last = Math.min(last, deck.length);
    clearTimeout(this.#lagTimer);
    if (!deck.identity || !deck.current || deck.gone || first > last) return;
    if (!this.has(first, last)) this.#fetch(first, last);
    this.#lagTimer = setTimeout(() => this.#findLag(first, last), lagRest);
  }

  rest() { clearTimeout(this.#lagTimer); }

  async #fetch(first, last) {
    if (this.#fetching) return;
    this.#fetching = true;
    const version = this.#version, from = Math.max(1, first - margin);
    const rows = await this.#deck.ask({type: "rows", first: from, last: last + margin}).catch(() => []); // the stage says what is wrong
    if (version === this.#version) this.#window = {first: from, rows, version};
    // The store lags behind a branch that is being recorded, and a damaged log stays so.
    if (from + rows.length <= last) await new Promise(done => setTimeout(done, 250));
    this.#fetching = false;
    this.#changed();
  }

  // The tab's machine finds lag while it has no picture to make, and stops short when it has.
  async #findLag(first, last) {
    const deck = this.#deck, version = this.#version;
    while (first <= last && this.#lag.has(first)) first++;
    while (first <= last && this.#lag.has(last)) last--;
    if (first > last || this.#findingLag || this.lagError || deck.moving || deck.waiting || deck.scrubbing || deck.onAir) return;
    this.#findingLag = true;
    try {
      const lagged = await deck.ask({type: "lag", first, last});
      if (version === this.#version) lagged.forEach((lags, i) => this.#lag.set(first + i, lags));
    } catch ({message}) {
      if (version === this.#version) this.lagError = message;
    }
    this.#findingLag = false;
    this.#changed();
  }
}
