package testbrowser

import (
	"strings"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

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

// DoubleClick clicks twice in one place, whatever comes to be there after the first.
func (t *Tab) DoubleClick(selector string) {
	t.tb.Helper()
	p := t.At(selector, 0.5, 0.5)
	t.ClickAt(p)
	t.do(chromedp.MouseClickXY(p.X, p.Y, chromedp.ClickCount(2)))
}

// Touch puts a finger down at one point, and lifts it at another, which for a tap is the same.
func (t *Tab) Touch(from, to Point) {
	t.tb.Helper()
	const steps = 8
	touch := func(kind input.DispatchTouchEventType, points ...*input.TouchPoint) {
		t.tb.Helper()
		call(t, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: kind, TouchPoints: append([]*input.TouchPoint{}, points...)})
	}
	touch(input.DispatchTouchEventTypeTouchStart, &input.TouchPoint{X: from.X, Y: from.Y})
	for i := 1.0; i <= steps && from != to; i++ {
		touch(input.DispatchTouchEventTypeTouchMove, &input.TouchPoint{X: from.X + i/steps*(to.X-from.X), Y: from.Y + i/steps*(to.Y-from.Y)})
	}
	touch(input.DispatchTouchEventTypeTouchEnd)
}

// Tap touches the middle of an element.
func (t *Tab) Tap(selector string) {
	t.tb.Helper()
	p := t.At(selector, 0.5, 0.5)
	t.Touch(p, p)
}

// Fill clicks a field, and types in place of what it holds.
func (t *Tab) Fill(selector, text string) {
	t.tb.Helper()
	t.Click(selector)
	t.Run("$(%q).select()", selector)
	call(t, input.InsertText, input.InsertTextParams{Text: text})
}

// The browser's own handling of a key, such as Tab's, goes by these codes.
var keyCodes = map[string]int64{"Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}

// Hold presses a key, named as KeyboardEvent.key names it, and returns what releases it.
// "Ctrl+" and then "Shift+" may go before the name.
func (t *Tab) Hold(key string) (release func()) {
	t.tb.Helper()
	const ctrlBit, shiftBit = 2, 8
	key, ctrl := strings.CutPrefix(key, "Ctrl+")
	key, shift := strings.CutPrefix(key, "Shift+")
	e := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: key, Code: key, WindowsVirtualKeyCode: keyCodes[key]}
	if len(key) == 1 {
		e.Code, e.Text = "Key"+strings.ToUpper(key), key
	} else if key == "Enter" {
		e.Text = "\r"
	}
	if ctrl {
		e.Modifiers, e.Text = ctrlBit, ""
	}
	if shift {
		e.Modifiers |= shiftBit
	}
	call(t, input.DispatchKeyEvent, e)
	e.Type, e.Text = input.DispatchKeyEventTypeKeyUp, ""
	return func() {
		t.tb.Helper()
		call(t, input.DispatchKeyEvent, e)
	}
}

// Type presses and releases keys in turn.
func (t *Tab) Type(keys ...string) {
	t.tb.Helper()
	for _, key := range keys {
		t.Hold(key)()
	}
}
