// Keeps the deck up with what others do to the branch that it shows.

// followBranch is called after each change to the tree, with the lane that the branch had
// before it. It reports whether there is still a branch to show.
export function followBranch(deck, had) {
  const same = deck.tree.withIdentity(deck.identity), named = deck.current, own = deck.recorded === deck.branch;
  if (same && same !== named) {
    deck.say(`${deck.branch} is now named ${same.name}`);
    deck.branch = same.name;
    deck.refresh();
  } else if (same && had?.live && !same.live && !own) {
    deck.say(`The recorder of ${same.name} has ended, at frame ${same.frames}`);
  } else if (!same && named?.identity) {
    const listedAtLast = own && !deck.identity; // a job's branch is shown before the store lists it
    if (deck.identity) deck.say(`${deck.branch} was removed, and this is a new branch of that name`);
    deck.identity = named.identity;
    if (!listedAtLast) {
      deck.decided = {};
      deck.pauseAt(deck.frame);
    }
  }
  return Boolean(deck.current);
}
