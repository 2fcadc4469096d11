package bot

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/reel/reel/replay"
)

// DefaultTimeout is how long a process may take to answer, unless another time is chosen.
const DefaultTimeout = 10 * time.Second

// CommandOptions say how to run a bot's process.
type CommandOptions struct {
	// Timeout bounds each answer, without the time spent on live decisions. It is
	// DefaultTimeout if zero, and there is none if it is negative.
	Timeout time.Duration
	// Stderr takes the process's standard error. It is os.Stderr if nil.
	Stderr io.Writer
}

// Command returns a bot that is a process, which speaks the JSON lines described
// in docs/bots.md. The system's shell runs the line, so it must come from the
// user. It is not recorded: every such bot has the name "command".
//
// The process starts with the bot. Closing the bot ends its input, and a moment
// later kills it and all that it has started. A context that ends while the
// process is being waited for leaves the bot fit only to be closed.
func Command(line string, o CommandOptions) Bot {
	o.Timeout = cmp.Or(o.Timeout, DefaultTimeout)
	if o.Stderr == nil {
		o.Stderr = os.Stderr
	}
	return &command{line: line, options: o}
}

type command struct {
	line    string
	options CommandOptions
	process *program
	setup   Setup
	watches []watch
	picture bool // is sent with every frame
	hold    hold
	out     []byte
}

// A hold is an action that the process asked to have repeated. It is part of the bot's state.
type hold struct {
	Left   int64          `json:"left,omitempty"`
	Input  []byte         `json:"input,omitempty"`
	Writes []replay.Write `json:"writes,omitempty"`
}

// commandSave is what is kept of a process.
type commandSave struct {
	Hold hold   `json:"hold"`
	Data []byte `json:"data"`
}

func (*command) Name() string { return "command" }

func (c *command) Start(ctx context.Context, s Setup) (Traits, error) {
	if strings.TrimSpace(c.line) == "" {
		return Traits{}, errors.New("its command line is empty")
	}
	if c.process != nil {
		return Traits{}, errors.New("it has been started before")
	}
	message, err := startMessage(&s)
	if err != nil {
		return Traits{}, err
	}
	c.process, err = startProgram(c.line, c.options)
	if err != nil {
		return Traits{}, err
	}
	defer c.process.Watch(ctx)()
	r, err := c.process.ask(message, "ready")
	if err != nil {
		return Traits{}, err
	}
	s.Attachments = nil
	c.setup, c.picture = s, r.Picture
	c.watches, err = newWatches(r.RAM, s.Regions)
	return Traits{Stateless: r.Stateless, Saves: r.Saves}, err
}

func (c *command) Tick(ctx context.Context, t *Turn) (Action, error) {
	if c.hold.Left > 0 && !t.NewSeed && !t.NewMeta {
		c.hold.Left--
		return Action{Input: c.hold.Input, Writes: c.hold.Writes}, nil
	}
	defer c.process.Watch(ctx)()
	c.out = appendFrame(c.out[:0], t, c.watches, &c.setup.Machine)
	if c.picture {
		c.out = appendPicture(c.out, t.Picture())
	}
	for {
		c.out = append(c.out, '}', '\n') // so that the room for the line's end is kept too
		r, err := c.process.ask(c.out[:len(c.out)-1], "act", "offer", "look")
		if err != nil {
			return Action{}, err
		}
		switch r.Type {
		case "look":
			c.out = appendPicture(append(c.out[:0], `{"type":"picture"`...), t.Picture())
		case "offer":
			d, err := t.Decide(ctx, r.Question, r.Options, c.decide)
			if err != nil {
				return Action{}, err
			}
			note, _ := json.Marshal(d.Note) // strings always encode
			c.out = fmt.Appendf(c.out[:0], `{"type":"picked","pick":%d,"note":%s`, d.Pick, note)
		default:
			a, err := r.action(&c.setup)
			c.hold = hold{}
			if r.Hold != nil && *r.Hold > 1 {
				c.hold = hold{*r.Hold - 1, a.Input, a.Writes}
			}
			return a, err
		}
	}
}

// decide has the process decide, in its own time.
func (c *command) decide(context.Context, string, []string) (int, string, error) {
	defer c.process.Pause()()
	r, err := c.process.ask([]byte(`{"type":"decide"}`), "pick")
	return r.Pick, r.Note, err
}

func (c *command) Save(ctx context.Context) ([]byte, error) {
	defer c.process.Watch(ctx)()
	r, err := c.process.ask([]byte(`{"type":"save"}`), "saved")
	if err != nil {
		return nil, err
	}
	return json.Marshal(commandSave{c.hold, r.Data})
}

func (c *command) Load(ctx context.Context, data []byte) error {
	var save commandSave
	if json.Unmarshal(data, &save) != nil {
		return ErrSaveRefused
	}
	defer c.process.Watch(ctx)()
	message := base64.StdEncoding.AppendEncode([]byte(`{"type":"load","data":"`), save.Data)
	r, err := c.process.ask(append(message, `"}`...), "loaded")
	switch {
	case err != nil:
		return err
	case r.Refused:
		return ErrSaveRefused
	}
	c.hold = save.Hold
	return nil
}

func (c *command) Close() error {
	if c.process != nil {
		c.process.Stop()
	}
	return nil
}
