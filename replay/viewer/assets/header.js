// The bar at the top: which branch is shown, the job under way, and those that can be started.

import {$, el, onChange, setText} from "./dom.js";
import {count} from "./format.js";
import {cannotChange, offer} from "./question.js";

export function showHeader(deck) {
  document.title = `${deck.recording} – reel`;
  $("title").append(el("bdi", {title: deck.recording}, deck.recording));
  $("branches").onchange = ({target}) => deck.pauseAt(nearest(deck, target.value), target.value);
  for (const [id, job] of [["verify", "verify"], ["run-bot", "bot"], ["play-here", "play"]]) onPress($(id), () => deck.start(job));
  onPress($("stop"), () => deck.stop());
  $("show-help").onclick = () => $("help").showModal();

  const listBranches = onChange(rows => $("branches").replaceChildren(
    ...rows.map(([name, depth]) => el("option", {value: name}, "\u2002".repeat(Math.min(depth, 8)) + name))));
  deck.on("tree", () => {
    setText($("machine"), deck.info.machine);
    $("read-only").hidden = !deck.info.read_only;
    listBranches(Array.from(deck.tree.branches.values(), b => [b.name, b.depth]));
    if ($("branches").value !== deck.branch) $("branches").value = deck.branch;
  });

  const update = () => {
    const {info} = deck;
    showJob(deck);
    const always = (deck.gone || !deck.current || !deck.shown) && "Nothing is open"
      || info.no_log && "Imported states have no log"
      || deck.shown.unplayable;
    const cannotFork = always || cannotChange(deck) || deck.inDraft && "Keep or discard the draft first";
    offer($("verify"), always, "Replay the whole branch against its checks (V)");
    offer($("edit-inputs"), (!info || info.no_log) && "There is no log" || !info.players && "This machine does not take a pad's input", "On a roll, as a draft (I)");
    offer($("run-bot"), cannotFork || !info.bot && "The viewer was started without a bot: see serve --bot", "On a new branch (B)");
    offer($("play-here"), cannotFork || !info.playable && "This machine does not take a pad's input", "On a new branch (P)");
  };
  deck.on("state", update);
  update();
}

// onPress acts once for a double click, whose second half may land on a button that has only just appeared.
// The button then gives the keys back, since they are the game's now.
function onPress(button, action) {
  button.onclick = ({detail}) => {
    button.blur();
    if (detail < 2) action();
  };
}

function showJob({job, onAir, jobPaused}) {
  $("job").hidden = !job;
  if (!job) return;
  const running = job.state === "running", bar = $("job-progress");
  $("job").classList.toggle("running", running);
  bar.hidden = running;
  if (job.total) Object.assign(bar, {max: job.total, value: job.done});
  else bar.removeAttribute("value");

  const progress = job.total ? `: ${job.done.toLocaleString("en")} of ${count(job.total, "frame")}` : "";
  let text = job.job === "bot" ? `The bot is playing ${job.branch}` : `You are playing ${job.branch}`;
  if (job.job === "verify") text = `Verifying ${job.branch}${progress}`;
  else if (job.job === "keep") text = `Keeping the draft${progress}`;
  else if (!running) text = job.job === "bot" ? `Rebuilding the bot${progress}` : "Making a branch";
  else if (jobPaused) text = `Paused: ${job.branch}`;
  else if (!onAir && job.job === "play") text = `${job.branch} waits until you return to live`;
  setText($("job-text"), text);
}

// nearest returns the frame of a branch's own that is closest to the playhead.
export function nearest(deck, name) {
  return Math.max(deck.frame, deck.tree.branches.get(name).fork);
}
