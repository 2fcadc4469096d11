package exchange

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/movie"
)

const (
	formatFolder = "folder"
	formatBundle = "reel"
)

// An ExportFormat is a form in which a branch can be written.
type ExportFormat struct {
	Name, extension string
	options         string // those that mean something to it
	write           func(*exporter, context.Context) error
}

// Takes reports whether an option, such as "scale", means something to the format.
func (f ExportFormat) Takes(option string) bool {
	return slices.Contains(strings.Fields(f.options), option)
}

const (
	movieOptions = "from to force game"
	videoOptions = "from to scale"
)

// The first format with an extension is the one that the extension chooses.
var exportFormats = []ExportFormat{
	{string(AnyBK2), ".bk2", movieOptions, (*exporter).movie},
	{string(movie.BizHawk), ".bk2", movieOptions, (*exporter).movie},
	{string(movie.StableRetro), ".bk2", movieOptions, (*exporter).movie},
	{string(movie.FCEUX), ".fm2", movieOptions, (*exporter).movie},
	{string(movie.Script), ".txt", movieOptions, (*exporter).movie},
	{"gif", ".gif", videoOptions, (*exporter).video},
	{"mp4", ".mp4", videoOptions, (*exporter).video},
	{"webm", ".webm", videoOptions, (*exporter).video},
	{formatBundle, ".reel", "from to thin", (*exporter).bundle},
	{formatFolder, "", "from to overwrite only", (*exporter).folder},
}

// ExportFormatNames lists the formats, with commas between them.
func ExportFormatNames() string {
	var names []string
	for _, f := range exportFormats {
		names = append(names, f.Name)
	}
	return strings.Join(names, ", ")
}

// ChooseExportFormat returns the format of that name, or without a name the one that path implies.
func ChooseExportFormat(name, path string) (ExportFormat, error) {
	if path == "" {
		return ExportFormat{}, fault.Usagef("PATH is empty")
	}
	extension := strings.ToLower(filepath.Ext(path))
	info, err := os.Stat(path)
	if err == nil && info.IsDir() || os.IsPathSeparator(path[len(path)-1]) {
		extension = ""
	}
	for _, f := range exportFormats {
		if name == "" && f.extension == extension || name != "" && (strings.EqualFold(name, f.Name) || strings.EqualFold("."+name, f.extension)) {
			return f, nil
		}
	}
	if name != "" {
		return ExportFormat{}, fault.Usagef("unknown format %q (the formats are %s)", name, ExportFormatNames())
	}
	return ExportFormat{}, fault.Usagef("cannot export as %s: the extensions are .bk2 .fm2 .txt .gif .mp4 .webm and .reel. For a folder write %s/, and for one state or picture use seek", extension, path)
}
