// Package viewer serves a store's recordings to a browser, where they can be
// scrubbed, plotted, edited, branched and played. The page is embedded, and needs no network.
package viewer

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"net/http"
	"path"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

//go:embed assets
var assets embed.FS

// contentTypes stands in for the system's table, which on Windows may call a script plain text.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

const defaultMaxMachines = 8

// Options tune a Handler. The zero value is the default. The functions may be
// called from any goroutine.
type Options struct {
	// Token is the secret that starts every path, and is random if empty. It
	// must be usable as one segment of a URL's path.
	Token string
	// Hosts are names under which the viewer may be reached, beside localhost
	// and the address that a request arrives at.
	Hosts []string
	// ReadOnly refuses all that would change the store. Inputs can still be edited
	// to see what follows, and not kept.
	ReadOnly bool
	// MaxMachines bounds the machines that tabs hold: 8 if zero. A tab holds one,
	// and more while it records, verifies, plots RAM or finds lag. Thumbnails use one more.
	MaxMachines int
	// Bot makes a fresh bot for each "Run the bot from here". If it is nil the
	// page offers none, whatever a recording says. If a bot that fails has a method
	// LastWords() string, the page shows those with the error.
	Bot func() bot.Bot
	// BotOptions are given to [bot.Resume].
	BotOptions bot.Options
	// Input turns what a person holds into an input. Without it, people can
	// play only machines whose InputFormat is [pad.Format].
	Input func(held pad.Input) []byte
	// StateNames, if set, gives the names of a branch's imported states by their frames.
	StateNames func(context.Context, *replay.History) (map[replay.Frame]string, error)
}

// A Handler is the viewer. It is safe for concurrent use, and may be put below
// a prefix with [http.StripPrefix].
type Handler struct {
	store      *replay.Store
	options    Options
	machines   pool
	thumbnails thumbnailer
	sockets    chan struct{}               // has a value for each that is open
	verdicts   *lru.Cache[string, verdict] // by the identity of their branch

	mu       sync.Mutex // guards listers, and orders Close with the start of requests
	listers  map[string]*sharedLister
	open     context.Context // ends at Close
	shut     context.CancelFunc
	requests sync.WaitGroup
}

// New returns a viewer of a store. NewMachine makes the machine that a recording
// was made on, and may be called from any goroutine; its errors are shown in the
// page. A machine that is an [io.Closer] is closed when it is no longer needed.
func New(s *replay.Store, newMachine func(context.Context, replay.RecordingInfo) (emu.Machine, error), o Options) *Handler {
	o.Token = cmp.Or(o.Token, rand.Text())
	h := &Handler{
		store: s, options: o, sockets: make(chan struct{}, maxSockets), listers: map[string]*sharedLister{},
		machines:   pool{newMachine, make(chan struct{}, cmp.Or(max(o.MaxMachines, 0), defaultMaxMachines))},
		thumbnails: thumbnailer{store: s, pool: pool{newMachine, make(chan struct{}, 1)}},
	}
	h.verdicts, _ = lru.New[string, verdict](maxVerdicts) // fails only for a size of 0
	h.open, h.shut = context.WithCancel(context.Background())
	return h
}

// Path returns the path of the page, which holds the token. Whoever has it can
// read every recording and, unless the viewer is read-only, change or remove it.
func (h *Handler) Path() string { return "/" + h.options.Token + "/" }

// ServeHTTP serves the page and all that it asks for.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route, ok := h.admit(w, r)
	if !ok {
		return
	}
	if !h.enter() {
		http.Error(w, "the viewer has been closed", http.StatusServiceUnavailable)
		return
	}
	defer h.requests.Done()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(h.open, cancel)()

	r = r.WithContext(ctx)
	switch route {
	case "recordings":
		h.serveLibrary(w, r)
	case "thumbnail":
		h.thumbnails.ServeHTTP(w, r)
	case "trace", "find":
		h.serveQuestion(w, r, route)
	case "socket":
		h.serveSocket(w, r)
	default:
		serveAsset(w, r, cmp.Or(route, "index.html"))
	}
}

func (h *Handler) enter() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.open.Err() != nil {
		return false
	}
	h.requests.Add(1)
	return true
}

func serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	data, err := assets.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if name == "icon.svg" { // browsers ask for it whenever the URL changes
		w.Header().Set("Cache-Control", "private, max-age=86400")
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	_, _ = w.Write(data) // fails only if the browser has left
}

// Close disconnects every tab. When it returns, what they were recording is
// durable and all machines are closed. Call it before closing the store:
// [http.Server.Shutdown] does not wait for tabs.
func (h *Handler) Close() {
	h.mu.Lock()
	h.shut()
	h.mu.Unlock()
	h.requests.Wait()
	h.thumbnails.close()
}
