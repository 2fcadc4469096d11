package viewer_test

import (
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/replay/viewer"
)

var routes = []string{
	"", "main.js", "recordings", "thumbnail?branch=game&from=5&to=50", "socket?recording=game",
	"trace?branch=game&from=0&to=5&watch=frame", "find?branch=game&from=0&to=5&where=true", "comeback.js",
}

func (f *fixture) status(url string, edit func(*http.Request)) int {
	r := must(http.NewRequestWithContext(f.Context(), http.MethodGet, url, nil))
	if strings.Contains(url, "socket") {
		r.Header = http.Header{
			"Connection": {"Upgrade"}, "Upgrade": {"websocket"},
			"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="},
		}
	}
	if edit != nil {
		edit(r)
	}
	response, err := http.DefaultClient.Do(r)
	f.check(err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestEveryRouteChecksTokenHostAndOrigin(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 60, wander)
	page := f.serve(viewer.Options{Hosts: []string{"games.example"}})
	own := must(url.Parse(page))
	site := "http://" + own.Host
	host := func(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }
	origin := func(o string) func(*http.Request) { return func(r *http.Request) { r.Header.Set("Origin", o) } }
	for _, c := range []struct {
		name, base string
		edit       func(*http.Request)
		served     bool
	}{
		{"as printed", page, nil, true},
		{"own origin", page, origin(site), true},
		{"through a tunnel", page, host("localhost:9"), true},
		{"a host that was allowed", page, host("Games.example"), true},
		{"no token", site + "/", nil, false},
		{"a wrong token", site + "/" + strings.Repeat("A", len(own.Path)-2) + "/", nil, false},
		{"part of the token", page[:len(page)-2] + "/", nil, false},
		{"a foreign host", page, host("other.example:" + own.Port()), false},
		{"a host that starts well", page, host("localhost.other.example"), false},
		{"a foreign address", page, host("192.0.2.1"), false},
		{"a foreign origin", page, origin("http://other.example"), false},
		{"another port's origin", page, origin("http://127.0.0.1:9"), false},
		{"a hidden origin", page, origin("null"), false},
	} {
		for _, route := range routes {
			got := f.status(c.base+route, c.edit)
			if c.served && got != http.StatusOK && got != http.StatusSwitchingProtocols || !c.served && got != http.StatusForbidden {
				t.Errorf("%s: %q gives %d", c.name, route, got)
			}
		}
	}
	other := viewer.New(f.store, nil, viewer.Options{})
	if other.Path() == f.handler.Path() {
		t.Error("two viewers have the same token")
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	f := newFixture(t)
	page := f.serve(viewer.Options{})
	for _, c := range []struct {
		route string
		edit  func(*http.Request)
		want  int
	}{
		{"recordings?" + strings.Repeat("x", 3000), nil, http.StatusRequestURITooLong},
		{"recordings", func(r *http.Request) { r.Body, r.ContentLength = io.NopCloser(strings.NewReader("body")), 4 }, http.StatusRequestEntityTooLarge},
		{"recordings", func(r *http.Request) { r.Method = http.MethodDelete }, http.StatusMethodNotAllowed},
		{"../viewer.go", nil, http.StatusNotFound},
		{"thumbnail?branch=.x&from=1&to=1", nil, http.StatusBadRequest},
		{"thumbnail?branch=game&from=one&to=1", nil, http.StatusBadRequest},
		{"thumbnail?branch=absent&from=1&to=1", nil, http.StatusNoContent},
		{"trace?branch=game&watch=frame", nil, http.StatusBadRequest},
		{"socket?recording=game&view=x", nil, http.StatusBadRequest},
		{"socket", nil, http.StatusBadRequest},
	} {
		got := f.status(page+c.route, c.edit)
		if got != c.want {
			t.Errorf("%.40s gives %d, want %d", c.route, got, c.want)
		}
	}
	f.handler.Close()
	got := f.status(page, nil)
	if got != http.StatusServiceUnavailable {
		t.Errorf("a closed viewer gives %d", got)
	}
}

func TestServesBelowAPrefix(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 60, wander)
	f.serve(viewer.Options{Token: "secret"})
	server := httptest.NewServer(http.StripPrefix("/tools", f.handler))
	defer server.Close()

	response, err := http.Get(server.URL + "/tools/secret")
	f.check(err)
	response.Body.Close()
	policy := response.Header.Get("Content-Security-Policy")
	if response.Request.URL.Path != "/tools/secret/" || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("arrived at %s with the policy %q", response.Request.URL, policy)
	}
	response, err = http.Get(server.URL + "/tools/secret/thumbnail?branch=game&from=5&to=5")
	f.check(err)
	defer response.Body.Close()
	got, want := must(png.Decode(response.Body)), f.arenaAt("game", 5).Picture()
	for i := range arena.Width * arena.Height {
		x, y := i%arena.Width, i/arena.Width
		if got.At(x, y) != want.At(x, y) {
			t.Fatalf("the thumbnail differs from frame 5 at %d,%d", x, y)
		}
	}
}

func TestMessagesAndTabsAreBounded(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 10, wander)
	page := f.serve(viewer.Options{})
	c := f.dial("game")
	for range 63 {
		f.dial("game")
	}
	got := f.status(page+"socket?recording=game", nil)
	if got != http.StatusServiceUnavailable {
		t.Errorf("the 65th tab gets %d", got)
	}
	c.send(`{"type":"seek","branch":%q}`, strings.Repeat("x", 5000))
	var err error
	for err == nil {
		_, _, err = c.conn.Read(t.Context())
	}
	if websocket.CloseStatus(err) != websocket.StatusMessageTooBig {
		t.Errorf("a message of 5 KB ends in %v", err)
	}
}
