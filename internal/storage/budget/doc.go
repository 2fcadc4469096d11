package budget

// # The margins, as shares of the cap
//
//	Target     78%   a recorder's collection stops
//	Trigger    84%   it starts, beside the recorder
//	Journals   87%   journals wait for it
//	Packs      91%   commits wait for it; a transfer that still does not fit is refused
//	Collector  98%   collectors stop
//
// Above a cap of 1 GiB they keep the size that they have there. They widen for:
//
//   - A keyframe that takes more than a 64th of the cap when stored whole: by twice the excess for
//     commits, and three times for journals. A start state is kept twice, and a keyframe passes
//     through a journal and a pack, which is later copied. So a recorder needs a cap of about
//     eight whole states.
//   - A manifest of more than a 256th of the cap: by room for four copies of it, up to an eighth
//     of the cap.
//   - Recording under a cap below 512 KiB, where a pack takes up to an eighth: by the pack's excess
//     over a sixteenth.
//
// # Packs
//
// Packs merge up to a sixteenth of the cap or of the disk, and at most 32 MiB or about 65,000
// objects, which bounds one step of collection. Each pack starts with a whole state, so none is
// cut below 64 KiB or eight times that size, up to 32 MiB. While a recorder runs it merges only up
// to a 64th of the store, to keep its memory level, and leaves the rest to the next writer.
//
// # The account
//
// A writer takes space by lengthening its file under a short lock, and then writes within that
// length. The sum of the files' sizes is thus the whole account, and a crash leaves nothing to
// reconcile.
