// Package ssh reaches a store through the user's own ssh program, which runs
// "replay-probe serve-store PATH" on the far side. $REEL_SSH is a shell command
// to use in place of ssh, and $REEL_SSH_PROGRAM is the far program's path.
//
// # Protocol
//
// Each side first sends the line "reel-store VERSION TIMEOUT EDITION\n". VERSION is 1.
// TIMEOUT is how many milliseconds of silence the sender puts up with; the
// other side sends beats often enough for it. EDITION is 1. A far side that gives none
// knows only store format 1 and no request 13, so a client only reads from it.
// For a client that gives none, the far side does no upkeep.
// Frames follow, with big-endian
// numbers:
//
//	kind (1 byte)  request ID (4)  length (4)  payload (at most 64 KiB)
//
//	kind  name    payload
//	0     beat    none
//	1     head    code (1)  a (8)  b (8)  c (8)  body's size (8)  text
//	2     data    the next part of the body
//	3     cancel  none; from the client, which has lost interest
//
// A message is a head, then as many data frames as its body needs. Frames of
// different messages may interleave. Every request gets one reply with its ID,
// even a cancelled one, and at most 32 await theirs at a time.
//
//	code  request  text      a       b       body      reply
//	1     load                                         body: the manifest
//	2     begin                                        a: 1 if there is a manifest; body: it
//	3     swap     old hash                  manifest  a: 1 if swapped
//	4     put      name      limit           file
//	5     read     name      offset  length            body: short at the file's end
//	6     remove   name
//	7     list     prefix                              body: size (8), name's length (2), name; repeated
//	8     lease    name
//	9     release            lease's request ID
//	10    leased   name                                a: 1 if held
//	11    tail     name      offset                    body: the bytes
//	12    keep               need
//	13    gather                             wants     body: parts of packs; see objectbridge.Store.Gather
//
// Begin creates the store's folder if need be. Swap replaces the manifest if
// its SHA-256 is the one given in hex, or if there is none and the text is
// empty, so no lock is held across the network. Leases end with the connection.
//
// A reply's code is 0 for success. Otherwise its text is a message, and the
// code is 1 for a file that does not exist, 2 for a lease that is held, 3 for a
// full disk, 4 for a read-only store, 5 for a limit (a, b and c are the bytes
// used, needed and allowed), or 6 for anything else.
//
// A body is at most 16 MiB for a manifest, 4 MiB for a read, 32 MiB for a gather,
// 64 MiB for a list and under 2 GiB otherwise. A side that breaks a rule is disconnected.
package ssh
