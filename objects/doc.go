package objects

// This file is for maintainers. docs/format.md has the files and the manifest.
//
// # Collecting beside writers
//
// A commit is one swap of the manifest. Three rules make it safe without stopping anyone:
//
//   - A writer checks at its commit that all it found already stored is still listed, and that
//     the refs it read from have not moved. If not, it starts again.
//   - A collector marks and copies outside the lock. At its commit it marks from the new root
//     too, and copies whatever came back into use. It starts again if another collector has
//     dropped objects meanwhile.
//   - A reader that loses a file or an object reads the manifest again. It keeps no pack open
//     for more than half a second.
//
// Marks take a bit an object and hold no IDs, since most links are positions within their own
// pack. Packs are self-contained, so each step replaces a few of them alone.
//
// inventory.go decides which unlisted files may be deleted, and rebuild.go makes a lost manifest.
//
// # Without locks
//
// In a bucket a commit is a conditional PUT of the manifest, retried with jitter. A writer lists
// itself there as pending before it uploads, and a collector delists a pack before it deletes
// it. A writer that has been pending for a day is struck off; if it is still alive, its commit
// notices and starts again.
//
// # Reading ahead
//
// readahead.go and ranges.go keep ahead of a reader of a distant store, in rounds. Each searches
// the bytes that have come for the wanted objects (want.go, and reach.go in package pack), notes
// the parts that it lacks (a bucket, a page of the index, a block, the blocks of a delta's bases),
// and gets them all at once. A round looks for at most 32,768 objects, and at most 48 MiB are held.
//
//   - Over SSH (gather.go) a round is one request, which lists the wanted objects and the ranges
//     that have come. The far side does the same search in its own folder, and streams up to 8 MiB
//     in the order of reading. Where this side has none of a tree, the far side follows its links
//     too, so one round serves a level of links or all of them. A request or a reply has at most
//     32 MiB, and a reply that names bytes outside the packs of the manifest is refused.
//   - From a bucket, or a far side of the first release (fetch.go), a round is ranged reads of up
//     to 1 MiB, 64 at a time (32 over SSH). Ranges are joined over gaps of 2 KiB, and of up to
//     128 KiB while they are more than that many. A round starts at 2 MiB, and follows the link's
//     speed between 256 KiB and 8 MiB. A level of links takes up to four rounds, and one once the
//     index has come.
//
// Only time depends on any of this. The reader checks what arrives as it does a folder's bytes,
// and fetches whatever was not foreseen or not sent, so a damaged remote gives what the same
// folder would.
