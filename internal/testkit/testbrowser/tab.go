package testbrowser

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// patience is long, since it is spent only by a test that fails.
const patience = time.Minute

// A Tab is a page in a window of its own, so that it is never in the background.
// Its methods end the test if they fail, and anything that the page writes to the
// console as a warning or an error fails it.
type Tab struct {
	tb  testing.TB
	ctx context.Context
	// Close closes the tab before the test ends.
	Close func()
	// Offline, once set, lets requests fail without failing the test.
	Offline atomic.Bool
}

// Open opens a URL at the size of a laptop's screen.
func (b Browser) Open(tb testing.TB, url string) *Tab {
	tb.Helper()
	ctx, cancel := chromedp.NewContext(b.ctx, chromedp.WithNewWindow(true))
	var listener sync.WaitGroup
	t := &Tab{tb: tb, ctx: ctx, Close: func() { cancel(); listener.Wait() }}
	tb.Cleanup(t.Close)
	if err := chromedp.Do(ctx); err != nil {
		tb.Fatal(err)
	}
	console := chromedp.Console(ctx)
	listener.Go(func() {
		for m, err := range console {
			if err != nil {
				return
			}
			if m.Source == "network" && t.Offline.Load() {
				continue
			}
			if m.Type == chromedp.ConsoleError || m.Type == chromedp.ConsoleWarning || m.IsException() {
				tb.Errorf("the console says, at %s:%d: %s", m.URL, m.Line+1, m)
			}
		}
	})
	t.Resize(1280, 720)
	t.do(chromedp.Navigate(url))
	// Otherwise each WebSocket message is copied to the test as JSON, which slows both.
	call(t, network.Disable, cdp.Empty{})
	return t
}

func call[P, R any](t *Tab, command cdp.Command[P, R], params P) R {
	t.tb.Helper()
	ctx, cancel := context.WithTimeout(t.ctx, 2*patience)
	defer cancel()
	result, err := chromedp.Call(ctx, command, params)
	if err != nil {
		t.tb.Fatal(err)
	}
	return result
}

func run[T any](t *Tab, a chromedp.Action[T]) T {
	t.tb.Helper()
	ctx, cancel := context.WithTimeout(t.ctx, 2*patience)
	defer cancel()
	v, err := chromedp.Run(ctx, a)
	if err != nil {
		t.tb.Fatal(err)
	}
	return v
}

func (t *Tab) do(a chromedp.Action[chromedp.Void]) {
	t.tb.Helper()
	run(t, a)
}

// Resize sets the size of the page.
func (t *Tab) Resize(width, height int64) {
	t.tb.Helper()
	t.do(chromedp.EmulateViewport(width, height))
}

// Phone gives the page the size of a phone, and a touch screen.
func (t *Tab) Phone() {
	t.tb.Helper()
	t.do(chromedp.EmulateViewport(375, 700, chromedp.EmulateMobile, chromedp.EmulateTouch))
}

// Hide minimizes the tab's window, and returns what brings it back.
func (t *Tab) Hide() (show func()) {
	t.tb.Helper()
	window := call(t, browser.GetWindowForTarget, browser.GetWindowForTargetParams{}).WindowID
	become := func(state browser.WindowState) {
		t.tb.Helper()
		call(t, browser.SetWindowBounds, browser.SetWindowBoundsParams{WindowID: window, Bounds: &browser.Bounds{WindowState: state}})
		t.Wait("document.hidden === %v", state == browser.WindowStateMinimized)
	}
	become(browser.WindowStateMinimized)
	return func() { become(browser.WindowStateNormal) }
}

// Reload loads the page again.
func (t *Tab) Reload() {
	t.tb.Helper()
	t.do(chromedp.Reload())
}

