// The input roll's behaviour: scrolling, choosing rows, painting, and what becomes of the draft.

import {$, drag, el, onChange, setText, surface} from "./dom.js";
import {clamp, count} from "./format.js";
import {isForPage} from "./pad.js";
import {askFirst, cannotChange, offer} from "./question.js";
import {drawDraft, drawHead, drawRows, Grid, headHeight} from "./rolldraw.js";
import {Sheet} from "./sheet.js";

// Browsers bound an element's height, so past this many pixels the scroll bar moves the rows faster.
const tallest = 8e6;

export function showRoll(deck, timeline, signal) {
  const grid = new Grid(), sheet = new Sheet(deck, redraw), scroller = $("roll-scroller"), canvas = $("roll-rows");
  const roll = {open: false};
  let pending, followed, chosen, stroke, scrolledTo;

  // The rows that Insert and Delete act on: those that were dragged over, or else the playhead's.
  const chosenRows = () => {
    const [a, b] = chosen?.to === deck.frame ? [chosen.from, chosen.to] : [deck.frame, deck.frame];
    return {first: Math.max(1, Math.min(a, b)), last: Math.max(1, a, b)};
  };
  const cannotEdit = () => (deck.gone || !deck.identity || !deck.current) && "Nothing is open" || deck.job && deck.job.job !== "verify" && "Stop first";
  const lastTop = () => Math.max(1, deck.length + 2 - grid.rows);
  const room = () => Math.min(tallest, (lastTop() - 1) * grid.pitch);

  function redraw() {
    if (!roll.open) return;
    pending ??= requestAnimationFrame(() => {
      pending = undefined;
      if (!signal.aborted && roll.open && deck.info) draw();
    });
  }

  function draw() {
    Object.assign(grid, {width: scroller.clientWidth, height: scroller.clientHeight}).offer(deck.info.buttons);
    $("roll-extent").style.height = `${grid.height + room()}px`;
    const hidden = deck.frame < grid.top || deck.frame + 1 > grid.top + grid.rows;
    if (followed !== deck.frame && hidden && !stroke) grid.top = Math.round(deck.frame - grid.rows / 2);
    followed = deck.frame;
    grid.top = clamp(grid.top, 1, lastTop());
    const offset = (grid.top - 1) / (lastTop() - 1) * room() || 0;
    if (Math.abs(scroller.scrollTop - offset) > 1) {
      scroller.scrollTop = offset;
      scrolledTo = scroller.scrollTop;
    }
    const sized = (element, height) => {
      Object.assign(element.style, {width: `${grid.width}px`, height: `${height}px`});
      return surface(element, grid.width, height);
    };
    sheet.want(grid.first, grid.last);
    drawHead(sized($("roll-head"), headHeight), grid);
    drawRows(sized(canvas, grid.height), grid, deck, sheet, chosenRows());
    canvas.dataset.grid = JSON.stringify({...grid, complete: sheet.has(grid.first, grid.last)}); // for those who cannot read pixels, such as tests
    showTools();
  }

  const listPlayers = onChange(players => {
    $("roll-player").replaceChildren(...Array.from({length: players}, (_, i) => el("option", {}, `Pad ${i + 1}`)));
    $("roll-player").hidden = players < 2;
  });
  function showTools() {
    const {draft, drafts: {state}} = deck, refusal = cannotEdit();
    listPlayers(deck.info.players);
    for (const [id, able] of Object.entries({undo: state.undo, redo: state.redo, insert: true, delete: deck.length > 0, discard: draft})) {
      $(`roll-${id}`).disabled = Boolean(refusal) || !able;
    }
    offer($("roll-keep"), refusal || cannotChange(deck) || !draft && "There are no edits", "Record the draft as a new branch");
    setText($("roll-note"), draft ? `Draft from frame ${draft.fork + 1}` : sheet.lagError ? "Lag is not known." : "Red rows lag.");
    $("roll-note").title = sheet.lagError ?? "";
  }

  function toggle() {
    roll.open = !roll.open;
    $("roll").hidden = !roll.open;
    $("editor").classList.toggle("rolling", roll.open);
    $("edit-inputs").ariaPressed = roll.open;
    followed = undefined;
    sheet.rest();
    redraw();
  }

  // step changes the draft in a way that may move its rows, and then shows the playhead's frame again.
  async function step(request) {
    if (cannotEdit()) return;
    await deck.drafts.edit(request);
    deck.pauseAt(deck.frame);
  }

  // paint goes on with a stroke to a row. The playhead stays if it is in view and past the change, and otherwise comes along.
  function paint(to) {
    const {button, held, at} = stroke, [first, last] = at === undefined ? [to, to] : to > at ? [at + 1, to] : [to, at - 1];
    const stays = deck.frame >= to && deck.frame <= grid.last;
    deck.drafts.edit({type: "paint", first, last, player: grid.player, button, held, joins: at !== undefined});
    deck.pauseAt(stays ? deck.frame : to);
    sheet.paint(first, last, grid.word(button), held);
    stroke.at = to;
  }

  const rowAt = ({clientY}) => grid.frameAt(clientY - canvas.getBoundingClientRect().top);
  drag(canvas, {
    patient: true,
    start(event) {
      const frame = rowAt(event), button = grid.buttonAt(event.clientX - canvas.getBoundingClientRect().left);
      if (frame > deck.length) {
        if (frame === deck.length + 1) step({type: "insert", first: frame, last: frame}).then(() => deck.pauseAt(frame));
      } else if (!button) {
        stroke = {};
        chosen = {from: event.shiftKey ? (chosen?.to === deck.frame ? chosen.from : deck.frame) : frame, to: frame};
        deck.pauseAt(frame);
      } else if (sheet.row(frame) && !cannotEdit()) {
        stroke = {button, held: !sheet.row(frame).buttons?.includes(grid.word(button))};
        paint(frame);
      }
    },
    move(event) {
      if (!stroke) return;
      const frame = clamp(rowAt(event), Math.max(1, grid.first - 1), Math.min(deck.length, grid.last + 1));
      grid.top = clamp(grid.top, frame + 1 - grid.rows, frame); // past an edge, the rows move along
      if (stroke.button && frame !== stroke.at) paint(frame);
      else if (!stroke.button && frame !== chosen.to) deck.pauseAt(chosen.to = frame);
    },
    end: () => stroke = undefined,
  });
  scroller.onscroll = () => {
    if (scroller.scrollTop !== scrolledTo) grid.top = 1 + (scroller.scrollTop / room() || 0) * (lastTop() - 1);
    scrolledTo = undefined;
    redraw();
  };

  $("edit-inputs").onclick = toggle;
  for (const type of ["undo", "redo", "discard"]) $(`roll-${type}`).onclick = () => step({type});
  for (const type of ["insert", "delete"]) {
    $(`roll-${type}`).onclick = () => {
      const rows = chosenRows();
      if (type === "delete") deck.pauseAt(rows.first);
      step({type, ...rows});
    };
  }
  $("roll-keep").onclick = () => keep(deck);
  $("roll-player").onchange = ({target}) => {
    grid.player = target.selectedIndex;
    redraw();
  };
  addEventListener("keydown", event => {
    const key = event.key.toLowerCase();
    if (!roll.open || !(event.ctrlKey || event.metaKey) || key !== "z" && key !== "y" || !isForPage({})) return;
    event.preventDefault();
    step({type: key === "y" || event.shiftKey ? "redo" : "undo"});
  }, {signal});

  deck.on("state tree", redraw);
  deck.on("draft", ({detail: {first = 0}}) => sheet.outdate(first));
  const observer = new ResizeObserver(redraw);
  observer.observe(scroller);
  signal.addEventListener("abort", () => {
    observer.disconnect();
    sheet.rest();
  });
  timeline.layers.push(g => deck.draft && deck.current && drawDraft(g, timeline.span, deck.draft, deck.current.frames));
  return roll;
}

function keep(deck) {
  const {fork, frames} = deck.draft;
  askFirst({
    title: "Keep the draft as a branch",
    text: `It forks from ${deck.branch} at frame ${fork}, and plays ${count(frames - fork, "frame")}. ${deck.branch} does not change.`,
    fields: {name: {label: "Name", placeholder: "Made up if empty"}},
    yes: "Keep",
  }, ({name}) => deck.start("keep", name));
}
