// The open branch's named marks: flags on the ruler, and the panel that makes, changes and removes them.

import {$, el, onChange, setText} from "./dom.js";
import {clock} from "./format.js";
import {askFirst, cannotChange, offer} from "./question.js";
import {highlight, row} from "./rows.js";

export const markColour = "#ff8fc7";
const flagTop = 24, flagHeight = 14, widestFlag = 120;

export function showMarks(deck, timeline) {
  const marks = () => deck.details.marks ?? [], list = $("marks");
  $("add-mark").onclick = () => {
    if (!deck.onAir) deck.pauseAt(deck.frame);
    edit(deck, marks().find(({frame}) => frame === deck.frame) ?? {frame: deck.frame});
  };
  const listMarks = onChange(({all, fixed}) => {
    setText($("marks-note"), all.length ? "" : "This branch has no marks.");
    list.replaceChildren(...all.map(mark => row({...mark, fact: clock(mark.frame / deck.info.rate, 2)}, () => deck.pauseAt(mark.frame), ...fixed ? [] : [
      el("button", {className: "link", onclick: () => edit(deck, mark)}, "Edit"),
      el("button", {className: "link", ariaLabel: `Remove ${mark.name}`, onclick: () => remove(deck, mark)}, "Remove"),
    ])));
  });
  deck.on("tree", () => listMarks({all: marks(), fixed: Boolean(cannotChange(deck))}));
  deck.on("tree state", () => {
    offer($("add-mark"), cannotChange(deck) || deck.inDraft && "Keep or discard the draft first", "Name this frame (K)");
    highlight(list, marks().findIndex(({frame}) => frame === deck.frame));
  });
  timeline.layers.push(g => drawFlags(g, timeline.span, marks()));
}

function edit(deck, {name: old, frame, note = ""}) {
  const branch = deck.current, taken = deck.details.marks ?? [];
  const fields = {name: {label: "Name", value: old ?? "", required: true}, note: {label: "Note", value: note}};
  askFirst({title: old ? `The mark at frame ${frame}` : `Mark frame ${frame}`, fields, yes: "Save"}, async typed => {
    const other = taken.find(({name}) => name === typed.name && name !== old);
    if (other) throw new Error(`${other.name} already marks frame ${other.frame}`);
    // A field holds one line, so a note of several stays as it is unless it was typed over.
    await deck.ask({type: "mark", frame, name: typed.name, note: typed.note === note.replace(/[\r\n]/g, "").trim() ? note : typed.note}, branch);
    if (old && old !== typed.name) await deck.ask({type: "unmark", name: old}, branch);
  });
}

function remove(deck, {name, note}) {
  const branch = deck.current;
  askFirst({title: `Remove the mark ${name}?`, text: note, yes: "Remove", danger: true}, () => deck.ask({type: "unmark", name}, branch));
}

// A flag has as much of its name as there is room for before the next.
function drawFlags(g, span, marks) {
  g.save();
  g.font = `10px system-ui, "Liberation Sans", sans-serif`;
  marks.forEach(({name, frame}, i) => {
    const x = Math.round(span.x(frame)), room = Math.min(widestFlag, span.x(marks[i + 1]?.frame ?? Infinity) - x - 2);
    if (x < -widestFlag || x > span.width) return;
    const width = Math.max(5, Math.min(g.measureText(name).width + 8, room));
    const left = x + width > span.width ? x - width : x;
    g.fillStyle = markColour;
    g.fillRect(x - 1, flagTop, 2, 40);
    g.save();
    g.beginPath();
    g.rect(left, flagTop, width, flagHeight);
    g.fill();
    g.clip();
    g.fillStyle = "#24040f";
    if (width > 14) g.fillText(name, left + 4, flagTop + 10.5);
    g.restore();
  });
  g.restore();
}
