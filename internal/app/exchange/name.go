package exchange

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/reel/reel/replay"
)

// extensions matches what follows a file's own name: ".bk2", ".fm2.zip", ".state.auto".
var extensions = regexp.MustCompile(`(?i)(\.(bk2|fm2|txt|replay\d*|state\d*))?\.[^.]*$`)

func stem(path string) string {
	base := filepath.Base(path)
	return cmp.Or(extensions.ReplaceAllString(base, ""), base)
}

func folderName(dir string) string {
	abs, err := filepath.Abs(dir)
	if err == nil {
		dir = abs
	}
	return filepath.Base(dir)
}

// nameOfFolder names a recording after a [StateSet]'s Folder.
func nameOfFolder(folder string) string { return strings.ReplaceAll(folder, "/", "-") }

// validName makes a recording's name of a file's and a suffix. Accents are
// composed, as they are typed, whatever the file system did to them.
func validName(name, suffix string) string {
	name = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r), strings.ContainsRune(`/\@`, r):
			return '-'
		}
		return r
	}, norm.NFC.String(strings.ToValidUTF8(name, "-")))
	name = strings.TrimLeft(name, ".- ")
	name = strings.ToValidUTF8(name[:min(len(name), replay.MaxName-len(suffix))], "")
	return cmp.Or(strings.TrimSpace(name), "imported") + suffix
}

// settleNames makes the sources' names valid, and different from each other. A given
// name goes whole to a lone recording, or to the states at the top of a lone tree, and
// is put before the names of the others.
func settleNames(sources []Source, given string) {
	var names []*string
	for i := range sources {
		s := &sources[i]
		if s.Kind == KindMovie {
			names = append(names, &s.Name)
		}
		for j := range s.Sets {
			names = append(names, &s.Sets[j].Name)
		}
	}
	uses := map[string]int{}
	loneTree := len(sources) == 1 && len(sources[0].Sets) > 0 && sources[0].Sets[0].Folder == ""
	if given != "" && (len(names) == 1 || loneTree) {
		*names[0], names, uses[given] = given, names[1:], 1
	}
	for _, name := range names {
		if given != "" {
			*name = given + "-" + *name
		}
		first := validName(*name, "")
		for *name = first; uses[*name] > 0; {
			uses[first]++
			*name = validName(first, fmt.Sprintf("-%d", uses[first]))
		}
		uses[*name] = 1
	}
}
