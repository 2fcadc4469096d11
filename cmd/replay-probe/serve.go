package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/viewer"
)

func init() { register(groupPlay, serveCommand) }

type serveResult struct {
	URL string `json:"url"`
}

type server struct {
	*app
	machine *machines.Choice
	bot     *botChoice
	addr    string
	options viewer.Options
}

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
	s := &server{app: a, machine: machineFlags(cmd), bot: a.botFlags(cmd)}
	cmd.Flags().StringVar(&s.addr, "addr", "127.0.0.1:0", "the `HOST:PORT` to listen on; port 0 takes a free one")
	cmd.Flags().StringArrayVar(&s.options.Hosts, "allow-host", nil, "another host `NAME` under which browsers may reach it; may be repeated")
	cmd.Flags().IntVar(&s.options.MaxMachines, "max-machines", 8, "the most machines, `N`, that tabs may hold at once")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) }
	return cmd
}

func (s *server) run(ctx context.Context) error {
	host, _, err := net.SplitHostPort(s.addr)
	switch {
	case err != nil:
		return fault.Usagef("--addr %q is not HOST:PORT, such as 127.0.0.1:8080", s.addr)
	case s.options.MaxMachines < 1:
		return fault.Usagef("--max-machines cannot be %d", s.options.MaxMachines)
	}
	if err := s.bot.check(); err != nil {
		return err
	}
	if s.bot.given() {
		s.options.Bot, s.options.BotOptions = s.bot.newBot, s.bot.options(replay.RecordOptions{})
	}
	store, err := s.opener().Open(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	listener, err := net.Listen("tcp", s.addr)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --addr", err)
	}
	defer listener.Close()

	at := listener.Addr().(*net.TCPAddr).AddrPort()
	if !at.Addr().IsLoopback() {
		s.warnf("other machines can reach %s, and nothing is encrypted; an SSH tunnel to a loopback address is safer", at)
	}
	host = publicHost(host)
	s.options.Hosts = append(s.options.Hosts, host)
	handler := viewer.New(store, s.newMachine, s.options)
	defer handler.Close()
	url := "http://" + net.JoinHostPort(host, fmt.Sprint(at.Port())) + handler.Path()
	if err := s.printf(serveResult{url}, "%s", url); err != nil {
		return err
	}
	s.notef("open that URL in a browser; Ctrl-C stops the viewer")

	web := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	defer context.AfterFunc(ctx, func() { web.Close() })()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// publicHost returns the name for URLs of a server that listens on host.
func publicHost(host string) string {
	if ip, err := netip.ParseAddr(host); host != "" && (err != nil || !ip.IsUnspecified()) {
		return host
	}
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
}

// newMachine applies the machine flags only to recordings that they fit, since a
// store may hold many games.
func (s *server) newMachine(_ context.Context, r replay.RecordingInfo) (emu.Machine, error) {
	m, err := openMachine(s.machine, r)
	if err != nil && s.machine.Given() {
		if m, err := openMachine(&machines.Choice{}, r); err == nil {
			return m, nil
		}
	}
	return m, err
}
