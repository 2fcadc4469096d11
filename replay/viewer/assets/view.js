// Which branches the page shows: one page of those that a filter picks, and those that it is using.
// The server sends only these, however many the recording has.

export const pageSize = 200;

export class View {
  serial = 0; // of the view that was sent last
  choice = {first: 0, where: "", sort: "", reverse: false};
  #deck;
  #compared; // an identity
  #sent;

  constructor(deck) {
    this.#deck = deck;
  }

  // compared is the branch that plots show beside the open one, if there is one.
  get compared() {
    const branch = this.#deck.tree.withIdentity(this.#compared);
    return branch === this.#deck.current ? undefined : branch;
  }

  compare(branch) {
    this.#compared = branch?.identity;
    this.send();
    this.#deck.emit("tree");
  }

  choose(changes) {
    const before = this.choice;
    this.choice = {...before, ...changes};
    const unsent = this.send();
    if (!unsent) return;
    this.choice = before;
    this.#deck.say(unsent, true);
  }

  keeps(name) { return this.#sent.keep.includes(name); }

  // next returns the view that the connection starts with.
  next() {
    this.#sent = this.#wanted();
    return {...this.#sent, serial: this.serial};
  }

  // send tells the server of any change, and returns why it could not.
  send() {
    const wanted = this.#wanted();
    if (JSON.stringify(wanted) === JSON.stringify(this.#sent)) return undefined;
    const unsent = this.#deck.send({type: "view", view: {...wanted, serial: this.serial + 1}});
    if (!unsent) {
      this.serial++;
      this.#sent = wanted;
    }
    return unsent;
  }

  #wanted() {
    const {identity, branch, recordingJob} = this.#deck;
    return {...this.choice, limit: pageSize, keep: [identity, branch, this.#compared, recordingJob?.branch].filter(Boolean)};
  }
}