// Leave does something that leads to another page, and waits for that.
func (t *Tab) Leave(by func()) {
	t.tb.Helper()
	t.Run("window.left = true")
	by()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		arrived, err := chromedp.Run(t.ctx, chromedp.Evaluate[bool]("!window.left && document.readyState === 'complete'"))
		if arrived {
			return
		}
		if time.Now().After(deadline) { // until then, an error says that the old page is going
			t.tb.Fatalf("the page was never left: %v", err)
		}
	}
}

// Eval returns the value of an expression, which may await, and may use $ for querySelector.
func Eval[T any](t *Tab, format string, args ...any) T {
	t.tb.Helper()
	script := fmt.Sprintf("(async $ => (%s))(s => document.querySelector(s))", fmt.Sprintf(format, args...))
	return run(t, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// Run evaluates an expression for its effect.
func (t *Tab) Run(format string, args ...any) {
	t.tb.Helper()
	Eval[bool](t, "(%s), true", fmt.Sprintf(format, args...))
}

// Wait waits until an expression is true. One that throws is not true yet.
func (t *Tab) Wait(format string, args ...any) {
	t.tb.Helper()
	condition := fmt.Sprintf(format, args...)
	if !Eval[bool](t, `new Promise(done => {
		const deadline = performance.now() + %d;
		(function look() {
			try { if (%s) return done(true); } catch {}
			performance.now() > deadline ? done(false) : setTimeout(look, 10);
		})();
	})`, patience.Milliseconds(), condition) {
		t.tb.Fatalf("never true: %s\nthe page says: %.1500q", condition, Eval[string](t, "location.hash + document.body.innerText"))
	}
}

// WaitText waits until an element is visible and holds some text.
func (t *Tab) WaitText(selector, text string) {
	t.tb.Helper()
	t.Wait("$(%q).checkVisibility() && $(%[1]q).textContent.includes(%q)", selector, text)
}

// A Point is a place in the page, in CSS pixels.
type Point struct{ X, Y float64 }

// At returns a point in an element, as fractions of its width and height, once
// the element is visible and enabled and the page has been drawn. It scrolls to the element if need be.
func (t *Tab) At(selector string, x, y float64) Point {
	t.tb.Helper()
	t.Wait("$(%q).checkVisibility() && !$(%[1]q).disabled", selector)
	t.Run("$(%q).scrollIntoViewIfNeeded(), await new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))", selector)
	return Eval[Point](t, "(r => ({X: r.x + %v * r.width, Y: r.y + %v * r.height}))($(%q).getBoundingClientRect())", x, y, selector)
}

// Canvas returns the pixels of a canvas.
func (t *Tab) Canvas(selector string) image.Image {
	t.tb.Helper()
	data, err := base64.StdEncoding.DecodeString(Eval[string](t, "$(%q).toDataURL().split(',')[1]", selector))
	if err != nil {
		t.tb.Fatal(err)
	}
	picture, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		t.tb.Fatal(err)
	}
	return picture
}

// CheckCanvas fails the test unless a canvas has exactly the pixels of an image.
func (t *Tab) CheckCanvas(selector string, want image.Image) {
	t.tb.Helper()
	if difference := t.CanvasDiffers(selector, want); difference != "" {
		t.tb.Fatal(difference)
	}
}

// CanvasDiffers says where a canvas is unlike an image, or returns "".
func (t *Tab) CanvasDiffers(selector string, want image.Image) string {
	t.tb.Helper()
	got := t.Canvas(selector)
	if got.Bounds() != want.Bounds() {
		return fmt.Sprintf("%s has the bounds %v, want %v", selector, got.Bounds(), want.Bounds())
	}
	for y := range want.Bounds().Dy() {
		for x := range want.Bounds().Dx() {
			if a, b := color.RGBAModel.Convert(got.At(x, y)), color.RGBAModel.Convert(want.At(x, y)); a != b {
				return fmt.Sprintf("%s has %v at %d,%d, want %v", selector, a, x, y, b)
			}
		}
	}
	return ""
}
