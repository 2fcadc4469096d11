package viewer

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

const (
	maxURL     = 2 << 10
	maxMessage = 4 << 10
)

// policy lets the page load its own files and nothing else, and makes the
// browser refuse any attempt to parse a string as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// admit answers a request that may not go on, and otherwise returns its path
// after the token.
func (h *Handler) admit(w http.ResponseWriter, r *http.Request) (path string, ok bool) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer") // the URL holds the token
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")

	token, rest, slash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case len(r.URL.Path)+len(r.URL.RawQuery) > maxURL:
		http.Error(w, "the URL is longer than the limit of 2 KiB", http.StatusRequestURITooLong)
	case !h.knowsHost(r):
		http.Error(w, "the viewer is not served under that host name; use the URL that it printed", http.StatusForbidden)
	case !sameOrigin(r):
		http.Error(w, "the viewer takes no requests from other sites", http.StatusForbidden)
	case subtle.ConstantTimeCompare([]byte(token), []byte(h.options.Token)) != 1:
		refuseToken(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "only GET and HEAD are served", http.StatusMethodNotAllowed)
	case r.ContentLength != 0:
		http.Error(w, "no request takes a body", http.StatusRequestEntityTooLarge)
	case !slash:
		// Relative, unlike http.Redirect's, so that it works below a stripped prefix.
		header.Set("Location", "./"+url.PathEscape(token)+"/")
		w.WriteHeader(http.StatusTemporaryRedirect)
	default:
		return rest, true
	}
	return "", false
}

// knowsHost keeps out pages whose own host name has been pointed at this server.
// Any port will do, since a tunnel may change it.
func (h *Handler) knowsHost(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	ip, err := netip.ParseAddr(host)
	if err == nil {
		local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if ip.IsLoopback() || ok && local.AddrPort().Addr().Unmap().WithZone("") == ip.Unmap() {
			return true
		}
	}
	is := func(known string) bool { return strings.EqualFold(known, host) }
	return is("localhost") || slices.ContainsFunc(h.options.Hosts, is)
}

func sameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return true
	}
	u, err := url.Parse(origin)
	return err == nil && strings.EqualFold(u.Host, r.Host)
}

func fromLoopback(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && peer.Addr().IsLoopback()
}
