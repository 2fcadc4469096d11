// Package bot records what programs play, and runs them again from any frame.
//
// A machine can be restored from a keyframe, but a bot's own state cannot. So
// [Resume] starts a fresh bot and rebuilds it: the bot is ticked through the
// branch's whole past, with the recorded seed and with every decision answered
// from the log, and only then goes live. To run a bot from the middle of a
// branch, fork there and resume the fork.
//
// A bot is a Go value that implements [Bot], or a process: see [Command].
package bot

import (
	"context"
	"errors"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

var (
	// ErrDone is what [Driver.Step] returns once the bot has said that it is done.
	ErrDone = errors.New("the bot is done")
	// ErrSaveRefused is what [Saver.Load] returns, with the bot unchanged, for a
	// save that it cannot use. The bot is then rebuilt from frame 0.
	ErrSaveRefused = errors.New("the bot refused the save")
)

// A Bot plays a machine. What it does must follow from its Setup and its Turns
// alone; anything else, such as a language model's answer, has to come through
// [Turn.Decide]. A Bot serves one Driver, which closes it if it is an io.Closer.
type Bot interface {
	// Name tells this bot's frames and saves from those of others.
	Name() string
	// Start is called once, before anything else.
	Start(ctx context.Context, s Setup) (Traits, error)
	// Tick chooses what takes the machine to the next frame.
	Tick(ctx context.Context, t *Turn) (Action, error)
}

// A Saver is a Bot that can save its state, so that a rebuild starts from the
// nearest save.
type Saver interface {
	// Save returns all that has changed in the bot since Start.
	Save(ctx context.Context) ([]byte, error)
	// Load is called at most once, straight after Start.
	Load(ctx context.Context, data []byte) error
}

// Setup is what a bot is told at its start. The bot must not change it.
type Setup struct {
	Settings
	Attachments map[string][]byte
	Machine     emu.Info
	Regions     []replay.Region

	sampler emu.Sampler // the machine, if it is one
}

// Settings are what the user chose for a bot. They can change where a branch is
// resumed, and a rebuild changes them again at the same frame.
type Settings struct {
	Seed uint64
	// Meta is the branch's metadata, without what the bot itself has set.
	Meta map[string]string
}

// Traits say how a bot is rebuilt.
type Traits struct {
	// Stateless says that each Action follows from its Turn alone. Such a bot is
	// not rebuilt.
	Stateless bool
	// Saves says that the bot is a [Saver].
	Saves bool
}

// An Action is what a bot does in one frame. Its contents need only stay as they
// are until the next call on the bot.
type Action struct {
	// Input is what the machine is stepped with.
	Input []byte
	// Writes are made to RAM before the step.
	Writes []replay.Write
	// Meta is set on the branch. An empty value removes its key.
	Meta map[string]string
	// Values go with the frame that the Action leads to: see [replay.Entry].
	Values map[string]float64
	// Done ends the run without another frame, and so without Values. Meta is still set.
	Done bool
}
