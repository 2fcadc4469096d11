// Package serve runs the viewer on the user's store, as a web server.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/bots"
	"github.com/reel/reel/internal/app/exchange"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/internal/replaybridge"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
	"github.com/reel/reel/replay/viewer"
)

const anyLoopbackPort = "127.0.0.1:0"

// Options say how to serve. MaxMachines is needed.
type Options struct {
	// Addr is the HOST:PORT to listen on. Port 0 takes a free one. If it is empty, that is
	// a port on loopback: with a TokenFile always the same one.
	Addr string
	// TokenFile, if given, holds the URL's token from one run to the next. It is made if it is not there.
	TokenFile string
	// Hosts, ReadOnly and MaxMachines are as in [viewer.Options].
	Hosts       []string
	ReadOnly    bool
	MaxMachines int
	// Machine helps with recordings whose game or core has moved.
	Machine machines.Choice
	// Bot, if given, can be set to play on from any frame.
	Bot bots.Choice
}

// A Result says where the viewer is. Whoever has the URL can read every recording
// and, unless the viewer is read-only, change or remove it.
type Result struct {
	URL string `json:"url"`
}

// Run serves the viewer until ctx ends. Once it listens it calls ready, and stops if that fails.
func Run(ctx context.Context, opener stores.Opener, o Options, ready func(Result) error) error {
	host, _, err := net.SplitHostPort(cmp.Or(o.Addr, anyLoopbackPort))
	switch {
	case err != nil:
		return fault.Usagef("--addr %q is not HOST:PORT, such as 127.0.0.1:8080", o.Addr)
	case o.MaxMachines < 1:
		return fault.Usagef("--max-machines cannot be %d", o.MaxMachines)
	}
	options := viewer.Options{ReadOnly: o.ReadOnly, MaxMachines: o.MaxMachines, StateNames: stateNames}
	if o.TokenFile != "" {
		options.Token, err = readOrMakeToken(o.TokenFile, opener.Listener)
		if err != nil {
			return err
		}
		o.Addr = cmp.Or(o.Addr, lastingAddress(options.Token))
	}
	listener, err := net.Listen("tcp", cmp.Or(o.Addr, anyLoopbackPort))
	if err != nil {
		return fmt.Errorf("%w; choose another address with --addr", err)
	}
	defer listener.Close()
	store, err := openStore(ctx, opener, o.ReadOnly)
	if err != nil {
		return err
	}
	defer store.Close()

	at := listener.Addr().(*net.TCPAddr).AddrPort()
	if !at.Addr().IsLoopback() {
		opener.Listener.Warnf("other machines can reach %s, and nothing is encrypted; an SSH tunnel to a loopback address is safer", at)
	}
	host = publicHost(host)
	options.Hosts = append(slices.Clone(o.Hosts), host)
	if o.Bot.Given() {
		options.Bot, options.BotOptions = o.newBot, bot.Options{Seed: o.Bot.Seed}
	}
	handler := viewer.New(store, o.newMachine, options)
	defer handler.Close()
	url := "http://" + net.JoinHostPort(host, fmt.Sprint(at.Port())) + handler.Path()
	if err := ready(Result{url}); err != nil {
		return err
	}

	web := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	defer context.AfterFunc(ctx, func() { web.Close() })()
	err = web.Serve(listener)
	if !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// openStore makes the store if there is none, so that recordings show up as they are made.
func openStore(ctx context.Context, opener stores.Opener, readOnly bool) (*replay.Store, error) {
	store, err := opener.Open(ctx)
	if errors.Is(err, replay.ErrNoStore) && !readOnly {
		store, err = opener.Create(ctx)
	}
	if err != nil {
		return nil, err
	}
	if branches, err := replaybridge.OfStore(store).CountBranches(ctx, 1); err == nil && branches == 0 {
		opener.Listener.Notef("the store at %s is empty; what you record, import or pull into it shows up in the page, as after 'replay-probe record demo --bot arena --frames 3600'", opener.Address())
	}
	return store, nil
}

func stateNames(ctx context.Context, h *replay.History) (map[replay.Frame]string, error) {
	states, err := exchange.ListStates(ctx, h, exchange.Span{To: h.Len()})
	names := map[replay.Frame]string{}
	for _, s := range states {
		names[s.Frame] = s.Name
		if s.Replaced {
			names[s.Frame] += " (an older version)"
		}
	}
	return names, err
}

// publicHost returns the name for URLs of a server that listens on host.
func publicHost(host string) string {
	ip, err := netip.ParseAddr(host)
	if host != "" && (err != nil || !ip.IsUnspecified()) {
		return host
	}
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
}

// newMachine applies the chosen machine only to recordings that it fits, since a
// store may hold many games.
func (o Options) newMachine(_ context.Context, r replay.RecordingInfo) (emu.Machine, error) {
	m, err := o.Machine.OpenFor(r)
	want := r.Header.Machine.Name
	fits := err == nil && (want == "" || emu.Describe(m).Name == want)
	if fits || !o.Machine.Given() {
		return m, err
	}
	unaided, unaidedErr := machines.Choice{Located: o.Machine.Located}.OpenFor(r)
	if unaidedErr != nil {
		return m, err // the store says what is wrong with a machine when it is played
	}
	machines.Close(m)
	return unaided, nil
}
