package viewer

import (
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
)

var (
	//go:embed assets/comeback.js
	comebackScript string
	//go:embed assets/base.css
	comebackStyle string
)

// refuseToken answers a request that lacks the token. A browser that reloads after a restart
// gets a page that takes the new URL, and goes on to the same moment there. Nothing is
// served without the token, so that page holds its own script and style.
func refuseToken(w http.ResponseWriter, r *http.Request) {
	if !strings.Contains(r.Header.Get("Accept"), "text/html") {
		http.Error(w, "the token is missing or wrong; use the URL that the viewer printed", http.StatusForbidden)
		return
	}
	script := comebackScript + `document.querySelector("main").append(comebackForm());`
	w.Header().Set("Content-Security-Policy", fmt.Sprintf(
		"default-src 'none'; script-src %s; style-src %s; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
		hashSource(script), hashSource(comebackStyle)))
	w.Header().Set("Content-Type", contentTypes[".html"])
	w.WriteHeader(http.StatusForbidden)
	_, _ = fmt.Fprintf(w, `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>reel</title><link rel="icon" href="data:,"><style>%s</style><script type="module">%s</script>
<main class="notice"><h1>The token is missing or wrong</h1>
<p>Unless it is given --token-file, the viewer has a new URL each time that it starts. Use the one that it printed.</p></main>
`, comebackStyle, script) // fails only if the browser has left
}

// hashSource returns what allows an inline script or style in a content security policy.
func hashSource(text string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n"))) // as browsers read it
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
