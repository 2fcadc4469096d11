package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel/emu/external"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/stores"
)

// machineFlags adds --rom, --core, --core-option, --machine and --machine-timeout, and returns what they fill in.
func machineFlags(cmd *cobra.Command) *machines.Choice {
	c := &machines.Choice{Located: func(hash string) []string {
		return stores.Opener{Chosen: cmd.Flag("store").Value.String()}.ROMPaths(cmd.Context(), hash)
	}}
	cmd.Flags().StringVar(&c.ROM, "rom", "", "the game's `FILE`: a ROM, which may be zipped, a .cue, an .m3u or an arcade zip")
	cmd.Flags().StringVar(&c.Core, "core", "", "the libretro core's `NAME`, or its path")
	cmd.Flags().Var((*pairs)(&c.CoreOptions), "core-option", "a setting of the core; may be repeated")
	cmd.Flags().Func("machine", "the `COMMAND` line of a program that is the machine", func(line string) error {
		if strings.TrimSpace(line) == "" {
			return errors.New("it is empty")
		}
		c.Command, c.Program.Stderr = line, cmd.ErrOrStderr()
		return nil
	})
	usage := fmt.Sprintf("the `TIME` that such a program may take to answer; 0 for no limit (default %v)", external.DefaultTimeout)
	cmd.Flags().Func("machine-timeout", usage, func(text string) error {
		timeout, err := time.ParseDuration(text)
		if timeout < 0 {
			return errors.New("it is negative")
		}
		c.Program.Timeout = cmp.Or(timeout, -1)
		return err
	})
	return c
}

// ifGiven returns a flag's value if the flag is on the command line, and otherwise nil.
func ifGiven[T any](cmd *cobra.Command, flag string, value *T) *T {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return value
}

// pairs is a repeatable KEY=VALUE flag. Unlike pflag's own, it leaves commas and quotes alone.
type pairs map[string]string

func (p *pairs) Set(s string) error {
	key, value, ok := strings.Cut(s, "=")
	if !ok || key == "" {
		return errors.New("write it as KEY=VALUE")
	}
	if *p == nil {
		*p = pairs{}
	}
	(*p)[key] = value
	return nil
}

func (*pairs) String() string { return "" }
func (*pairs) Type() string   { return "KEY=VALUE" }

// takes accepts from least to most arguments, or any number more if most is
// negative, and otherwise shows the command's usage line.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fault.Usagef("too few arguments: %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return fault.Usagef("%q is one argument too many: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}
