// The timeline's behaviour: scrubbing, zooming, panning and hovering.

import {$, drag, onChange, setText, surface} from "./dom.js";
import {clamp, clock} from "./format.js";
import {branchAt, drawLanes, laneHeight, lanesHeight, laneTop} from "./lanes.js";
import {drawTimes, Filmstrip, rulerHeight} from "./ruler.js";
import {Span} from "./span.js";

export function showTimeline(deck, signal) {
  const span = new Span(), {tree} = deck, scroller = $("scroller"), lanes = $("lanes");
  const filmstrip = new Filmstrip(deck, redraw);
  const layers = []; // each is called with the ruler's context whenever the timeline is drawn
  let pending, followed = {};

  function redraw() {
    pending ??= requestAnimationFrame(() => {
      pending = undefined;
      if (!signal.aborted && deck.info) draw();
    });
  }

  function draw() {
    const top = surface($("ruler"), span.width, rulerHeight), height = scroller.clientHeight;
    drawTimes(top, span, deck.info);
    filmstrip.draw(top, span);
    for (const layer of layers) layer(top);
    const visible = Math.min(height, lanesHeight(tree));
    Object.assign(lanes.style, {width: `${span.width}px`, height: `${visible}px`});
    drawLanes(surface(lanes, span.width, visible), deck, span, scroller.scrollTop, visible);
    $("pan").classList.toggle("whole", span.whole);
    Object.assign($("thumb").style, {left: `${100 * span.start / span.total}%`, width: `${100 * span.frames / span.total}%`});
    $("zoom").value = span.level;
    placePlayhead();
  }

  function placePlayhead() {
    $("playhead").style.translate = `${clamp(span.x(deck.frame), -20, span.width + 20)}px`;
  }

  // While a branch grows there is room ahead of it, so that the scale seldom
  // changes. The result says whether it did.
  function measure() {
    const before = span.total;
    const growing = deck.liveBranch !== undefined, ahead = tree.branches.get(deck.liveBranch)?.frames ?? 0;
    if (deck.scrubbing) return false;
    const length = Math.max(tree.length, deck.length);
    if (!growing) span.setTotal(length);
    else if (span.total < Math.max(length, ahead + 1)) span.setTotal(Math.max(length, 1.25 * ahead + 5 * deck.info.rate));
    return span.total !== before;
  }

  function revealLane() {
    const y = laneTop(tree, deck.current.lane);
    scroller.scrollTop = clamp(scroller.scrollTop, y + laneHeight(tree) - scroller.clientHeight, y - 4);
  }

  const showDraft = onChange(() => {
    measure();
    redraw();
  });
  deck.on("draft", () => showDraft([deck.identity, deck.draft?.fork, deck.length]));
  deck.on("tree", () => {
    $("extent").style.height = `${lanesHeight(tree)}px`;
    measure();
    if (deck.current && (followed.branch !== deck.branch || followed.lane !== deck.current.lane)) {
      Object.assign(followed, {branch: deck.branch, lane: deck.current.lane});
      revealLane();
    }
    redraw();
  });
  deck.on("state", () => {
    if (followed.frame !== deck.frame && !deck.scrubbing && span.reveal(deck.frame)) redraw();
    followed.frame = deck.frame;
    placePlayhead();
  });
  deck.addEventListener("frame", redraw, {once: true}); // the filmstrip waits for the first
  scroller.onscroll = redraw;
  const observer = new ResizeObserver(() => {
    span.width = $("timeline").clientWidth;
    redraw();
  });
  observer.observe($("timeline"));
  signal.addEventListener("abort", () => observer.disconnect());

  const under = ({target, offsetX, offsetY}) => target === lanes ? branchAt(tree, span, offsetX, offsetY + scroller.scrollTop) : undefined;

  // pointed returns the frame at an event. A mark that is very near wins: on a clip its own, and elsewhere a named one.
  function pointed(event, branch) {
    const frame = span.frameAt(event.offsetX), reach = 4 / span.scale;
    if (!branch) return (event.type === "pointerdown" ? deck.details.marks : undefined)?.find(mark => Math.abs(mark.frame - frame) <= reach)?.frame ?? frame;
    const near = [tree.divergences.get(branch.name), tree.markAtOrBefore(branch.name, frame), tree.markAfter(branch.name, frame)];
    return near.find(mark => Math.abs(mark - frame) <= reach) ?? Math.max(frame, branch.fork);
  }

  function showTip(event) {
    if (!deck.info) return;
    const branch = deck.scrubbing ? deck.current : under(event), tip = $("tip");
    const frame = deck.scrubbing ? deck.frame : clamp(Math.round(pointed(event, branch)), 0, (branch ?? deck.current)?.frames ?? 0);
    const what = branch && (tree.divergences.get(branch.name) === frame ? "diverged"
      : !deck.info.no_log && tree.markAtOrBefore(branch.name, frame) === frame && "decision");
    setText(tip, [clock(frame / deck.info.rate, 2), `frame ${frame}`, what, branch?.name].filter(Boolean).join(" · "));
    const right = event.offsetX > span.width / 2;
    Object.assign(tip.style, {left: right ? "" : `${event.offsetX + 10}px`, right: right ? `${span.width - event.offsetX + 10}px` : ""});
    tip.hidden = event.pointerType === "touch";
  }

  function scrubOn(canvas) {
    let pressedAt;
    drag(canvas, {
      patient: true,
      start(event) {
        const branch = under(event);
        pressedAt = event.offsetX;
        deck.scrub(true);
        deck.seek(pointed(event, branch), branch?.name);
      },
      move(event) {
        if (Math.abs(event.offsetX - pressedAt) < 2) return; // a shaky click stays on its mark
        pressedAt = NaN;
        deck.seek(pointed(event));
        if (!span.whole && (event.offsetX < 8 || event.offsetX > span.width - 8)) pan(event.offsetX < 8 ? -12 : 12);
      },
      end() {
        deck.scrub(false);
        if (measure() || filmstrip.incomplete) redraw();
      },
    });
    canvas.addEventListener("pointermove", showTip);
    canvas.onpointerleave = () => $("tip").hidden = true;
  }
  scrubOn($("ruler"));
  scrubOn(lanes);

  function pan(pixels) {
    span.show(span.start + pixels / span.scale);
    redraw();
  }

  function zoom(factor, frame = deck.frame) {
    span.zoom(factor, frame);
    redraw();
  }

  $("timeline").addEventListener("wheel", event => {
    const [x, y] = [event.deltaX, event.deltaY].map(delta => delta * (event.deltaMode ? 16 : 1));
    if (event.shiftKey || Math.abs(x) > Math.abs(y)) pan(x || y);
    else if (event.ctrlKey || event.metaKey || event.target === $("ruler")) zoom(2 ** (-clamp(y, -50, 50) / 100), span.frameAt(event.clientX));
    else return;
    event.preventDefault();
  }, {passive: false});
  $("zoom").oninput = ({target}) => {
    span.setLevel(Number(target.value), deck.frame);
    redraw();
  };
  let grip;
  const gripped = ({clientX}) => clientX / span.width * span.total;
  drag($("pan"), {
    start(event) {
      grip = event.target === $("thumb") ? gripped(event) - span.start : span.frames / 2;
      span.show(gripped(event) - grip);
      redraw();
    },
    move(event) {
      span.show(gripped(event) - grip);
      redraw();
    },
  });
  return {zoom, span, layers, redraw, scrubOn};
}
