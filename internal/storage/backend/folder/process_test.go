package folder_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/folder"
	bt "github.com/reel/reel/internal/testkit/backendtest"
)

const childVar = "REEL_TEST_FOLDER_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(childVar) == "" {
		os.Exit(m.Run())
	}
	if err := child(context.Background(), os.Getenv(childVar), os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// child says when it is ready, and goes on when its standard input ends.
func child(ctx context.Context, role, dir string) error {
	opened, err := backend.Open(ctx, folder.Dir(dir), backend.Options{})
	if err != nil {
		return err
	}
	b := opened.(backend.Local)
	ready := func() {
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin)
	}
	if role == "holder" {
		_, errA := b.Lease(ctx, "a")
		_, errB := b.Lease(ctx, "b")
		return b.Update(ctx, func([]byte) ([]byte, error) {
			ready()
			return nil, errors.Join(errA, errB)
		})
	}
	ready()
	for i := range 20 {
		word := fmt.Sprint(role, i)
		err := b.Put(ctx, "packs/"+word, bt.Noise(10_000), 309_999)
		if _, full := errors.AsType[*backend.LimitError](err); err != nil && !full {
			return err
		}
		if err := b.Update(ctx, bt.Add(word)); err != nil {
			return err
		}
	}
	return nil
}

func startChild(t *testing.T, role, dir string) (cmd *exec.Cmd, goOn func() error) {
	cmd = exec.CommandContext(t.Context(), os.Args[0], dir)
	cmd.Env, cmd.Stderr = append(os.Environ(), childVar+"="+role), os.Stderr
	in, err := cmd.StdinPipe()
	bt.Must(t, err)
	out, err := cmd.StdoutPipe()
	bt.Must(t, err)
	bt.Must(t, cmd.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	bt.Must(t, err)
	return cmd, in.Close
}

func TestProcessesShareOneLimitAndLoseNoUpdate(t *testing.T) {
	dir := t.TempDir()
	var children []*exec.Cmd
	var starts []func() error
	for _, role := range []string{"a", "b", "c", "d"} {
		cmd, goOn := startChild(t, role, dir)
		children, starts = append(children, cmd), append(starts, goOn)
	}
	for _, start := range starts {
		bt.Must(t, start())
	}
	for _, cmd := range children {
		bt.Must(t, cmd.Wait())
	}
	manifest, err := bt.Open(t, folder.Dir(dir)).Load(t.Context())
	bt.Must(t, err)
	if words, packs := len(strings.Fields(string(manifest))), len(names(t, dir, "packs/*")); words != 80 || packs != 30 {
		t.Fatalf("%d updates and %d packs got through, want 80 and 30", words, packs)
	}
}

func TestLocksAndLeasesEndWithTheirProcess(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	holder, _ := startChild(t, "holder", dir)
	b := bt.OpenLive(t, folder.Dir(dir))
	_, err := b.Lease(ctx, "a") // which sweeps, and must spare the living
	bt.Is(t, err, backend.ErrBusy)
	bt.WantLeased(t, b, "b", true)

	bt.Must(t, holder.Process.Kill())
	_ = holder.Wait()
	bt.WantLeased(t, b, "b", false)
	bt.Must(t, b.Update(ctx, bt.Set("m")))
	for i := range 300 {
		release, err := b.Lease(ctx, fmt.Sprint(i))
		bt.Must(t, err)
		release()
	}
	if left := names(t, dir, "locks/*.lease"); len(left) > 0 {
		t.Errorf("lease files are left: %q", left)
	}
}
