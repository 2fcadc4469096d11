package bot_test

import (
	"context"
	"fmt"
	"log"

	"github.com/spf13/afero"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

// A walker asks the way every 100 frames, and remembers it in between.
type walker struct {
	ask   bot.Decider
	input []byte
}

func (*walker) Name() string { return "walker" }

func (*walker) Start(context.Context, bot.Setup) (bot.Traits, error) { return bot.Traits{}, nil }

func (w *walker) Tick(ctx context.Context, t *bot.Turn) (bot.Action, error) {
	if t.Frame%100 == 0 {
		d, err := t.Decide(ctx, "Which way?", []string{"left", "right"}, w.ask)
		if err != nil {
			return bot.Action{}, err
		}
		held, err := pad.Parse(d.Options[d.Pick])
		if err != nil {
			return bot.Action{}, err
		}
		w.input = held.Append(nil)
	}
	return bot.Action{Input: w.input}, nil
}

// always stands in for a language model.
func always(pick int) bot.Decider {
	return func(_ context.Context, question string, options []string) (int, string, error) {
		fmt.Println(question, options[pick])
		return pick, "", nil
	}
}

func orExit(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Record a bot, and run it again from frame 150 with another decider.
func Example() {
	ctx := context.Background()
	store, err := replay.Open(ctx, objects.FS(afero.NewMemMapFs()), replay.Options{Create: true})
	orExit(err)
	defer store.Close()

	driver, err := bot.Create(ctx, store, "walk", arena.New(), &walker{ask: always(0)}, bot.Options{})
	orExit(err)
	for range 300 {
		orExit(driver.Step(ctx, nil))
	}
	orExit(driver.Close(ctx))

	fork, err := store.Fork(ctx, driver.Recorder().Name(), 150, "again")
	orExit(err)
	driver, err = bot.Resume(ctx, store, fork, arena.New(), &walker{ask: always(1)}, bot.Options{})
	orExit(err)
	for done := false; !done; {
		progress, err := driver.Rebuild(ctx, 100)
		orExit(err)
		fmt.Println("rebuilt", progress.Frame, "of", progress.End)
		done = progress.Done()
	}
	for range 150 {
		orExit(driver.Step(ctx, nil))
	}
	orExit(driver.Close(ctx))
	// Output:
	// Which way? left
	// Which way? left
	// Which way? left
	// rebuilt 100 of 150
	// rebuilt 150 of 150
	// Which way? right
}
