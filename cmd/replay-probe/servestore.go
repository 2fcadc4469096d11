package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reel/reel/replay/remote"
)

func init() { register(groupHidden, serveStoreCommand) }

func serveStoreCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "serve-store PATH",
		Short: "Offer a store on stdin and stdout: the far side of SSH",
		Args:  takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := args[0]
			// The far shell usually expands it, but a forced command may have none.
			if path == "~" || strings.HasPrefix(path, "~/") {
				home, err := os.UserHomeDir()
				if err != nil {
					return err
				}
				path = filepath.Join(home, path[1:])
			}
			return remote.Serve(cmd.Context(), os.Stdin, a.stdout, path)
		},
	}
}
