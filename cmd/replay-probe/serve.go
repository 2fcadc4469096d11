package main

import (
	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/serve"
)

func init() { register(groupPlay, serveCommand) }

func serveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Scrub, plot, edit and play in the browser",
		Long: `Serve the viewer until Ctrl-C, and print its URL. Whoever has that URL can read
every recording and, without --read-only, change or remove it. --rom and --core
help with recordings whose game or core has moved.`,
		Example: `  replay-probe serve
  replay-probe serve --token-file ~/.reel-token --read-only
  replay-probe serve --bot 'python3 bot.py' --addr 127.0.0.1:8080`,
		Args: takes(0, 0),
	}
	var o serve.Options
	machine, chosenBot := machineFlags(cmd), a.botFlags(cmd)
	cmd.Flags().StringVar(&o.Addr, "addr", "", "the `HOST:PORT` to listen on: by default a port on 127.0.0.1; port 0 takes a free one")
	cmd.Flags().StringVar(&o.TokenFile, "token-file", "", "keep the URL's token in this `FILE`, which is made if need be, so that bookmarks last")
	cmd.Flags().BoolVar(&o.ReadOnly, "read-only", false, "refuse all that would change the store")
	cmd.Flags().StringArrayVar(&o.Hosts, "allow-host", nil, "another host `NAME` under which browsers may reach it; may be repeated")
	cmd.Flags().IntVar(&o.MaxMachines, "max-machines", 8, "the most machines, `N`, that tabs may hold at once")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		o.Machine = *machine
		if o.Bot, err = chosenBot(); err != nil {
			return err
		}
		return serve.Run(cmd.Context(), a.opener(), o, func(r serve.Result) error {
			if err := a.printf(r, "%s", r.URL); err != nil {
				return err
			}
			a.notef("open that URL in a browser; Ctrl-C stops the viewer")
			return nil
		})
	}
	return cmd
}
