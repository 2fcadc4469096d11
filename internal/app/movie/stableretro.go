package movie

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/reel/reel/emu/pad"
)

// retroLog reads frames as stable-retro does: a group for the console and one
// for each player, in which a letter names its button wherever it stands.
//
// The first frame is the idle step that the environment's reset takes after it
// loads the start state. That step runs, so it is frame 1 like any other.
type retroLog struct {
	m        *Movie
	system   system
	buttons  [256]pad.Buttons // by letter
	position []column         // set when letters cannot be trusted
	groups   int              // in the first frame
}

func newRetroLog(m *Movie) *retroLog {
	l := &retroLog{m: m, system: systemNamed(m.System)}
	for _, k := range l.system.keys {
		l.buttons[k.letter] = k.button
	}
	return l
}

// keys needs the key line only when the file was put into one letter case,
// which confuses Start with Select and Left with L.
func (l *retroLog) keys(line string) (err error) {
	if line == strings.ToUpper(line) || line == strings.ToLower(line) {
		if i := strings.Index(strings.ToLower(line), "p1 "); i >= 0 {
			l.position, err = parseLogKey(strings.ToLower(line)[i:], l.system)
		}
	}
	return err
}

func (l *retroLog) frame(line string) error {
	groups := strings.Count(line, "|") - 1
	if l.groups == 0 {
		l.groups = groups
	}
	if groups < max(l.groups, 2) {
		return fmt.Errorf("%w or damaged: the frame lacks a player", ErrCutOff)
	}
	switches, rest, _ := strings.Cut(line[1:], "|")
	in := pad.Input{Reset: strings.ContainsAny(switches, "rR"), Power: strings.ContainsAny(switches, "pP")}
	if strings.Trim(switches, ".rRpP") != "" {
		l.m.cannotPlay("a console switch other than reset and power")
	}
	const lowerCase = 'a' - 'A'
	player, at := 0, 0
	for _, letter := range []byte(rest) {
		switch {
		case letter == '|':
			player++
			continue
		case letter == '.':
		case at < len(l.position) && letter > ' ' && l.position[at].letter|lowerCase == letter|lowerCase:
			in = union(in, l.position[at].input)
		case player >= pad.Players:
			l.m.cannotPlay(fmt.Sprintf("more than %d players", pad.Players))
		case l.buttons[letter] == 0:
			l.m.cannotPlay(fmt.Sprintf("the button %q, which the pad does not have", letter))
		default:
			in.Pads[player] |= l.buttons[letter]
		}
		at++
	}
	return l.m.add(in, 1)
}

// retroColumns returns the columns of a log, and the key line that goes with
// them, which names the pads only.
func retroColumns(s system, players int) (columns []column, keyLine string) {
	columns = []column{{opens: true}, {}} // stable-retro ignores the console's group
	for p := range players {
		for i, k := range s.keys[:min(len(s.keys), len(snesKeys))] {
			c := columnNamed(fmt.Sprintf("P%d %s", p+1, k.name), s)
			c.opens = i == 0
			columns = append(columns, c)
			keyLine += c.name + "|"
		}
	}
	return columns, keyLine
}

// RetroCore returns the libretro core that stable-retro runs a system on, or "" if
// a movie for it cannot be written.
func RetroCore(system string) string { return systemNamed(system).retroCore }

// retroVersions start the versions of the cores in stable-retro 1.0.
var retroVersions = map[string]string{
	"fceumm": "git", "snes9x": "1.54", "gambatte": "v0.5.0", "mgba": "0.7", "genesis_plus_gx": "v1.7.4", "stella": "3.9",
}

// RetroHasVersion reports whether stable-retro has that version of one of its cores.
func RetroHasVersion(core, version string) bool {
	return strings.HasPrefix(version, retroVersions[core])
}

// RetroOptions returns the options that make a core run as it does in stable-retro,
// which sets hardly any and so does not get their defaults.
func RetroOptions(core string) map[string]string {
	if core == "genesis_plus_gx" {
		return map[string]string{"genesis_plus_gx_addr_error": "disabled"} // or Airstriker hangs
	}
	return nil
}

// asides are the likes of "(USA)" and "[!]".
var asides = regexp.MustCompile(`\(.*?\)|\[.*?\]|'`)

// RetroGame returns a game's name as retro.make takes it, such as
// "SuperMarioBros-Nes-v0". Guessed is false if the name was of that form already.
func RetroGame(game, system string) (name string, guessed bool) {
	suffix := systemNamed(system).retroSuffix
	if suffix == "" || regexp.MustCompile(`^\S+-`+suffix+`(-v\d+)?$`).MatchString(game) {
		return game, false
	}
	game = strings.ReplaceAll(asides.ReplaceAllString(norm.NFD.String(game), ""), "&", " and ")
	starts := true
	for _, r := range game {
		switch {
		case unicode.IsMark(r):
		case r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r):
			starts = true
		case starts:
			name, starts = name+string(unicode.ToUpper(r)), false
		default:
			name += string(r)
		}
	}
	return cmp.Or(name, "Game") + "-" + suffix + "-v0", true
}
