package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/catalog"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupShare, attachmentsCommand) }

func attachmentsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attachments SPEC [NAME FILE]",
		Short: "List the files that are kept with a branch, or write one",
		Long: `List a branch's attachments, or write the one called NAME to FILE. A FILE of - is
stdout, and any other appears whole or not at all.`,
		Example: `  replay-probe attachments pong
  replay-probe attachments pong weights.bin out.bin`,
		Args:              takes(1, 3),
		ValidArgsFunction: a.completeNames(0),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 2 || len(args) == 3 && args[2] == "":
			return fault.Usagef("give the FILE to write, or - for stdout: %s", cmd.UseLine())
		case len(args) == 3 && args[2] == "-" && a.json:
			return fault.Usagef("two outputs cannot both go to -")
		}
		at, err := a.opener().OpenSpec(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		defer at.Store.Close()
		if len(args) == 3 {
			return a.writeAttachment(cmd.Context(), at.History, args[1], args[2])
		}
		all, err := catalog.Attachments(cmd.Context(), at.History)
		if err != nil {
			return err
		}
		return a.print(all, func(w io.Writer) {
			for _, file := range all {
				fmt.Fprintf(w, "%9s  %s\n", spec.Size(int64(file.Bytes)), printable(file.Name, ""))
			}
		})
	}
	return cmd
}

func (a *app) writeAttachment(ctx context.Context, h *replay.History, name, path string) error {
	data, err := catalog.ReadAttachment(ctx, h, name)
	if err != nil {
		return err
	}
	if err := a.writeFile(path, data); err != nil || path == "-" {
		return err
	}
	return a.printf([]catalog.Attachment{{Name: name, Bytes: len(data)}}, "wrote %s: %s", path, spec.Size(int64(len(data))))
}
