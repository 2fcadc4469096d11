package replay_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"time"

	"github.com/spf13/afero"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// An adder is the least that a machine can be.
type adder struct{ total byte }

func (a *adder) Step(input []byte) error {
	for _, n := range input {
		a.total += n
	}
	return nil
}

func (a *adder) Snapshot(dst []byte) ([]byte, error) { return append(dst, a.total), nil }

func (a *adder) Restore(state []byte) error {
	a.total = state[0]
	return nil
}

func orExit(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// emptyStore returns a store in memory. Use objects.Dir for one in a folder.
func emptyStore(ctx context.Context) *replay.Store {
	store, err := replay.Open(ctx, objects.FS(afero.NewMemMapFs()), replay.Options{Create: true})
	orExit(err)
	return store
}

// storeOfOnes returns a store with the recording "ones", which adds 1 on each of 100 frames.
func storeOfOnes(ctx context.Context) *replay.Store {
	store := emptyStore(ctx)
	recorder, err := store.Create(ctx, "ones", &adder{}, replay.RecordOptions{})
	orExit(err)
	for range 100 {
		orExit(recorder.Step(replay.Entry{Input: []byte{1}}))
	}
	orExit(recorder.Close(ctx))
	return store
}

// Record a machine, seek in the recording, and play on differently from there.
func Example() {
	ctx, machine := context.Background(), &adder{}
	store := emptyStore(ctx)
	defer store.Close()

	recorder, err := store.Create(ctx, "sums", machine, replay.RecordOptions{})
	orExit(err)
	for range 100 {
		orExit(recorder.Step(replay.Entry{Input: []byte{2}}))
	}
	orExit(recorder.Close(ctx))

	player, err := store.Play(ctx, recorder.Name(), machine, replay.PlayOptions{})
	orExit(err)
	orExit(player.Seek(ctx, 40))
	fmt.Println(recorder.Name(), player.Frame(), machine.total)

	fork, err := store.Fork(ctx, recorder.Name(), 40, "")
	orExit(err)
	recorder, err = store.Resume(ctx, fork, machine, replay.RecordOptions{})
	orExit(err)
	orExit(recorder.Step(replay.Entry{Input: []byte{19}}))
	orExit(recorder.Close(ctx))
	fmt.Println(fork, recorder.Frame(), machine.total)
	// Output:
	// sums/root 40 80
	// sums/root-at-40-1 41 99
}

func ExamplePlayer() {
	ctx, machine := context.Background(), &adder{}
	store := storeOfOnes(ctx)
	defer store.Close()

	player, err := store.Play(ctx, replay.Name{Recording: "ones"}, machine, replay.PlayOptions{})
	orExit(err)
	orExit(player.Seek(ctx, 98))
	orExit(player.StepBack(ctx))

	pacer, err := replay.NewPacer(player.FrameRate(), 2, time.Now())
	orExit(err)
	for !player.AtEnd() {
		orExit(pacer.Wait(ctx))
		orExit(player.Step(ctx))
		fmt.Println("frame", player.Frame(), "total", machine.total)
	}
	if frame, diverged := player.Diverged(); diverged {
		fmt.Println("diverged at", frame)
	}
	// Output:
	// frame 98 total 98
	// frame 99 total 99
	// frame 100 total 100
}

func ExampleSync() {
	ctx := context.Background()
	local, remote := storeOfOnes(ctx), emptyStore(ctx)
	defer local.Close()
	defer remote.Close()

	for range 2 {
		report, err := replay.Sync(ctx, remote, local, replay.SyncOptions{})
		orExit(err)
		for _, b := range report.Branches {
			fmt.Println(b.To, b.Result, b.Frames)
		}
	}
	// Output:
	// ones/root created 100
	// ones/root current 0
}

// A bundle plays from any io.ReaderAt, such as a file or an embedded asset.
func ExampleStore_Export() {
	ctx, machine := context.Background(), &adder{}
	store := storeOfOnes(ctx)
	defer store.Close()
	var file bytes.Buffer
	orExit(store.Export(ctx, &file, replay.SyncOptions{}))

	bundle, err := replay.Open(ctx, objects.Bundle(bytes.NewReader(file.Bytes()), int64(file.Len())), replay.Options{})
	orExit(err)
	defer bundle.Close()
	player, err := bundle.Play(ctx, replay.Name{Recording: "ones"}, machine, replay.PlayOptions{})
	orExit(err)
	orExit(player.Seek(ctx, 75))
	fmt.Println(machine.total, "at frame", player.Frame(), "of", player.Len())
	// Output: 75 at frame 75 of 100
}
