package main

import (
	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/serve"
)

func init() { register(groupPlay, serveCommand) }

func serveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Scrub, branch and play in the browser",
		Long: `Serve the viewer until Ctrl-C, and print its URL. Whoever has that URL can read
every recording and add branches. --rom and --core help with recordings whose
game or core has moved.`,
		Example: `  replay-probe serve
  replay-probe serve --bot 'python3 bot.py' --addr 127.0.0.1:8080`,
		Args: takes(0, 0),
	}
	var o serve.Options
	machine, chosenBot := machineFlags(cmd), a.botFlags(cmd)
	cmd.Flags().StringVar(&o.Addr, "addr", "127.0.0.1:0", "the `HOST:PORT` to listen on; port 0 takes a free one")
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
