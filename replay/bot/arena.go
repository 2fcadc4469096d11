package bot

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay"
)

// Arena returns a bot for the built-in arena. Every few seconds it has the
// decider pick a goal; with a nil decider the seed picks. It writes its own health
// when that runs low, and lets a human take the pad. It gives "score" as a value on
// every frame, and as metadata with each goal.
func Arena(decider Decider) Bot { return &arenaBot{decider: decider, values: map[string]float64{}} }

type arenaBot struct {
	decider Decider
	arenaState
	input  []byte
	values map[string]float64
}

// arenaState is what the bot remembers, and saves.
type arenaState struct {
	Goal   uint8
	Corner uint8  // the next on its patrol
	Left   uint16 // frames until it decides again
}

const (
	goalCoins = iota
	goalMines
	goalPatrol
)

var goals = []string{goalCoins: "collect coins", goalMines: "hunt mines", goalPatrol: "patrol the corners"}

type point struct{ x, y int }

var corners = [...]point{{40, 40}, {arena.Width - 40, 40}, {arena.Width - 40, arena.Height - 40}, {40, arena.Height - 40}}

func (*arenaBot) Name() string { return arena.Name }

func (*arenaBot) Start(_ context.Context, s Setup) (Traits, error) {
	if s.Machine.Name != arena.Name {
		return Traits{}, fmt.Errorf("it plays only the arena, not %s", cmp.Or(s.Machine.Name, "this machine"))
	}
	return Traits{Saves: true}, nil
}

func (b *arenaBot) Tick(ctx context.Context, t *Turn) (a Action, err error) {
	ram := t.RAM[0].Data
	score := binary.LittleEndian.Uint32(ram[arena.AtScore:])
	b.values["score"], a.Values = float64(score), b.values
	if b.Left == 0 {
		if err := b.chooseGoal(ctx, t, score); err != nil {
			return a, err
		}
		a.Meta = map[string]string{"score": strconv.FormatUint(uint64(score), 10)}
	}
	b.Left--
	if ram[arena.AtHealth] < arena.MaxHealth*3/4 {
		a.Writes = []replay.Write{{Region: t.RAM[0].Name, Offset: arena.AtHealth, Data: []byte{arena.MaxHealth}}}
	}
	var in pad.Input
	in.Pads[0] = b.play(ram)
	if len(t.Human) > 0 {
		human, err := pad.Decode(t.Human)
		if err == nil {
			in = human
		}
	}
	b.input = in.Append(b.input[:0])
	a.Input = b.input
	return a, nil
}

func (b *arenaBot) chooseGoal(ctx context.Context, t *Turn, score uint32) error {
	roll := dice(t.Seed).roll(0, t.Frame)
	decider := b.decider
	if decider == nil {
		decider = func(context.Context, string, []string) (int, string, error) {
			return [...]int{goalCoins, goalCoins, goalMines, goalPatrol}[roll%4], "picked by the seed", nil
		}
	}
	d, err := t.Decide(ctx, fmt.Sprintf("The score is %d. What next?", score), slices.Clone(goals), decider)
	b.Goal, b.Left = uint8(d.Pick), 120+uint16(roll>>8%180)
	return err
}

// play returns the buttons that serve the goal.
func (b *arenaBot) play(ram []byte) (buttons pad.Buttons) {
	player := ram[arena.AtBodies:]
	here, target := position(player), point{int16At(ram, arena.AtTargetX), int16At(ram, arena.AtTargetY)}
	switch b.Goal {
	case goalMines:
		mine, ok := nearestMine(ram, here)
		if ok {
			target, buttons = mine, pad.A
		}
	case goalPatrol:
		target = corners[int(b.Corner)%len(corners)]
		if here.distance(target) < 20*20 {
			b.Corner++
		}
	}
	// It steers by where it will be in a few frames, so as not to overshoot.
	ahead := func(at int) int { return int(int32(binary.LittleEndian.Uint32(player[at:]))) * 6 >> 16 }
	return buttons |
		steer(target.x-here.x-ahead(arena.BodyVX), pad.Left, pad.Right) |
		steer(target.y-here.y-ahead(arena.BodyVY), pad.Up, pad.Down)
}

func steer(offset int, less, more pad.Buttons) pad.Buttons {
	switch {
	case offset < -2:
		return less
	case offset > 2:
		return more
	}
	return 0
}

func nearestMine(ram []byte, to point) (nearest point, ok bool) {
	bodies := ram[arena.AtBodies:]
	for i := range min(int(ram[arena.AtBodyCount]), len(bodies)/arena.BodySize) {
		body := bodies[i*arena.BodySize:]
		p := position(body)
		if arena.Kind(body[arena.BodyKind]) == arena.Mine && (!ok || p.distance(to) < nearest.distance(to)) {
			nearest, ok = p, true
		}
	}
	return nearest, ok
}

// distance is squared.
func (p point) distance(q point) int { return (p.x-q.x)*(p.x-q.x) + (p.y-q.y)*(p.y-q.y) }

func position(body []byte) point {
	return point{int16At(body, arena.BodyX), int16At(body, arena.BodyY)}
}

func int16At(b []byte, at int) int { return int(int16(binary.LittleEndian.Uint16(b[at:]))) }

func (b *arenaBot) Save(context.Context) ([]byte, error) {
	return binary.Append(nil, binary.LittleEndian, b.arenaState)
}

func (b *arenaBot) Load(_ context.Context, data []byte) error {
	if len(data) != binary.Size(b.arenaState) {
		return ErrSaveRefused
	}
	_, err := binary.Decode(data, binary.LittleEndian, &b.arenaState)
	return err
}
