// Search looks for a high score in the arena, and prints the branch to watch.
//
//	go run ./examples/search runs 20000
//
// Each round returns to the end of a promising branch, plays two seconds at random
// and keeps the result, as Go-Explore does. Every branch stays in the store.
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strconv"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

const (
	roundFrames = 120
	// The game is scored over a minute, so that playing on for ever is no way to win.
	stages = 60 * 60 / roundFrames
)

// A node is the end of a branch.
type node struct {
	name  replay.Name
	frame replay.Frame
	score uint32
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: search FOLDER ROUNDS")
	}
	rounds, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	best, err := run(context.Background(), objects.Dir(os.Args[1]), rounds)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s scores %d in %d frames. To watch it:\n", best.name, best.score, best.frame)
	fmt.Printf("  replay-probe export %s best.gif --store %s\n", best.name, os.Args[1])
}

func run(ctx context.Context, at objects.Location, rounds int) (best node, err error) {
	store, err := replay.Open(ctx, at, replay.Options{Create: true})
	if err != nil {
		return best, err
	}
	// Closing the store closes the batch, which makes the last branches durable.
	defer func() { err = errors.Join(err, store.Close()) }()
	batch, err := store.Batch(ctx, replay.BatchOptions{})
	if err != nil {
		return best, err
	}
	m, random := arena.New(), rand.New(rand.NewPCG(1, 2))
	// With a keyframe at the end of each round, returning there replays nothing.
	root, err := batch.Create(ctx, "search", m, replay.RecordOptions{KeyframeEvery: roundFrames})
	if err != nil {
		return best, err
	}
	if err := root.Close(ctx); err != nil {
		return best, err
	}
	// leaders holds the best node so far after each number of rounds of play.
	leaders := []node{{name: root.Name()}}
	for round := range rounds {
		// The search moves on through the minute, and now and then steps back.
		stage := max(0, min(round*stages/rounds, len(leaders)-1)-random.IntN(2))
		found, err := explore(ctx, batch, leaders[stage], m, random)
		if err != nil {
			return best, err
		}
		if stage+1 == len(leaders) {
			leaders = append(leaders, found)
		}
		if found.score > leaders[stage+1].score {
			leaders[stage+1] = found
		}
		if found.score > best.score {
			best = found
		}
	}
	return best, nil
}

// explore plays one round on from a node.
func explore(ctx context.Context, batch *replay.Batch, from node, m *arena.Machine, random *rand.Rand) (node, error) {
	r, err := batch.Fork(ctx, from.name, from.frame, "", m, replay.RecordOptions{})
	if err != nil {
		return node{}, err
	}
	var input pad.Input
	for i := 0; i < roundFrames && err == nil; i++ {
		if i%20 == 0 {
			input.Pads[0] = pad.Buttons(random.Uint32()) & (pad.Up | pad.Down | pad.Left | pad.Right | pad.A)
		}
		err = r.Step(replay.Entry{Input: input.Append(nil)})
	}
	score := binary.LittleEndian.Uint32(m.RAM()[0].Data[arena.AtScore:])
	err = errors.Join(err, r.SetMeta("score", strconv.Itoa(int(score))), r.Close(ctx))
	return node{r.Name(), r.Frame(), score}, err
}
