package main

import (
	"fmt"
	"testing"

	"github.com/reel/reel/internal/testkit/testserver"
)

func closedPort(t *testing.T) string { return fmt.Sprint("CLOSED_PORT=", testserver.FreePort(t)) }

func TestScriptsOverSSH(t *testing.T) {
	t.Parallel()
	server := testserver.SSH(t, "GORACE=atexit_sleep_ms=0")
	runScripts(t, "testdata/ssh", append(server.Env, "FAR_HOME="+server.Home, closedPort(t))...)
}

func TestScriptsOverS3(t *testing.T) {
	t.Parallel()
	server := testserver.S3(t)
	runScripts(t, "testdata/s3", append(server.Env, "BUCKET="+server.Bucket, closedPort(t))...)
}
