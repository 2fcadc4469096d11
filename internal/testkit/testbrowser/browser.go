// Package testbrowser drives pages in headless Chromium for tests, with real
// mouse, touch and key events. It waits on conditions, and never for a set time.
package testbrowser

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/reel/reel/internal/testkit/needs"
)

// A Browser is one Chromium process.
type Browser struct{ ctx context.Context }

// Start starts a browser that ends with the test. It is $REEL_BROWSER, or Chromium or Chrome on $PATH.
// Under -short the test skips.
func Start(tb testing.TB) Browser {
	tb.Helper()
	needs.FullRun(tb, "a browser takes seconds for each page")
	var path string
	for _, name := range []string{os.Getenv("REEL_BROWSER"), "chromium", "chromium-browser", "google-chrome"} {
		if path, _ = exec.LookPath(name); path != "" {
			break
		}
	}
	if path == "" {
		needs.Missing(tb, "chromium", "sudo apt install chromium")
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it does not start as root otherwise
	)...)
	tb.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	tb.Cleanup(stop)
	if err := chromedp.Do(ctx); err != nil {
		tb.Fatalf("start %s: %v", path, err)
	}
	return Browser{ctx}
}
