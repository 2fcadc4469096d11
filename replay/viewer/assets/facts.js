// The panel that describes the open branch and its recording, and renames, pins and removes them.

import {$, el, onChange, setText} from "./dom.js";
import {brief, clock, count} from "./format.js";
import {link} from "./moment.js";
import {askFirst, cannotChange, offer} from "./question.js";

// showFacts returns the function that brings the panel up to date.
export function showFacts(deck) {
  const lister = list => onChange(rows => list.replaceChildren(...rows.flatMap(([key, value]) => [el("dt", {}, key), el("dd", {}, value)])));
  const listBranch = lister($("facts")), listRecording = lister($("recording-facts"));
  $("rename-branch").onclick = () => rename(deck, false);
  $("rename-recording").onclick = () => rename(deck, true);
  $("remove-branch").onclick = () => remove(deck, deck.info.total === 1);
  $("remove-recording").onclick = () => remove(deck, true);
  $("pin").onclick = () => deck.ask({type: "pin", pinned: !deck.info.pinned}).catch(({message}) => deck.say(message, true));

  return () => {
    const {current: b, info} = deck;
    listBranch(!b ? [] : [
      ["Name", b.name],
      ["Length", info.no_log ? count(b.states, "state") : `${clock(b.frames / info.rate, 2)}, ${count(b.frames, "frame")}`],
      ...b.parent ? [["Forked from", `${b.parent} at frame ${b.fork}`]] : [],
      ...b.verified ? [["Verified", `It ${b.verified.text}`]] : [],
      ...Object.entries(b.meta ?? {}),
    ]);
    listRecording([
      ["Name", deck.recording],
      ["Branches", brief(info.total)],
      info.no_log ? ["Log", "None: these are imported states"] : ["Frame rate", `${Number(info.rate.toFixed(3))} a second`],
      ["Pinned", info.pinned ? "Yes: the cap neither thins nor evicts it" : "No"],
    ]);
    setText($("pin"), info.pinned ? "Unpin" : "Pin");
    for (const button of $("branch-panel").querySelectorAll("button")) offer(button, cannotChange(deck));
  };
}

// The branch is the one that was open when the question was asked, whatever happens meanwhile.
function rename(deck, whole) {
  const branch = deck.current, old = whole ? deck.recording : branch.name;
  askFirst({title: `Rename ${old}`, fields: {name: {label: "New name", value: old, required: true}}, yes: "Rename"}, async ({name}) => {
    if (name === old) return;
    await deck.ask({type: "rename", name, whole}, branch);
    if (whole) location.replace(link(name, branch.name, deck.frame));
  });
}

function remove(deck, whole) {
  const branch = deck.current, {total, pinned} = deck.info;
  const text = whole ? `The ${pinned ? "pinned " : ""}recording goes, with its ${total === 1 ? "only branch" : count(total, "branch", "branches")}.`
    : `The ${count(branch.frames - branch.fork, "frame")} of its own go. Its forks stay whole.`;
  askFirst({title: `Remove ${whole ? deck.recording : branch.name}?`, text: `${text} This cannot be undone.`, yes: "Remove", danger: true}, async () => {
    // The page may not have heard yet of a branch that was added, so only a question about all of them removes all.
    await deck.ask({type: "remove", whole: whole && total > 1}, branch);
    deck.drafts.forget(branch.identity);
    const next = deck.tree.branches.get(branch.parent) ?? [...deck.tree.branches.values()].find(b => b.name !== branch.name);
    if (whole) location.hash = "";
    else deck.open({branch: next?.name ?? "root", when: String(Math.min(deck.frame, branch.fork || Infinity))});
  });
}
