package main

import (
	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/fault"
)

// addHelp adds cobra's help and completion commands, with examples, and makes
// them refuse what they do not know as the others do.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  replay-probe help record"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.Example = "  source <(replay-probe completion bash)"
			cmd.RunE = func(*cobra.Command, []string) error {
				return fault.Usagef("name a shell: bash, zsh, fish or powershell")
			}
		}
	}
}
