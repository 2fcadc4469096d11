// The tab's drafts of edited inputs, one for each branch. The server holds and plays them.
// The browser keeps the steps that made each, so that a reload or a lost connection loses none.

const untouched = {edited: false, undo: false, redo: false};
const storageKey = identity => `draft ${identity}`;

export class Drafts {
  #deck;
  #drafts = new Map(); // by the branch's identity: {state, steps, unsaved}
  #saving;

  constructor(deck) {
    this.#deck = deck;
  }

  // state is the server's last word on the draft of the branch that is shown.
  get state() { return this.#drafts.get(this.#deck.identity)?.state ?? untouched; }

  // edit takes a step, and promises whether it was taken. The server takes requests in
  // order, so a seek that follows at once shows the step.
  async edit(step) {
    const deck = this.#deck, draft = this.#drafts.get(deck.identity);
    if (!draft) return false;
    try {
      draft.state = await deck.ask(step);
      draft.steps.push(step);
      draft.unsaved = true;
      clearTimeout(this.#saving);
      this.#saving = setTimeout(() => this.save(), 500);
      return true;
    } catch (error) {
      deck.say(error.message, true);
      return false;
    } finally {
      deck.emit("draft", step);
      deck.emit("state");
    }
  }

  // restore takes the saved steps again, the first time that their branch is shown.
  async restore() {
    const deck = this.#deck, {identity} = deck;
    if (!identity || this.#drafts.has(identity)) return;
    this.#drafts.set(identity, {state: untouched, steps: []});
    const steps = JSON.parse(storage()?.getItem(storageKey(identity)) ?? "[]");
    await Promise.all(steps.map(step => this.edit(step)));
    if (!steps.length || deck.identity !== identity || !deck.draft) return;
    deck.say(`Your draft of ${deck.branch} is back. Edit inputs to keep or discard it`);
    deck.seek(deck.frame);
  }

  // forget follows the keeping of a draft, which the server has then dropped.
  forget(identity) {
    this.#drafts.set(identity, {state: untouched, steps: []});
    storage()?.removeItem(storageKey(identity));
    this.#deck.emit("draft", {});
  }

  save() {
    for (const [identity, draft] of this.#drafts) {
      if (!draft.unsaved) continue;
      draft.unsaved = false;
      try {
        if (draft.state.edited) storage()?.setItem(storageKey(identity), JSON.stringify(draft.steps));
        else storage()?.removeItem(storageKey(identity));
      } catch {
        this.#deck.say("The browser has no room for the draft, so keep it before you leave this page", true);
      }
    }
  }
}

// A browser that is set to keep nothing throws here.
function storage() {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}
