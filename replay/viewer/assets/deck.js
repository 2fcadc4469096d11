// The deck knows where the playhead is and how it moves, and asks the server for
// the frames. It draws nothing. Its events are:
//   tree   the branches, their marks or the details changed
//   state  the playhead, mode, speed or job changed
//   draft  a draft's entries changed: those from detail.first on, or any
//   frame  deck.shown is a new frame
//   say    detail is {text, error}, to be shown for a while

import {connect} from "./connection.js";
import {Drafts} from "./drafts.js";
import {followBranch} from "./follow.js";
import {clamp} from "./format.js";
import {Tree} from "./tree.js";
import {View} from "./view.js";

export const speeds = [0.25, 0.5, 1, 2, 4, 8];

const statesPerSecond = 8; // how fast imported states are flipped through at 1x
const liveLag = 0.75; // seconds kept in hand, since another process's frames come in batches

export class Deck extends EventTarget {
  tree = new Tree();
  view = new View(this);
  drafts = new Drafts(this);
  info; // the last tree message
  branch;
  identity; // of that branch, by which it is followed when it is renamed
  position = 0; // in frames, with a fraction while playing
  mode = "paused"; // or "playing", "rewinding", "live"
  speed = 1;
  muted = false;
  scrubbing = false;
  job;
  shown;
  problem; // why the last seek failed
  gone; // why the session is over
  lost = false; // it is over because the server has gone
  jobPaused = false;
  recorded; // the name of the branch that this tab's last job made
  ram = {region: 0, offset: 0};
  decided = {}; // the decisions last received: {branch, frame, list}

  #connection;
  #opening; // the moment to go to once the tree has come
  #asked = 0; // the ID of the last seek
  #answered = 0;
  #wanted; // the frame that it asked for
  #buttons = [];
  #details; // the last message of that type
  #queued; // the kind of job to start next
  #parent; // the lane of the branch that the job started from
  #resume; // the mode to go back to after a drag or a rewind
  #clock = 0;
  #ticking = 0;
  #carry = 0; // the part of an imported state's time that has passed
  #grown = 0; // when the growth of the job's branch was last told of

