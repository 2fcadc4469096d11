package replay

// This file is for maintainers. docs/architecture.md has the words and the invariants.
//
// # Where things are
//
//	store.go, change.go          opening a store; committing a change to its names
//	recorder*.go                 recording and resuming
//	batch*.go, reach.go          many branches in one commit; returning to a keyframe without replaying
//	verdict.go                   marking a machine as inexact
//	seal.go, journal*.go         sealing journals, a dead recorder's included, and keeping damaged ones
//	history*.go, excerpt.go      reading entries; following a recorder
//	keyframes.go, state.go       reading keyframes and saves
//	player*.go, pacer.go         seeking, stepping and keeping time
//	check.go, divergence.go      checks, and where they fail
//	diff*.go                     comparing branches
//	values.go                    recording and reading values
//	marks.go, edit*.go, clip.go  marks, edits, drafts and clips
//	fork.go, graft*.go           forking, and the graft
//	role.go                      how each role is cut, thinned, synced, checked and mended
//	list*.go                     listing, and following a listing
//	manage.go                    renaming and pinning
//	remove.go, removals.go       removing, and passing forks on to their grandparent
//	cap*.go, collect.go          when to collect, what to thin and what to evict
//	sync*.go                     push and pull
//	import*.go, export.go        storing imported states; writing a bundle
//	readahead.go                 with sync_forecast.go, what a listing or a sync will read across a network
//	notes.go, sync_meta.go       inheriting and merging metadata
//	tombstones.go                with sync_prune.go, pruning
//	damage.go, survey.go         going on beside damage; sync_repair*.go mends from a copy
//	verify.go, repair.go         verifying a branch, and rebuilding its keyframes
//	fsck.go                      checking for damage
//	recover*.go                  merging roots, finding names, trimming what is lost
//	bridge.go                    what the command and the viewer need, and users do not
//
// # Recording
//
// Of large states a recorder holds two: the last keyframe, and the next to compare with it.
// The caller waits for that comparison before it takes another. The journal and the sealer
// handle only the pieces that changed, so a journal stands on the last keyframe of its
// branch, and thinning always keeps that keyframe.
//
// A recording that is closed before its first sync is due goes straight into its commit. Its
// journal is written only if that commit fails or is late.
//
// A recorder changes its branch before it acknowledges a frame, which fails the commit of anyone
// who had found the branch idle. Resume commits only if its options change something. Otherwise
// the change waits for the first sync, and a removal that was already under way can still win.
// The recorder then stops with an error.
//
// # Transfers across a network
//
// A sync reads one object after another, as it does from a folder. Before that it says what it
// is going to read, and package objects fetches that meanwhile. It does so in three steps, each
// of which leaves out what the local store has:
//
//  1. Pages of names and descriptions: all, or those of the named recordings.
//  2. Where both stores have a branch and they differ, the ends of its tables and log, which
//     tell where they part.
//  3. From there on: chunks, saves, keyframes, their pieces, and attachments. This leaves out
//     what a cut transfer left, and for a thin one saves and keyframes.
//
// A listing takes step 1. A push takes steps 1 and 2, on the remote's side. A cut transfer loses
// what was fetched and is not in a finished pack yet.
//
// The receiver builds its own packs, so neither side's layout matters to the other. Deltas are
// made and compressed on a second goroutine. Across a network the packs are small, so that a cut
// loses little, and are merged when two dozen have gathered, or by the next record, import or gc.
// Between two folders they have their full size, which saves merging them.
//
// A push waits for each pack, about six round trips with its twin and its checkpoint. So packs
// start at 1 MiB and grow to an eighth of what has been sent. It keeps up to 32 MiB of them, so as
// not to read them back.
//
// readahead_test.go counts the round trips, with a clock that moves only while everything waits.
