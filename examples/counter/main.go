// Counter uses reel from a module of its own, with a machine of its own: it
// records, seeks, forks, pushes and collects, and checks what comes out.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// A counter adds up the lengths of its inputs. Three methods make it a machine.
type counter struct{ n int }

func (c *counter) Step(input []byte) error             { c.n += len(input); return nil }
func (c *counter) Snapshot(dst []byte) ([]byte, error) { return fmt.Append(dst, c.n), nil }
func (c *counter) Restore(state []byte) error          { _, err := fmt.Sscan(string(state), &c.n); return err }

func main() {
	ctx, c, dir := context.Background(), &counter{}, must(os.MkdirTemp("", "counter"))
	defer os.RemoveAll(dir)
	local := must(replay.Open(ctx, objects.Dir(filepath.Join(dir, "local")), replay.Options{Create: true}))
	defer local.Close()
	backup := must(replay.Open(ctx, objects.Dir(filepath.Join(dir, "backup")), replay.Options{Create: true}))
	defer backup.Close()

	record := func(r *replay.Recorder, frames int, input string) {
		for range frames {
			check(r.Step(replay.Entry{Input: []byte(input)}))
		}
		check(r.Close(ctx))
	}
	expect := func(s *replay.Store, name replay.Name, frame replay.Frame, want int) {
		check(must(s.Play(ctx, name, c, replay.PlayOptions{})).Seek(ctx, frame))
		fmt.Printf("%s@%d counts %d\n", name, frame, c.n)
		if c.n != want {
			panic(fmt.Sprint("want ", want))
		}
	}

	root := replay.Name{Recording: "count", Branch: replay.Root}
	record(must(local.Create(ctx, root.Recording, c, replay.RecordOptions{})), 1000, "+")
	expect(local, root, 777, 777)

	fork := must(local.Fork(ctx, root, 500, "faster"))
	record(must(local.Resume(ctx, fork, c, replay.RecordOptions{})), 100, "+++")

	must(replay.Sync(ctx, backup, local, replay.SyncOptions{}))
	check(local.Remove(ctx, root))
	report := must(local.Collect(ctx, replay.CollectOptions{Repack: true}))
	if report.After >= report.Before {
		panic("nothing was collected")
	}
	expect(local, fork, 600, 800) // a fork outlives its parent
	expect(backup, root, 1000, 1000)
}

func must[T any](v T, err error) T { check(err); return v }

func check(err error) {
	if err != nil {
		panic(err)
	}
}