  constructor(moment) {
    super();
    this.recording = moment.recording;
    this.branch = moment.branch;
    this.#opening = moment;
    this.#connection = connect(moment.recording, this.view.next(), {
      tree: m => this.#onTree(m),
      marks: m => this.#onMarks(m),
      details: m => this.#onDetails(m),
      frame: f => this.#onFrame(f),
      job: m => this.#onJob(m),
      problem: m => this.#onProblem(m),
      closed: () => this.#onClosed(),
    });
  }

  close() {
    cancelAnimationFrame(this.#ticking);
    this.drafts.save();
    this.#connection.close();
  }

  send(message) { return this.#connection.send(message); }

  // ask sends a request about a branch, by default the one that is shown, and promises its result.
  ask(request, {name, identity} = {name: this.branch, identity: this.identity}) {
    return this.#connection.ask({...request, branch: name, identity});
  }

  on(types, listener) {
    for (const type of types.split(" ")) this.addEventListener(type, listener);
  }

  get current() { return this.tree.branches.get(this.branch); }
  get missing() { return Boolean(this.info && !this.#opening && !this.current); }
  get details() { return this.identity && this.#details?.identity === this.identity ? this.#details : {}; }
  // draft is the state of the shown branch's draft, if that has edits. It is then the draft that is shown.
  get draft() { return this.drafts.state.edited ? this.drafts.state : undefined; }
  get inDraft() { return this.frame > this.draft?.fork; }
  get length() { return this.draft?.frames ?? this.current?.frames ?? 0; }
  get waiting() { return this.#answered < this.#asked; }
  get frame() { return Math.floor(this.position); }
  get recordingJob() { return this.job?.state === "running" ? this.job : undefined; }
  // onAir says that the picture is that of this tab's own job, which keys then reach.
  get onAir() { return this.mode === "live" && this.recordingJob?.branch === this.branch; }
  get moving() { return this.mode !== "paused" && !(this.onAir && this.jobPaused); }
  get liveBranch() {
    if (this.recordingJob) return this.recordingJob.branch;
    return this.current?.live ? this.branch : [...this.tree.branches.values()].find(b => b.live)?.name;
  }

  // open goes to a moment. A branch that is out of view is asked for first.
  open(moment) {
    const {branch, when} = moment, lane = this.tree.branches.get(branch);
    if (!lane) {
      this.#opening = moment;
      this.#setMode("paused");
      this.#turnTo(branch);
    } else if (when === undefined && lane.live) this.goLive(branch);
    else if (when === undefined) this.pauseAt(lane.fork, branch);
    else this.goTo(when, lane).then(found => found || this.shown?.branch === branch || this.pauseAt(lane.fork, branch));
  }

  // goTo goes to a WHEN, as the command line reads it, and reports whether that is one.
  async goTo(when, lane = this.current) {
    try {
      const digits = when.replace(/[\s,]/g, "");
      const frame = when === "end" ? Infinity : /^\d+$/.test(digits) ? Number(digits) : await this.ask({type: "when", when}, lane);
      this.pauseAt(frame, lane?.name);
      return true;
    } catch (error) {
      this.say(error.message, true);
      return false;
    }
  }

  #turnTo(branch) {
    if (branch !== this.branch || !this.identity) this.identity = this.tree.branches.get(branch)?.identity;
    this.branch = branch;
    if (this.current) this.#opening = undefined;
    this.view.send();
    this.drafts.restore();
  }

  // seek moves the playhead. Playing goes on from there, and following stops.
  seek(frame, branch = this.branch) {
    if (this.gone || !this.tree.branches.has(branch)) return;
    if (this.mode === "live") this.#setMode("paused");
    const switched = branch !== this.branch;
    if (switched || !this.identity) this.#turnTo(branch);
    const before = this.frame;
    this.position = clamp(Math.round(frame), 0, this.length);
    if (switched || !this.scrubbing || this.frame !== before || this.frame !== this.#wanted) this.refresh();
    this.emit("state");
    if (switched) this.emit("tree");
  }

  pauseAt(frame, branch) {
    this.#setMode("paused");
    this.seek(frame, branch);
  }

  step(frames) {
    if (this.info?.no_log) this.toMark(frames);
    else this.pauseAt(this.frame + frames);
  }

  toMark(direction) {
    const mark = this.#markToward(direction);
    if (mark !== undefined) this.pauseAt(mark);
  }

  toggle() {
    if (this.onAir) {
      this.jobPaused = !this.jobPaused;
      this.#control();
      this.emit("state");
    } else if (this.moving) this.pauseAt(this.#wanted); // the playhead may be ahead of the picture
    else if (this.frame < this.length) this.#setMode("playing");
    else if (this.current?.live && !this.draft) this.goLive();
    else if (this.length > 0) {
      this.seek(0);
      this.#setMode("playing");
    }
  }

  // scrub and rewind each hold the playhead until they are called with false.
  scrub(on) {
    if (on === this.scrubbing) return;
    this.scrubbing = on;
    this.#hold(on, "paused");
    if (!on && this.info?.no_log) this.refresh(); // whose answer puts the playhead on the state
  }

  rewind(on) {
    if (on === (this.mode === "rewinding")) return;
    this.#hold(on, "rewinding");
    this.seek(this.frame);
  }

  goLive(branch = this.liveBranch) {
    if (branch === undefined) return;
    this.#turnTo(branch);
    this.position = Math.max(0, this.length - (this.recordingJob ? 0 : liveLag * this.info.rate / 2));
    this.jobPaused = false;
    this.#setMode("live");
    this.refresh();
    this.emit("tree");
  }

  setSpeed(speed) {
    this.speed = speed;
    this.#control();
    this.emit("state");
  }

  mute(muted) {
    this.muted = muted;
    this.emit("state");
  }

  press(buttons) {
    this.#buttons = buttons;
    if (this.job) this.#control();
  }

  look(ram) {
    this.ram = ram;
    this.refresh();
  }

  // start begins a job at the playhead. Playing on stops any other job first, and the rest wait their turn.
  start(job, name) {
    if (this.gone || !this.current || this.job?.job === job && this.job.state === "preparing") return;
    const playsOn = job === "play" || job === "bot";
    if (this.job && !playsOn) return this.say(`${this.recordingJob ? "Play goes on" : "This tab is busy"}. Stop it first, with Esc`);
    if (playsOn) this.pauseAt(this.frame);
    this.#queued = this.job && job;
    if (this.job) return this.#connection.send({type: "stop"});
    this.jobPaused = false;
    if (job === "play") this.speed = Math.min(this.speed, 1);
    this.job = {job, state: "preparing", branch: this.branch, total: 0};
    this.#connection.send({type: "start", job, name, branch: this.branch, identity: this.identity, frame: this.frame, id: -1});
    this.#parent = this.current;
    this.emit("state");
  }

  stop() {
    this.#queued = undefined;
    this.#connection.send({type: "stop"});
  }

  // refresh asks for the playhead's frame, in place of any that is awaited.
  refresh() { if (this.current) this.#ask(this.onAir ? 0 : this.frame); }

  #ask(frame, sound = false) {
    const mark = this.info.no_log ? undefined : this.tree.markAtOrBefore(this.branch, Math.min(this.frame, this.draft?.fork ?? Infinity));
    const known = this.decided.branch === this.branch && this.decided.frame === mark;
    this.#wanted = frame;
    this.#connection.send({
      type: "seek", id: ++this.#asked, branch: this.branch, identity: this.identity, frame, ...this.ram,
      recall: known ? undefined : mark, live: this.onAir, sound: sound && !this.muted,
    });
  }

  // The bot plays on while its past is looked at, and a person's game waits.
  #control() {
    const runs = this.job?.job === "bot" || this.onAir;
    this.#connection.send({type: "control", buttons: this.onAir ? this.#buttons : [], speed: runs && !this.jobPaused ? this.speed : 0});
  }

  #hold(on, mode) {
    if (on) this.#resume = this.mode === "playing" ? "playing" : "paused";
    this.#setMode(on ? mode : this.#resume);
  }

  #setMode(mode) {
    if (!this.info || this.gone && mode !== "paused") return;
    this.mode = mode;
    if (this.job) this.#control();
    cancelAnimationFrame(this.#ticking);
    this.#clock = performance.now();
    if (mode !== "paused" && !this.onAir) this.#ticking = requestAnimationFrame(now => this.#tick(now));
    this.emit("state");
  }

  // The playhead follows the clock, and frames are skipped if they cannot keep
  // up. It waits for one that is very late.
  #tick(now) {
    this.#ticking = requestAnimationFrame(now => this.#tick(now));
    const seconds = clamp((now - this.#clock) / 1000, 0, 0.25), {rate} = this.info;
    this.#clock = now;
    const {waiting} = this, speed = this.#pace();
    if (waiting && Math.abs(this.position - this.#wanted) > Math.abs(speed) * rate / 4) return;
    if (this.info.no_log) this.#flip(seconds * speed);
    else this.position = clamp(this.position + seconds * speed * rate, 0, this.length);
    if (!waiting && this.frame !== this.#wanted) this.#ask(this.frame, speed === 1);
    if (speed > 0 && this.frame >= this.length) {
      if (!this.current?.live || this.draft) this.pauseAt(this.length);
      else if (this.mode === "playing") return this.goLive(this.branch);
    }
    this.emit("state");
  }

  #pace() {
    if (this.mode === "playing") return this.speed;
    if (this.mode === "rewinding") return -2 * this.speed;
    const behind = (this.length - this.position) / this.info.rate;
    return Math.max(1, behind / liveLag);
  }

  #flip(seconds) {
    this.#carry += Math.abs(seconds) * statesPerSecond;
    for (; this.#carry >= 1; this.#carry--) this.position = this.#markToward(seconds) ?? this.position;
  }

  #markToward(direction) {
    const from = this.#standsFor();
    return direction > 0 ? this.tree.markAfter(this.branch, from) : this.tree.markAtOrBefore(this.branch, from - 1);
  }

  // Until a seek among imported states is answered, the playhead may lie between two, or before the first.
  #standsFor() {
    const {tree, branch, frame} = this;
    if (!this.info?.no_log || frame === this.shown?.frame) return frame;
    return tree.markAtOrBefore(branch, frame) ?? tree.markAfter(branch, frame) ?? frame;
  }

  #onTree(info) {
    if (info.page.serial !== this.view.serial) return this.view.send(); // it may lack a branch that is wanted by now
    const had = this.current, job = this.recordingJob, own = this.tree.branches.get(job?.branch);
    this.info = info;
    // A list that was read just before the job's fork must not drop it.
    if (own && !info.branches.some(b => b.name === own.name)) info.branches.push(own);
    this.tree.update(info.branches);
    if (this.#opening) this.#arrive(this.#opening);
    else if (!followBranch(this, had)) this.#setMode("paused");
    this.view.send();
    this.drafts.restore();
    this.emit("tree");
    this.emit("state");
  }

  #arrive(moment) {
    const [first] = this.tree.branches.keys(), branch = moment.branch === "root" && !this.tree.branches.has("root") ? first : moment.branch;
    if (branch === moment.branch && !this.current && !this.view.keeps(branch)) return; // it is yet to be asked for
    this.#opening = this.identity = undefined;
    if (!this.tree.branches.has(branch)) return;
    this.#turnTo(branch);
    this.open({...moment, branch});
  }

  #onDetails(details) {
    this.#details = details;
    this.emit("tree");
  }

  #onMarks(marks) {
    const mark = () => this.tree.markAtOrBefore(this.branch, this.frame), was = mark();
    this.tree.addMarks(marks);
    if (!this.moving && mark() !== was) this.refresh();
    this.emit("tree");
  }

  #onFrame(frame) {
    this.#answered = frame.id;
    this.shown = frame;
    this.problem = undefined;
    if (frame.decisions) this.decided = {branch: frame.branch, frame: frame.decided, list: frame.decisions};
    if (frame.id === this.#asked) {
      if (this.onAir) {
        this.position = frame.frame;
        this.#grow(frame);
        this.#ask(frame.frame + 1, this.speed === 1);
      } else if (this.info.no_log && !this.scrubbing && !this.moving) this.position = frame.frame;
      else if (frame.frame < this.#wanted && this.current?.live) this.#askAgain(frame.id);
    }
    this.emit("frame");
    if (frame.diverged && this.tree.diverge(frame.branch, frame.diverged)) {
      this.emit("tree");
      this.say(`Frame ${frame.diverged} differs from what was recorded. Verify finds the first that does`, true);
    }
    this.emit("state");
  }

  // Redrawing the timeline for every frame would take time from the game.
  #grow({branch, frame}) {
    if (!this.tree.grow(branch, frame) || performance.now() - this.#grown < 100) return;
    this.#grown = performance.now();
    this.emit("tree");
  }

  // A job's newest frames take a moment to reach the store.
  #askAgain(id) {
    setTimeout(() => id === this.#asked && !this.moving && this.refresh(), 100);
  }

  #onJob(job) {
    const wasOnAir = this.onAir, looking = this.branch === this.job?.branch;
    this.job = job.state === "ended" ? undefined : job;
    if (job.state === "running") {
      const lane = {name: job.branch, parent: this.#parent.name, fork: job.frame, frames: job.frame, live: true};
      if (!this.tree.branches.has(job.branch)) this.tree.update([...this.tree.branches.values(), lane]);
      this.recorded = job.branch;
      this.goLive(job.branch);
    } else if (job.state === "ended" && job.job === "keep") {
      if (job.note) this.#onKept(job.branch);
    } else if (job.state === "ended" && job.job !== "verify") {
      this.tree.grow(job.branch, job.frame); // its parent, if it recorded nothing
      if (wasOnAir || looking && !this.moving) this.pauseAt(wasOnAir ? job.frame : this.frame, job.branch);
    }
    if (job.diverged) this.tree.diverge(job.branch, job.diverged);
    if (job.state !== "preparing" && (job.error || job.note)) this.say(job.error || job.note, Boolean(job.error));
    if (!this.job && this.#queued) this.start(this.#queued);
    this.emit("tree");
    this.emit("state");
  }

  #onKept(branch) {
    const when = String(this.frame), looking = this.identity === this.#parent.identity;
    this.drafts.forget(this.#parent.identity);
    if (looking) this.open({branch, when});
  }

  #onClosed() {
    this.lost = !this.gone;
    this.drafts.save();
    this.#end("The connection to the viewer is lost. Once it is running again, reload the page, or give it the URL that was printed");
  }

  #onProblem({id, text, gone}) {
    if (gone) return this.#end(text);
    if (id > 0) {
      this.#answered = id;
      if (id !== this.#asked) return;
      this.problem = text;
      return this.#setMode("paused");
    }
    if (id < 0) this.job = undefined; // it was refused
    this.say(text, true);
    this.emit("state");
  }

  #end(why) {
    this.gone ??= why;
    this.job = undefined;
    this.#setMode("paused");
    this.emit("state");
  }

  say(text, error) { this.emit("say", {text, error}); }
  emit(type, detail) { this.dispatchEvent(new CustomEvent(type, {detail})); }
}
