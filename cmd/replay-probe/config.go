package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/remote"
)

func init() { register(groupStore, configCommand) }

const (
	capKey       = "cap"
	remotePrefix = "remote."
)

var remoteName = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)

// isRemoteName counts the length itself: as part of the pattern, that would add
// milliseconds to the start of every command.
func isRemoteName(name string) bool {
	return utf8.RuneCountInString(name) <= 64 && remoteName.MatchString(name)
}

func configCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "config [KEY [VALUE]]",
		Short: "Show or set the cap and named remotes",
		Long: `Show the store's settings, or one of them, or set one. The keys are:

  cap           the most that the store may take: a size, or none
  remote.NAME   a remote for push, pull and ls --remote; none removes it`,
		Example: `  replay-probe config cap 500MB
  replay-probe config remote.lab me@lab:runs`,
		Args:              takes(0, 2),
		ValidArgsFunction: cobra.FixedCompletions([]string{capKey, remotePrefix}, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.showConfig(cmd.Context(), "")
			}
			key := args[0]
			switch name, isRemote := strings.CutPrefix(key, remotePrefix); {
			case key != capKey && !isRemote:
				return usagef("there is no setting %.40q: the keys are cap and remote.NAME", key)
			case isRemote && !isRemoteName(name):
				return usagef("a remote's name is up to 64 letters, digits, dots, hyphens and underscores")
			case len(args) == 1:
				return a.showConfig(cmd.Context(), key)
			case isRemote:
				return a.setRemote(cmd.Context(), key, args[1])
			}
			return a.setCap(cmd.Context(), args[1])
		},
	}
}

// configResult has the cap in bytes, and the remotes by name.
type configResult struct {
	Cap     *int64            `json:"cap"`
	Remotes map[string]string `json:"remotes"`
}

func (a *app) showConfig(ctx context.Context, key string) error {
	s, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	return a.printConfig(ctx, s, key, key != "")
}

// printConfig prints one setting, or all if key is empty. JSON always has all.
func (a *app) printConfig(ctx context.Context, s *replay.Store, key string, bare bool) error {
	settings, err := s.Settings(ctx, remotePrefix)
	if err != nil {
		return err
	}
	result := configResult{capOrNull(s.Cap()), map[string]string{}}
	for key, address := range settings {
		result.Remotes[strings.TrimPrefix(key, remotePrefix)] = address
	}
	settings[capKey] = exactSize(s.Cap())
	if _, ok := settings[key]; bare && !ok {
		return fmt.Errorf("%s is not set", key)
	}
	return a.print(result, func(w io.Writer) {
		for _, k := range slices.Sorted(maps.Keys(settings)) {
			if key == "" || k == key {
				fmt.Fprintln(w, printable(when(!bare, k+" = ")+settings[k], ""))
			}
		}
	})
}

// exactSize returns a cap in a form that sets the same cap.
func exactSize(bytes int64) string {
	if again, _ := spec.ParseCap(spec.Size(bytes)); again == bytes {
		return spec.Size(bytes)
	}
	return strconv.FormatInt(bytes, 10)
}

func (a *app) setCap(ctx context.Context, value string) error {
	bytes, err := spec.ParseCap(value)
	if err != nil {
		return usage(err)
	}
	s, err := a.openAt(ctx, a.storeAddress(), replay.Options{Create: true, Cap: bytes})
	if err != nil {
		return err
	}
	defer s.Close()
	was := s.Cap()
	if err := s.SetCap(ctx, bytes); err != nil {
		return err
	}
	if bytes != replay.NoCap && (was == replay.NoCap || bytes < was) {
		if u, err := s.Usage(ctx); err == nil && u.Bytes > bytes {
			a.warnf("the store takes %s, so the next record or gc will free space; gc --dry-run says how, and pin protects a recording", spec.Size(u.Bytes))
		}
	}
	return a.printConfig(ctx, s, capKey, false)
}

func (a *app) setRemote(ctx context.Context, key, address string) (err error) {
	if strings.EqualFold(address, "none") {
		address = ""
	} else if _, err := remote.Parse(address); err != nil { // which refuses passwords
		return usage(err)
	} else if isRelativeFolder(address) {
		// It must mean the same from any working folder.
		if address, err = filepath.Abs(address); err != nil {
			return err
		}
	}
	s, err := a.createStore(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.SetSetting(ctx, key, address); err != nil {
		return err
	}
	return a.printConfig(ctx, s, key, false)
}

func isRelativeFolder(address string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(address), "/")
	return !filepath.IsAbs(address) && first != "~" && !strings.Contains(first, ":")
}
