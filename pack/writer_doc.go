package pack

// This file is for maintainers. It says how a Writer lays out a pack, none of which is needed to
// read one. docs/pack.md has the format.
//
// # Tiers
//
// Large blocks and long chains make a pack small; a read, though, decodes every block that its
// chain passes through. So each chain has a budget, in bytes decoded: 544 KiB, or 816 KiB at the
// best effort, which gc --repack uses. It is more where that would not hold 32 ordinary changes
// or four whole states. Blocks that it only borrows from count too, but for their first 160 KiB.
// Blocks are of four tiers:
//
//   - Loose, up to 16 KiB: logs, trees, small objects, and whatever resembles nothing earlier. It
//     has no deltas. Objects with links and under 1 KiB of body have blocks apart, so that walking
//     a tree reads no log.
//   - Trunk, up to a sixth of the budget: the states that leaves start from, and large changes such
//     as a scene being loaded, which are then stored once for all later leaves.
//   - Leaf, up to what the rest of the chain leaves of the budget: most deltas.
//   - Twig, up to 32 KiB over the budget: near copies of a state in any tier, as when one run is
//     recorded twice.
//
// An object too large for its tier has a block to itself, and no block has over 384 members. When
// a leaf is full, the next state is a delta from the trunk: from where the leaf left it, or from
// an earlier visit to the same scene. When the trunk is full, or most of a state is new, another
// starts from low on the old one or from a whole state. Each game has its own trunk and leaf,
// however the games are interleaved.
//
// # Bases
//
// The Writer tries these, and keeps the lightest delta that is within budget:
//
//  1. The caller's hints, or without one the latest similar object of the same kind.
//  2. States that made the same changes, found by min-hashing the changed words with their
//     offsets. Hashing whole states would not tell them apart, as all of a game's states are
//     mostly the same.
//  3. The nearest recent or trunk state, by a byte of hash for each of up to 128 regions.
//
// The default effort tries the last two only for a likely near copy, a large change or a full
// leaf. The best effort always does.
//
// A delta with 2 KiB of new bytes or more then borrows stretches of at least 96 from trunks and
// loose states, found by hashing one offset in about 20. It uses the blocks that its chain reads
// anyway, and any other that lends a sixteenth of its cost and fits the budget.
//
// The pieces of a large state come by the thousand, so they get no such search. One is a twig of
// its own last version if that saves a quarter, and else loose, in blocks of 64 KiB. The last
// version is the caller's hint, or the latest piece with the same first or last 64 bytes. A chain
// of pieces has a budget of 4 MiB.
//
// # Tables and compression at the best effort
//
// A leaf of 16 members or more is tried with no table and with three, and the smallest is kept:
//
//	order       offsets that change in over   kept if by column they compress to under
//	by row      1 member in 32
//	by column   1 in 16                       105% of their size by row
//	by column   1 in 5                        125%
//
// The last test is made on 32 neighbouring columns at a time. So a game's counters go into the
// table, while the tiles and sound beside them stay in the deltas.
//
// Sections are then compressed by internal/storage/tight, which prices every match in bits and
// takes the cheapest path through them, as zstd -19 does. Its frames are ordinary zstd. A section
// of over 8 MiB, or one that a quick pass shrinks by under a 64th, is left to the zstd library,
// as is every section at the default effort.
