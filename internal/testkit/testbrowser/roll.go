package testbrowser

// RollCell returns the middle of a cell in the viewer's input roll, once its row has been drawn.
// Without a button, that is the cell of the row's number.
func (t *Tab) RollCell(frame int64, button string) Point {
	t.tb.Helper()
	corner := t.At("#roll-rows", 0, 0)
	const grid = "JSON.parse($('#roll-rows').dataset.grid)"
	t.Wait("(g => g.complete && %d >= g.top && %[1]d + 1 <= g.top + g.height / g.pitch)(%s)", frame, grid)
	p := Eval[Point](t, `(g => {
		const column = g.buttons.indexOf(%q);
		return {X: column < 0 ? g.gutter / 2 : g.gutter + (column + 0.5) * (g.width - g.gutter) / g.buttons.length, Y: (%d - g.top + 0.5) * g.pitch};
	})(%s)`, button, frame, grid)
	return Point{corner.X + p.X, corner.Y + p.Y}
}
