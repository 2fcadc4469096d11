// Rollback plays the arena on two peers whose inputs arrive late: one steers and
// the other fires. Each guesses the other's buttons, and rolls back when it was
// wrong. One is made to miscompute a frame, which their hashes show, and both
// recover from the last good frame. Each records the frames that both confirmed.
//
//	go run ./examples/rollback STORE
//	replay-probe --store STORE verify pilot
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

const (
	frames  = 600
	latency = 3 // ticks that a packet takes
	faultAt = 250
)

var (
	names = [2]string{"pilot", "gunner"}
	moves = [2][]pad.Buttons{{pad.Up, pad.Down, pad.Left, pad.Right}, {0, pad.A, pad.B}}
)

// buttons returns what a player holds at a tick, which changes every few.
func buttons(player, tick int) pad.Buttons {
	random := rand.New(rand.NewPCG(uint64(player), uint64(tick/(11+6*player))))
	return moves[player][random.IntN(len(moves[player]))]
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: rollback STORE")
	}
	ctx := context.Background()
	store, err := replay.Open(ctx, objects.Dir(os.Args[1]), replay.Options{Create: true})
	if err != nil {
		log.Fatal(err)
	}
	peers, err := match(ctx, store)
	if err := errors.Join(err, store.Close()); err != nil {
		log.Fatal(err)
	}
	for i, p := range peers {
		fmt.Printf("%s: recorded %d frames, rolled back %d times, recovered from desyncs at %v\n", names[i], p.confirmed, p.rollbacks, p.desyncs)
	}
}

// match plays until both peers have confirmed every frame.
func match(ctx context.Context, store *replay.Store) (peers [2]*peer, err error) {
	for i := range peers {
		game := arena.New()
		var r *replay.Recorder
		r, err = store.Create(ctx, names[i], game, replay.RecordOptions{})
		if err != nil {
			return peers, err
		}
		defer func() { err = errors.Join(err, r.Close(ctx)) }()
		peers[i], err = newPeer(game, r)
		if err != nil {
			return peers, err
		}
	}
	peers[1].faultAt = faultAt

	var network [latency][2]packet // on their way to each peer
	for tick := 0; min(peers[0].confirmed, peers[1].confirmed) < frames; tick++ {
		arrived := network[tick%latency]
		for i, p := range peers {
			var held []pad.Buttons
			if tick < frames {
				held = append(held, buttons(i, tick))
			}
			network[tick%latency][1-i], err = p.tick(arrived[i], held...)
			if err != nil {
				return peers, fmt.Errorf("%s: %w", names[i], err)
			}
		}
	}
	return peers, nil
}
