package testbrowser

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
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
	if _, err := chromedp.Call(ctx, network.Disable, cdp.Empty{}); err != nil {
		tb.Fatal(err)
	}
	return t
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
// the element is visible and enabled and the page has been drawn.
func (t *Tab) At(selector string, x, y float64) Point {
	t.tb.Helper()
	t.Wait("$(%q).checkVisibility() && !$(%[1]q).disabled", selector)
	t.Run("await new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))")
	return Eval[Point](t, "(r => ({X: r.x + %v * r.width, Y: r.y + %v * r.height}))($(%q).getBoundingClientRect())", x, y, selector)
}

// Click clicks the middle of an element.
func (t *Tab) Click(selector string) {
	t.tb.Helper()
	t.ClickAt(t.At(selector, 0.5, 0.5))
}

// ClickAt presses and releases the mouse's button.
func (t *Tab) ClickAt(p Point) {
	t.tb.Helper()
	t.do(chromedp.MouseClickXY(p.X, p.Y))
}

// Press presses the mouse's button.
func (t *Tab) Press(p Point) {
	t.tb.Helper()
	t.do(chromedp.MouseEvent(chromedp.MousePressed, p.X, p.Y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

// DragTo moves the mouse with its button held.
func (t *Tab) DragTo(p Point) {
	t.tb.Helper()
	t.do(chromedp.MouseEvent(chromedp.MouseMoved, p.X, p.Y, chromedp.ButtonLeft, func(e *input.DispatchMouseEventParams) { e.Buttons = 1 }))
}

// Release lets go of the mouse's button.
func (t *Tab) Release(p Point) {
	t.tb.Helper()
	t.do(chromedp.MouseEvent(chromedp.MouseReleased, p.X, p.Y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

// Hold presses a key, named as KeyboardEvent.key names it, and returns what releases it.
func (t *Tab) Hold(key string) (release func()) {
	t.tb.Helper()
	e := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: key, Code: key}
	if len(key) == 1 {
		e.Code, e.Text = "Key"+strings.ToUpper(key), key
	}
	send := func() {
		t.tb.Helper()
		if _, err := chromedp.Call(t.ctx, input.DispatchKeyEvent, e); err != nil {
			t.tb.Fatal(err)
		}
	}
	send()
	e.Type, e.Text = input.DispatchKeyEventTypeKeyUp, ""
	return send
}

// Type presses and releases keys in turn.
func (t *Tab) Type(keys ...string) {
	t.tb.Helper()
	for _, key := range keys {
		t.Hold(key)()
	}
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
	got := t.Canvas(selector)
	if got.Bounds() != want.Bounds() {
		t.tb.Fatalf("%s has the bounds %v, want %v", selector, got.Bounds(), want.Bounds())
	}
	for y := range want.Bounds().Dy() {
		for x := range want.Bounds().Dx() {
			if a, b := color.RGBAModel.Convert(got.At(x, y)), color.RGBAModel.Convert(want.At(x, y)); a != b {
				t.tb.Fatalf("%s has %v at %d,%d, want %v", selector, a, x, y, b)
			}
		}
	}
}
