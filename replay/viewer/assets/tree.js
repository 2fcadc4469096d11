// The branches in view, their marks, and the lane that each is drawn in.

export class Tree {
  branches = new Map(); // by name, parents before their children
  marks = new Map(); // sorted frames with decisions or imported states, by branch
  divergences = new Map();
  lanes = [];
  length = 0;

  update(list) {
    const names = new Set(list.map(b => b.name)), children = new Map(), old = this.branches;
    for (const b of list.toSorted((a, b) => a.fork - b.fork).reverse()) {
      const parent = names.has(b.parent) ? b.parent : undefined;
      children.get(parent)?.push(b) ?? children.set(parent, [b]);
    }
    this.branches = new Map();
    this.length = 0;
    for (const stack = children.get(undefined) ?? []; stack.length;) {
      const b = stack.pop();
      // A job's own frames are known here before they reach the store.
      if (b.live && isSame(old.get(b.name), b)) b.frames = Math.max(b.frames, old.get(b.name).frames);
      b.depth = (this.branches.get(b.parent)?.depth ?? -1) + 1;
      this.branches.set(b.name, b);
      this.length = Math.max(this.length, b.frames);
      for (const child of children.get(b.name) ?? []) stack.push(child);
    }
    this.#pack();
    for (const [name, was] of old) {
      if (isSame(was, this.branches.get(name))) continue;
      this.marks.delete(name);
      this.divergences.delete(name);
    }
    for (const b of this.branches.values()) if (b.verified?.diverged) this.diverge(b.name, b.verified.diverged);
  }

  withIdentity(identity) {
    for (const b of this.branches.values()) if (identity && b.identity === identity) return b;
  }

  // grow makes a branch at least so long, and reports whether it was not.
  grow(name, frames) {
    const b = this.branches.get(name);
    if (!b || frames <= b.frames) return false;
    b.frames = frames;
    this.length = Math.max(this.length, frames);
    return true;
  }

  // Like clips on tracks, branches that do not overlap share a lane below their parent's.
  #pack() {
    const gap = this.length / 150, end = b => b.live ? Infinity : b.frames + gap;
    this.lanes = [];
    for (const b of this.branches.values()) {
      b.lane = (this.branches.get(b.parent)?.lane ?? -1) + 1;
      while (this.lanes[b.lane]?.some(other => b.fork <= end(other) && other.fork <= end(b))) b.lane++;
      (this.lanes[b.lane] ??= []).push(b);
    }
  }

  // path returns the stretches that make up a branch's history, from its own back to the root's.
  path(name) {
    const stretches = [];
    let to = Infinity;
    for (let b = this.branches.get(name); b; b = this.branches.get(b.parent)) {
      stretches.push({branch: b, to: Math.min(to, b.frames)});
      to = Math.min(to, b.fork);
    }
    return stretches;
  }

  // owner returns the branch on which a frame of the named one was recorded.
  owner(name, frame) {
    return this.path(name).find(({branch}) => frame > branch.fork || !this.branches.has(branch.parent))?.branch;
  }

  addMarks({branch, after, frames}) {
    const old = this.marks.get(branch) ?? [];
    this.marks.set(branch, old.slice(0, firstAfter(old, after)).concat(frames));
  }

  // markAtOrBefore and markAfter search a branch's whole history.
  markAtOrBefore(name, frame) {
    for (const {branch, to} of this.path(name)) {
      const marks = this.marks.get(branch.name) ?? [], i = firstAfter(marks, Math.min(frame, to));
      if (i > 0) return marks[i - 1];
    }
  }

  markAfter(name, frame) {
    for (const {branch, to} of this.path(name).reverse()) {
      const marks = this.marks.get(branch.name) ?? [], mark = marks[firstAfter(marks, frame)];
      if (mark <= to) return mark;
    }
  }

  // diverge notes a frame that failed its check, and reports whether it is the earliest yet.
  diverge(name, frame) {
    const owner = this.owner(name, frame)?.name;
    if (!owner || this.divergences.get(owner) <= frame) return false;
    this.divergences.set(owner, frame);
    return true;
  }
}

// A job's branch has no identity until the store lists it.
const isSame = (was, is) => was && is && (was.identity ?? is.identity) === is.identity;

// firstAfter returns the index of the first frame in a sorted list that is past the given one.
export function firstAfter(frames, frame) {
  let low = 0, high = frames.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (frames[middle] > frame) high = middle;
    else low = middle + 1;
  }
  return low;
}
