package libretro

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/reel/reel/emu"
)

const namePrefix = "libretro/"

// A core's name has no dot and no separator, so it can never be taken for a path.
var coreName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_+-]{0,63}$`)

// CoreName returns the name of the core that a recording was made with, for
// [Options.Core]. The result is never a path, whatever the recording says.
func CoreName(info emu.Info) (string, error) {
	name, ok := strings.CutPrefix(info.Name, namePrefix)
	if !ok {
		return "", fmt.Errorf("the machine %.80q is not a libretro core", info.Name)
	}
	if !coreName.MatchString(name) {
		return "", fmt.Errorf("%.80q is not a core's name; say which core to use", name)
	}
	return name, nil
}

// stem returns the name of the core in a file.
func stem(path string) string {
	name := filepath.Base(path)
	return strings.TrimSuffix(strings.TrimSuffix(name, filepath.Ext(name)), "_libretro")
}

// coreFolders returns where cores are looked for, in order.
func coreFolders() []string {
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("REEL_CORES")), func(f string) bool { return f == "" })
	triplets, _ := filepath.Glob("/usr/lib/" + gnuArch() + "-linux-*/libretro") // the pattern is valid
	folders = append(folders, triplets...)
	folders = append(folders, "/usr/lib64/libretro", "/usr/lib/libretro", "/usr/local/lib/libretro")
	if config, err := os.UserConfigDir(); err == nil {
		app := "retroarch"
		if runtime.GOOS == "darwin" {
			app = "RetroArch"
		}
		folders = append(folders, filepath.Join(config, app, "cores"))
	}
	if home, err := os.UserHomeDir(); err == nil {
		folders = append(folders,
			filepath.Join(home, ".var/app/org.libretro.RetroArch/config/retroarch/cores"),
			filepath.Join(home, "snap/retroarch/current/.config/retroarch/cores"))
	}
	return folders
}

func gnuArch() string {
	if arch, ok := map[string]string{"amd64": "x86_64", "arm64": "aarch64", "386": "i386", "ppc64le": "powerpc64le"}[runtime.GOARCH]; ok {
		return arch
	}
	return runtime.GOARCH
}

func libraryExtension() string {
	if runtime.GOOS == "darwin" {
		return ".dylib"
	}
	return ".so"
}

func findByName(name string) (path string, ok bool) {
	for _, folder := range coreFolders() {
		for _, file := range []string{name + "_libretro", name} {
			path := filepath.Join(folder, file+libraryExtension())
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				return path, true
			}
		}
	}
	return "", false
}

// findCore returns the file of the core that the user chose, or of the best one for the ROM.
func findCore(choice string, rom ROM, sys *system) (string, error) {
	switch {
	case choice == "" && rom.notOne != nil:
		return "", fmt.Errorf("reading the ROM in %s: %w, or if it is an arcade game say which core to use", rom.Name, rom.notOne)
	case choice == "" && len(sys.cores) == 0:
		var known []string
		for _, s := range systems {
			known = append(known, s.extensions...)
		}
		return "", fmt.Errorf("cannot tell from its name which console %q is for (known: .%s); if it is a ROM, say which core to use",
			rom.Name, strings.Join(known, " ."))
	case choice == "":
		for _, name := range sys.cores {
			if path, ok := findByName(name); ok {
				return path, nil
			}
		}
		return "", fmt.Errorf("%w for %s games; %s", ErrNoCore, sys.name, howToInstall(sys.cores[0]))
	case coreName.MatchString(choice):
		// Packages spell with hyphens what files spell with underscores.
		name := strings.TrimSuffix(strings.ReplaceAll(strings.ToLower(choice), "-", "_"), "_libretro")
		name = strings.TrimPrefix(name, "libretro_")
		for _, spelling := range []string{choice, name} {
			if path, ok := findByName(spelling); ok {
				return path, nil
			}
		}
		return "", fmt.Errorf("%w named %s%s; %s", ErrNoCore, choice, installedCores(), howToInstall(name))
	}
	if _, err := os.Stat(choice); err != nil {
		if path, ok := findByName(stem(choice)); ok && filepath.Base(path) == choice {
			return path, nil
		}
		return "", fmt.Errorf("%w: %w", ErrNoCore, err)
	}
	return choice, nil
}

func installedCores() string {
	var names []string
	for _, folder := range coreFolders() {
		files, _ := os.ReadDir(folder) // most of these folders do not exist
		for _, f := range files {
			if strings.HasSuffix(f.Name(), "_libretro"+libraryExtension()) {
				names = append(names, stem(f.Name()))
			}
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	return " (installed: " + strings.Join(slices.Compact(names), ", ") + ")"
}

var packaged = []string{
	"nestopia", "mgba", "gambatte", "desmume", "snes9x",
	"bsnes_mercury_performance", "bsnes_mercury_balanced", "bsnes_mercury_accuracy",
	"mednafen_psx", "mednafen_pce_fast", "mednafen_vb", "mednafen_wswan",
}

func howToInstall(name string) string {
	byHand := fmt.Sprintf("put %s_libretro%s in a folder named in $REEL_CORES", name, libraryExtension())
	if runtime.GOOS != "linux" || !slices.Contains(packaged, name) {
		return "download it in RetroArch, or " + byHand
	}
	return fmt.Sprintf("install it (Debian, Ubuntu: sudo apt install libretro-%s), or %s", strings.NewReplacer("mednafen", "beetle", "_", "-").Replace(name), byHand)
}
