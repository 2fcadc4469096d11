// Plots under the timeline: each shows an expression on the open branch, and on the compared one.

import {$, el, onChange, setText, surface} from "./dom.js";
import {brief} from "./format.js";
import {Series, Tracer} from "./series.js";

const height = 55, top = 20, bottom = height - 4, maxPlots = 12; // the legend lies above top
const colours = {own: "#6ea8ff", compared: "#d49cff", stale: "#101216c0"};

export function showPlots(deck, timeline, signal) {
  const {span} = timeline, plots = new Map(), tracer = new Tracer(deck, timeline.redraw);
  const branches = () => [deck.current, deck.view.compared].filter(branch => branch?.identity);
  signal.addEventListener("abort", () => tracer.stop());

  function add(expression) {
    if (plots.has(expression)) plots.get(expression).series.errors.clear();
    else if (plots.size >= maxPlots) return deck.say(`There can be ${maxPlots} plots; remove one first`, true);
    else {
      const plot = makePlot(new Series(expression, deck.tree), () => remove(expression));
      plots.set(expression, plot);
      timeline.scrubOn(plot.canvas);
      $("plots").append(plot.element);
      $("plots").scrollTop = plot.element.offsetTop;
    }
    showChoices();
    timeline.redraw();
  }

  function remove(expression) {
    plots.get(expression).element.remove();
    plots.delete(expression);
    showChoices();
    timeline.redraw();
  }

  // An expression that has never worked goes back to the box, with what is wrong.
  function refuseMistakes() {
    for (const [expression, {series}] of plots) {
      const error = series.replays === undefined && series.errors.get(deck.identity);
      if (!error) continue;
      remove(expression);
      $("watch").value ||= expression;
      setText($("mistake"), error);
    }
  }

  const readings = () => plots.forEach(plot => showReadings(plot, deck, branches()));
  timeline.layers.push(() => {
    refuseMistakes();
    const first = Math.floor(span.start), last = Math.ceil(span.start + span.frames);
    if (!deck.gone) tracer.want(Array.from(plots.values(), plot => plot.series), branches(), first, last);
    for (const plot of plots.values()) draw(plot, span, branches(), deck.draft?.fork, first, last);
    readings();
  });
  deck.on("state", readings);

  $("plot-form").onsubmit = event => {
    event.preventDefault();
    const expression = $("watch").value.trim();
    $("watch").value = "";
    $("watch").blur();
    setText($("mistake"), "");
    if (expression) add(expression);
  };
  $("watch").oninput = ({inputType}) => {
    setText($("mistake"), "");
    if (inputType === undefined || inputType === "insertReplacementText") $("plot-form").requestSubmit(); // picked from the list
  };
  $("compare").onchange = ({target}) => deck.view.compare(deck.tree.branches.get(target.value));

  const listValues = onChange(expressions => {
    $("values").replaceChildren(...expressions.map(value => el("option", {value})));
    for (const {series} of plots.values()) series.errors.delete(deck.identity); // it may have the value by now
  });
  const listBranches = onChange(names => $("compare").replaceChildren(
    el("option", {value: ""}, "Compare with…"), ...names.map(name => el("option", {value: name}, name))));
  function showChoices() {
    const others = [...deck.tree.branches.keys()].filter(name => name !== deck.branch), compared = deck.view.compared?.name ?? "";
    listValues(deck.details.values ?? []);
    listBranches(others);
    Object.assign($("compare"), {hidden: !plots.size || !others.length, className: compared && "on"});
    if ($("compare").value !== compared) $("compare").value = compared;
  }
  deck.on("tree", showChoices);
  return {add};
}

function makePlot(series, remove) {
  const canvas = el("canvas"), outputs = [el("output"), el("output")], note = el("small"), range = el("small", {className: "range"});
  const close = el("button", {ariaLabel: `Remove the plot of ${series.expression}`, onclick: remove}, "×");
  const legend = el("div", {className: "legend"}, close, el("span", {}, series.expression), ...outputs, note, range);
  return {series, canvas, outputs, note, range, element: el("div", {className: "plot"}, canvas, legend)};
}

function showReadings({series, outputs, note}, deck, branches) {
  outputs.forEach((output, i) => {
    const branch = branches[i], behind = branch?.live && deck.mode === "live" ? 2 * deck.info.rate : 0; // the store lags behind the picture
    const value = branch && series.latest(branch.name, deck.frame - Math.round(behind), deck.frame);
    const none = value === null || deck.frame > branch?.frames || series.errors.has(branch?.identity);
    setText(output, !branch ? "" : none ? "–" : value === undefined ? "…" : series.condition ? String(Boolean(value)) : brief(value));
  });
  const failed = branches.find(({identity}) => series.errors.has(identity));
  setText(note, failed ? `${failed.name}: ${series.errors.get(failed.identity).split("\n")[0]}` : deck.inDraft ? "without the draft" : "");
}

function draw({series, canvas, range}, span, branches, draftFork, first, last) {
  canvas.style.width = `${span.width}px`;
  const g = surface(canvas, span.width, height), all = branches.map(({name}) => columnsOf(series, name, span, first, last));
  const low = Math.min(...all.map(c => c.least), series.condition ? 0 : Infinity), high = Math.max(...all.map(c => c.most), series.condition ? 1 : -Infinity);
  const lacks = ({name, identity, live}) => !live && !series.errors.has(identity) && series.gap(name, first, last);
  const pending = series.replays && branches.some(lacks) ? "replaying…" : "";
  if (low > high) return setText(range, pending);
  const y = value => Math.round(top + (high === low ? 0.5 : (high - value) / (high - low)) * (bottom - top));
  for (const [i, {lows, highs}] of [...all.entries()].reverse()) {
    g.fillStyle = i ? colours.compared : colours.own;
    g.globalAlpha = i || all.length === 1 ? 1 : 0.85; // where both are dense, the compared one shows through
    lows.forEach((least, x) => least <= highs[x] && g.fillRect(x, y(highs[x]) - 1, 1, y(least) - y(highs[x]) + 1.5));
  }
  g.globalAlpha = 1;
  if (draftFork !== undefined) {
    g.fillStyle = colours.stale;
    g.fillRect(Math.max(0, span.x(draftFork)), 0, span.width, height);
  }
  setText(range, [pending, !series.condition && high > low && `${brief(low)} to ${brief(high)}`].filter(Boolean).join(" "));
}

// columnsOf returns the least and the greatest result in each column of pixels, so that no
// spike is lost at any zoom. A result holds until the next frame, and a step joins the two.
function columnsOf(series, name, span, first, last) {
  const width = Math.ceil(span.width), lows = new Float64Array(width).fill(Infinity), highs = new Float64Array(width).fill(-Infinity);
  const {scale} = span, origin = span.x(0);
  let least = Infinity, most = -Infinity;
  series.each(name, first, last, (from, to, value) => {
    if (value === null) return;
    const right = Math.min(width - 1, Math.floor(origin + Math.min(to + 1, span.total) * scale));
    for (let x = Math.max(0, Math.floor(origin + from * scale)); x <= right; x++) {
      lows[x] = Math.min(lows[x], value);
      highs[x] = Math.max(highs[x], value);
    }
    least = Math.min(least, value);
    most = Math.max(most, value);
  });
  return {lows, highs, least, most};
}
