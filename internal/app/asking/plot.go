package asking

import (
	"context"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"io"
	"math"
	"slices"
	"strconv"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/reel/reel/replay"
)

// A plot has a panel for each watch, one above the other, over the same frames. In pixels:
const (
	panelWidth, panelHeight = 900, 140
	leftMargin, rightMargin = 90, 30
	titleHeight, axisHeight = 30, 30
	letterWidth             = 7
)

var (
	ink, grid = color.Gray{Y: 60}, color.Gray{Y: 225}
	// palette has the colours of branches in turn. People with any common colour blindness can tell them apart.
	palette = []color.RGBA{{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}, {230, 159, 0, 255}, {86, 180, 233, 255}}
)

// A stroke sums up the results of one branch that fall in one column of pixels, so
// that a spike shows however many frames share the column.
type stroke struct {
	x, branch         int
	last, least, most float64
	joined            bool // to the stroke before, with no frame between them that lacks a result
}

// A plot gathers the strokes of each watch.
type plot struct {
	from, to replay.Frame
	strokes  [][]stroke
	broken   []bool // whether the last frame lacked a result
	branch   replay.Name
	branches int
}

func (p *plot) xOf(frame replay.Frame) int {
	return leftMargin + int(float64(frame-p.from)/float64(max(p.to-p.from, 1))*(panelWidth-1))
}

func (p *plot) add(branch replay.Name, frame replay.Frame, results []float64) error {
	if branch != p.branch {
		p.branch, p.branches, p.broken = branch, p.branches+1, slices.Repeat([]bool{true}, len(results))
	}
	x := p.xOf(frame)
	for i, v := range results {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			p.broken[i] = true
			continue
		}
		strokes := p.strokes[i]
		if n := len(strokes); n > 0 && strokes[n-1].x == x && strokes[n-1].branch == p.branches {
			s := &strokes[n-1]
			s.last, s.least, s.most = v, min(s.least, v), max(s.most, v)
		} else {
			p.strokes[i] = append(strokes, stroke{x, p.branches, v, v, v, !p.broken[i]})
		}
		p.broken[i] = false
	}
	return nil
}

// WritePNG draws each watch against the frames.
func (t *Trace) WritePNG(ctx context.Context, out io.Writer) error {
	p := &plot{from: t.ranges[0].From, strokes: make([][]stroke, len(t.names))}
	for _, r := range t.ranges {
		p.from, p.to = min(p.from, r.From), max(p.to, r.To)
	}
	if err := t.trace.Run(ctx, p.add); err != nil {
		return err
	}
	bottom := len(t.names) * (titleHeight + panelHeight)
	canvas := image.NewRGBA(image.Rect(0, 0, leftMargin+panelWidth+rightMargin, bottom+axisHeight))
	fill(canvas, canvas.Bounds(), color.White)
	for _, tick := range ticks(float64(p.from), float64(p.to), 8, 1) {
		x, label := p.xOf(replay.Frame(tick)), FormatNumber(tick)
		for i := range t.names {
			top := i*(titleHeight+panelHeight) + titleHeight
			fill(canvas, image.Rect(x, top, x+1, top+panelHeight), grid)
		}
		write(canvas, x-len(label)*letterWidth/2, bottom+18, label)
	}
	write(canvas, 10, bottom+18, "frame")
	for i, name := range t.names {
		top := i*(titleHeight+panelHeight) + titleHeight
		write(canvas, leftMargin, top-7, name)
		drawPanel(canvas, top, p.strokes[i])
	}
	if t.ofTree && len(t.ranges) <= len(palette) { // with more, a colour stands for several
		x := leftMargin + panelWidth
		for i, r := range slices.Backward(t.ranges) {
			name := fmt.Sprintf("%.16s", r.Branch.Branch)
			x -= len(name)*letterWidth + 30
			fill(canvas, image.Rect(x+12, titleHeight-13, x+26, titleHeight-10), palette[i])
			write(canvas, x+30, titleHeight-7, name)
		}
	}
	return png.Encode(out, canvas)
}

func drawPanel(canvas *image.RGBA, top int, strokes []stroke) {
	if len(strokes) == 0 {
		write(canvas, leftMargin+10, top+panelHeight/2, "no frame has a result")
		return
	}
	least, most, finest := math.Inf(1), math.Inf(-1), 1.0
	for _, s := range strokes {
		least, most = min(least, s.least), max(most, s.most)
		if s.least != math.Trunc(s.least) || s.most != math.Trunc(s.most) {
			finest = 0
		}
	}
	yOf := func(v float64) int {
		share := 0.5
		if most > least {
			share = (v/2 - least/2) / (most/2 - least/2) // halved, so that no difference overflows
		}
		return top + panelHeight - 2 - int(share*(panelHeight-3))
	}
	for _, tick := range ticks(least, most, 4, finest) {
		y, label := yOf(tick), strconv.FormatFloat(tick, 'g', 7, 64)
		fill(canvas, image.Rect(leftMargin, y, leftMargin+panelWidth, y+1), grid)
		write(canvas, leftMargin-8-len(label)*letterWidth, y+4, label)
	}
	for i, s := range strokes {
		colour := palette[(s.branch-1)%len(palette)]
		if s.joined { // a result holds until the next frame
			before := strokes[i-1]
			fill(canvas, image.Rect(before.x, yOf(before.last), s.x+1, yOf(before.last)+2), colour)
			s.least, s.most = min(s.least, before.last), max(s.most, before.last)
		}
		fill(canvas, image.Rect(s.x, yOf(s.most), s.x+2, yOf(s.least)+2), colour)
	}
}

// ticks returns about count round numbers from least to most, at least finest apart.
func ticks(least, most float64, count int, finest float64) (list []float64) {
	rough := most/float64(count) - least/float64(count)
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{2, 2.5, 2} { // to 2, 5 and 10 times a power of ten
		if step < rough*0.75 {
			step *= factor
		}
	}
	step = max(step, finest)
	for n := math.Ceil(least / step); n*step <= most && len(list) <= 2*count; n++ {
		list = append(list, n*step+0) // which turns -0 into 0
	}
	if len(list) == 0 {
		return []float64{least}
	}
	return list
}

func fill(canvas *image.RGBA, r image.Rectangle, c color.Color) {
	draw.Draw(canvas, r, image.NewUniform(c), image.Point{}, draw.Src)
}

func write(canvas *image.RGBA, x, baseline int, text string) {
	d := font.Drawer{Dst: canvas, Src: image.NewUniform(ink), Face: basicfont.Face7x13, Dot: fixed.P(x, baseline)}
	d.DrawString(text)
}
