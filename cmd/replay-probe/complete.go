package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

// completeNames completes the arguments at the given positions, or at all if
// none is given, with recordings and their branches. The others are files.
func (a *app) completeNames(positions ...int) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		wanted := len(positions) == 0
		for _, p := range positions {
			wanted = wanted || p == len(args)
		}
		if !wanted {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return a.namesLike(cmd.Context(), typed), cobra.ShellCompDirectiveNoFileComp
	}
}

// namesLike returns the recordings that start with typed, or after a slash the branches, or after an @ the marks.
func (a *app) namesLike(ctx context.Context, typed string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	s, err := a.opener().Open(ctx)
	if err != nil {
		return nil
	}
	defer s.Close()
	if strings.Contains(typed, "@") {
		return marksLike(ctx, s, typed)
	}
	recording, _, branches := strings.Cut(typed, "/")
	if !branches {
		recording = ""
	}
	listings, _ := s.List(ctx, recording) // on an error there is nothing to offer
	offer := func(name string) {
		if strings.HasPrefix(name, typed) {
			names = append(names, name)
		}
	}
	for _, l := range listings {
		if !branches {
			offer(l.Name)
			continue
		}
		for _, b := range l.Branches {
			offer(replay.Name{Recording: l.Name, Branch: b.Name.Branch}.String())
		}
	}
	return names
}

// marksLike returns the SPECs of marks that start with typed.
func marksLike(ctx context.Context, s *replay.Store, typed string) (specs []string) {
	branch, start, _ := strings.Cut(typed, "@")
	at, err := spec.Find(ctx, s, branch)
	if err != nil {
		return nil
	}
	for _, m := range at.History.Marks() {
		if strings.HasPrefix(m.Name, start) {
			specs = append(specs, branch+"@"+m.Name)
		}
	}
	return specs
}

// remotesLike returns the names of remotes that start with typed.
func (a *app) remotesLike(ctx context.Context, typed string) (names []string) {
	remotes, _ := a.opener().Remotes(ctx) // on an error there is nothing to offer
	for name := range remotes {
		if strings.HasPrefix(name, typed) {
			names = append(names, name)
		}
	}
	return names
}
