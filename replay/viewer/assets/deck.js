// The deck knows where the playhead is and how it moves, and asks the server for
// the frames. It draws nothing. Its events are:
//   tree   the branches or their marks changed
//   state  the playhead, mode, speed or job changed
//   frame  deck.shown is a new frame
//   say    detail is {text, error}, to be shown for a while

import {connect} from "./connection.js";
import {clamp} from "./format.js";
import {Tree} from "./tree.js";

export const speeds = [0.25, 0.5, 1, 2, 4, 8];

const statesPerSecond = 8; // how fast imported states are flipped through at 1x
const liveLag = 0.75; // seconds kept in hand, since another process's frames come in batches

export class Deck extends EventTarget {
  tree = new Tree();
  info; // the last tree message
  branch;
  position = 0; // in frames, with a fraction while playing
  mode = "paused"; // or "playing", "rewinding", "live"
  speed = 1;
  muted = false;
  scrubbing = false;
  job;
  shown;
  problem; // why the last seek failed
  gone; // why the session is over
  ram = {region: 0, offset: 0};
  decided = {}; // the decisions last received: {branch, frame, list}

  #connection;
  #opening; // the moment to go to once the tree has come
  #asked = 0; // the ID of the last seek
  #answered = 0;
  #wanted; // the frame that it asked for
  #buttons = [];
  #jobPaused = false;
  #queued; // the kind of job to start next
  #parent; // of the branch that the job is making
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
    this.#connection = connect(moment.recording, {
      tree: m => this.#onTree(m),
      marks: m => this.#onMarks(m),
      frame: f => this.#onFrame(f),
      job: m => this.#onJob(m),
      problem: m => this.#onProblem(m),
      closed: () => this.#end("The connection to the viewer is lost. Reload the page once it is running again"),
    });
  }

  close() {
    cancelAnimationFrame(this.#ticking);
    this.#connection.close();
  }

  on(types, listener) {
    for (const type of types.split(" ")) this.addEventListener(type, listener);
  }

  get current() { return this.tree.branches.get(this.branch); }
  get length() { return this.current?.frames ?? 0; }
  get frame() { return Math.floor(this.position); }
  get recordingJob() { return this.job?.state === "running" ? this.job : undefined; }
  // onAir says that the picture is that of this tab's own job, which keys then reach.
  get onAir() { return this.mode === "live" && this.recordingJob?.branch === this.branch; }
  get moving() { return this.mode !== "paused" && !(this.onAir && this.#jobPaused); }
  get liveBranch() {
    if (this.recordingJob) return this.recordingJob.branch;
    return this.current?.live ? this.branch : [...this.tree.branches.values()].find(b => b.live)?.name;
  }

  open({branch, frame}) {
    if (!this.info) this.#opening = {branch, frame};
    else if (frame === undefined && this.tree.branches.get(branch)?.live) this.goLive(branch);
    else this.pauseAt(frame ?? this.tree.branches.get(branch)?.fork ?? 0, branch);
  }

  // seek moves the playhead. Playing goes on from there, and following stops.
  seek(frame, branch = this.branch) {
    if (!this.info || this.gone) return;
    if (this.mode === "live") this.#setMode("paused");
    const switched = branch !== this.branch;
    this.branch = branch;
    const before = this.frame;
    this.position = clamp(Math.round(frame), 0, this.length);
    if (switched || !this.scrubbing || this.frame !== before || this.frame !== this.#wanted) this.refresh();
    this.#emit("state");
    if (switched) this.#emit("tree");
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
      this.#jobPaused = !this.#jobPaused;
      this.#control();
      this.#emit("state");
    } else if (this.moving) this.pauseAt(this.#wanted); // the playhead may be ahead of the picture
    else if (this.frame < this.length) this.#setMode("playing");
    else if (this.current?.live) this.goLive();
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
    this.branch = branch;
    this.position = Math.max(0, this.length - (this.recordingJob ? 0 : liveLag * this.info.rate / 2));
    this.#jobPaused = false;
    this.#setMode("live");
    this.refresh();
    this.#emit("tree");
  }

  setSpeed(speed) {
    this.speed = speed;
    this.#control();
    this.#emit("state");
  }

  mute(muted) {
    this.muted = muted;
    this.#emit("state");
  }

  press(buttons) {
    this.#buttons = buttons;
    if (this.job) this.#control();
  }

  look(ram) {
    this.ram = ram;
    this.refresh();
  }

  // start begins a job at the playhead, once any other has stopped.
  start(job) {
    if (this.gone || !this.current) return;
    if (job !== "verify") this.pauseAt(this.frame);
    this.#queued = this.job && job;
    if (this.job) return this.#connection.send({type: "stop"});
    this.#jobPaused = false;
    if (job === "play") this.speed = Math.min(this.speed, 1);
    this.job = {job, state: "preparing", branch: this.branch, total: 0};
    this.#connection.send({type: "start", job, branch: this.branch, frame: this.frame, id: -1});
    this.#emit("state");
  }

  stop() {
    this.#queued = undefined;
    this.#connection.send({type: "stop"});
  }

  // refresh asks for the playhead's frame, in place of any that is awaited.
  refresh() { this.#ask(this.onAir ? 0 : this.frame); }

  #ask(frame, sound = false) {
    const mark = this.info.no_log ? undefined : this.tree.markAtOrBefore(this.branch, this.frame);
    const known = this.decided.branch === this.branch && this.decided.frame === mark;
    this.#wanted = frame;
    this.#connection.send({
      type: "seek", id: ++this.#asked, branch: this.branch, frame, ...this.ram,
      recall: known ? undefined : mark, live: this.onAir, sound: sound && !this.muted,
    });
  }

  // The bot plays on while its past is looked at, and a person's game waits.
  #control() {
    const runs = this.job?.job === "bot" || this.onAir;
    this.#connection.send({type: "control", buttons: this.onAir ? this.#buttons : [], speed: runs && !this.#jobPaused ? this.speed : 0});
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
    this.#emit("state");
  }

  // The playhead follows the clock, and frames are skipped if they cannot keep
  // up. It waits for one that is very late.
  #tick(now) {
    this.#ticking = requestAnimationFrame(now => this.#tick(now));
    const seconds = clamp((now - this.#clock) / 1000, 0, 0.25), {rate} = this.info;
    this.#clock = now;
    const waiting = this.#answered < this.#asked, speed = this.#pace();
    if (waiting && Math.abs(this.position - this.#wanted) > Math.abs(speed) * rate / 4) return;
    if (this.info.no_log) this.#flip(seconds * speed);
    else this.position = clamp(this.position + seconds * speed * rate, 0, this.length);
    if (!waiting && this.frame !== this.#wanted) this.#ask(this.frame, speed === 1);
    if (speed > 0 && this.frame >= this.length) {
      if (!this.current?.live) this.pauseAt(this.length);
      else if (this.mode === "playing") return this.goLive(this.branch);
    }
    this.#emit("state");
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
    const had = this.current, job = this.recordingJob, own = this.tree.branches.get(job?.branch);
    this.info = info;
    // A list that was read just before the job's fork must not drop it.
    if (own && !info.branches.some(b => b.name === own.name)) info.branches.push(own);
    this.tree.update(info.branches);
    if (this.#opening) {
      const moment = this.#opening, [first] = this.tree.branches.keys();
      this.#opening = undefined;
      this.open(moment.branch === "root" && !this.current ? {...moment, branch: first} : moment);
    } else if (had && !this.current) this.pauseAt(0); // the answer says why
    this.#emit("tree");
    this.#emit("state");
  }

  #onMarks(marks) {
    const mark = () => this.tree.markAtOrBefore(this.branch, this.frame), was = mark();
    this.tree.addMarks(marks);
    if (!this.moving && mark() !== was) this.refresh();
    this.#emit("tree");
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
    this.#emit("frame");
    if (frame.diverged && this.tree.diverge(frame.branch, frame.diverged)) {
      this.#emit("tree");
      this.#say(`Frame ${frame.diverged} differs from what was recorded. Verify finds the first that does`, true);
    }
    this.#emit("state");
  }

  // Redrawing the timeline for every frame would take time from the game.
  #grow({branch, frame}) {
    if (!this.tree.grow(branch, frame) || performance.now() - this.#grown < 100) return;
    this.#grown = performance.now();
    this.#emit("tree");
  }

  // A job's newest frames take a moment to reach the store.
  #askAgain(id) {
    setTimeout(() => id === this.#asked && !this.moving && this.refresh(), 100);
  }

  #onJob(job) {
    const wasOnAir = this.onAir, looking = this.branch === this.job?.branch;
    this.job = job.state === "ended" ? undefined : job;
    if (job.state === "running") {
      const lane = {name: job.branch, parent: this.#parent, fork: job.frame, frames: job.frame, live: true};
      if (!this.tree.branches.has(job.branch)) this.tree.update([...this.tree.branches.values(), lane]);
      this.goLive(job.branch);
    } else if (job.state === "preparing") this.#parent = job.branch;
    else if (job.job !== "verify") {
      this.tree.grow(job.branch, job.frame); // its parent, if it recorded nothing
      if (wasOnAir || looking && !this.moving) this.pauseAt(wasOnAir ? job.frame : this.frame, job.branch);
    }
    if (job.diverged) this.tree.diverge(job.branch, job.diverged);
    if (job.state !== "preparing" && (job.error || job.note)) this.#say(job.error || job.note, Boolean(job.error));
    if (!this.job && this.#queued) this.start(this.#queued);
    this.#emit("tree");
    this.#emit("state");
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
    this.#say(text, true);
    this.#emit("state");
  }

  #end(why) {
    this.gone ??= why;
    this.job = undefined;
    this.#setMode("paused");
    this.#emit("state");
  }

  #say(text, error) { this.dispatchEvent(new CustomEvent("say", {detail: {text, error}})); }
  #emit(type) { this.dispatchEvent(new Event(type)); }
}
