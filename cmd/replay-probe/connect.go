package main

import (
	"bytes"
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/connect"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/stores"
)

func init() { register(groupHidden, connectCommand) }

func connectCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "connect",
		Short: "Offer the store to another program on stdin and stdout: the far side of the Python and C clients",
		Args:  takes(0, 0),
	}
	create := cmd.Flags().Bool("create", false, "make the store if there is none")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// A write to a client that has died must not end this process, which has its last frames.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		var err error
		a.store, err = stores.Absolute(a.opener().Address()) // since the client's commands change the working folder
		if err != nil {
			return err
		}
		nothing, err := os.Open(os.DevNull)
		if err != nil {
			return err
		}
		defer nothing.Close()
		client := os.Stdin
		os.Stdin = nothing // for the commands that the client runs
		return connect.Serve(cmd.Context(), client, a.stdout, connect.Options{Store: a.store, Create: *create, Command: a.runForClient})
	}
	return cmd
}

// runForClient runs a command line on the same store, and returns its JSON.
func (a *app) runForClient(ctx context.Context, args []string, warn func(string)) ([]byte, error) {
	defer context.AfterFunc(ctx, machines.Hurry)() // the client has gone
	var output bytes.Buffer
	inner := &app{stdout: &output, stderr: warningWriter(warn)}
	_, err := inner.execute(ctx, append([]string{"--json", "--store=" + a.store}, args...))
	return output.Bytes(), err
}

// A warningWriter passes each write on as a warning.
type warningWriter func(string)

func (warn warningWriter) Write(p []byte) (int, error) {
	if text := strings.TrimSpace(string(p)); text != "" {
		warn(strings.TrimPrefix(text, "warning: "))
	}
	return len(p), nil
}
