package main

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/stores"
)

const program = "replay-probe"

// An app is one run of the program: its streams, and the flags that every command takes.
type app struct {
	stdout, stderr io.Writer
	store          string // --store
	json           bool   // --json

	mu  sync.Mutex // orders writes to stderr
	bar *progress  // the one on the screen, if any

	warned atomic.Pointer[string] // the last warning
}

// opener opens the store that --store, or its absence, names.
func (a *app) opener() stores.Opener {
	return stores.Opener{Chosen: a.store, Listener: a.listener()}
}

// A group is a heading in the help.
type group string

const (
	groupPlay   group = "Record and replay:"
	groupStore  group = "Look after the store:"
	groupShare  group = "Move recordings in and out:"
	groupHidden group = ""
)

type registration struct {
	group group
	build func(*app) *cobra.Command
}

var registered []registration

// register adds a command, which does its work in RunE.
func register(g group, build func(*app) *cobra.Command) {
	registered = append(registered, registration{g, build})
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   program,
		Short: "Record, rewind and branch deterministic machines",
		Long: `Record a game frame by frame, go back to any moment, and play on differently.

A SPEC is RECORDING[/BRANCH][@WHEN]. The branch defaults to root. WHEN is a frame
(500), a time (1m30s or 1:30), either one back from the end (-30s), a mark's
name, or end, the default.`,
		Example: `  replay-probe record pong --rom efp.nes --bot random --frames 3600
  replay-probe seek pong@30s --png at.png
  replay-probe branch pong@500`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.store, "store", "",
		"the `STORE`: a folder, a .reel file or a remote (default $REEL_STORE, else the nearest .reel)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON value")
	for _, g := range []group{groupPlay, groupStore, groupShare} {
		root.AddGroup(&cobra.Group{ID: string(g), Title: string(g)})
	}
	for _, r := range registered {
		cmd := r.build(a)
		cmd.GroupID, cmd.Hidden = string(r.group), r.group == groupHidden
		root.AddCommand(cmd)
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	addHelp(root)
	return root
}

// run runs a command line and returns its exit code.
func (a *app) run(ctx context.Context, args []string) int { return a.exit(a.execute(ctx, args)) }

// execute runs a command line, and returns the command that it names.
func (a *app) execute(ctx context.Context, args []string) (*cobra.Command, error) {
	root := a.root()
	root.SetArgs(args)
	// Whatever fails before a command's work begins is a mistake in the command line.
	began := false
	for _, cmd := range root.Commands() {
		work := cmd.RunE
		if work != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				began = true
				return work(cmd, args)
			}
		}
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !began {
		err = fault.Usage(err)
	}
	return cmd, err
}
