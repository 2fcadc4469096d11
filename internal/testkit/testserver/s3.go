package testserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/reel/reel/internal/testkit/needs"
)

// The credentials that the S3 server accepts.
const (
	AccessKey = "reel-test-access"
	SecretKey = "reel-test-secret"
)

// An S3Server is a running SeaweedFS with one empty bucket.
type S3Server struct {
	Env      Env
	Endpoint string // http://127.0.0.1:PORT
	Port     int
	Bucket   string
}

// S3Env leads a client to endpoint, and overrides every AWS setting that could
// lead it elsewhere or lend it the user's own credentials.
func S3Env(endpoint string) Env {
	return Env{
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_ENDPOINT_URL_S3=",
		"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey, "AWS_SESSION_TOKEN=",
		"AWS_REGION=us-east-1", "AWS_DEFAULT_REGION=", "AWS_PROFILE=", "AWS_CA_BUNDLE=",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// S3 starts SeaweedFS. That takes up to 20 seconds, so share it among
// subtests, each with a prefix of its own. Under -short the test skips.
func S3(tb testing.TB) *S3Server {
	tb.Helper()
	needs.FullRun(tb, "SeaweedFS is slow to start")
	weed := needs.Program(tb, "weed", "micromamba install -c conda-forge 'seaweedfs>=4.18'")
	dir := shortTempDir(tb)
	writeFile(tb, filepath.Join(dir, "s3.json"), fmt.Sprintf(
		`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`,
		AccessKey, SecretKey))
	s := &S3Server{Bucket: "recordings"}
	var address string
	run(tb, dir, func() *exec.Cmd {
		data, err := os.MkdirTemp(dir, "")
		if err != nil {
			tb.Fatal(err)
		}
		args := []string{
			"server", "-dir=" + data, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
			"-s3", "-s3.port.iceberg=0", "-s3.config=s3.json",
			"-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.preStopSeconds=0",
			"-filer.localSocket=" + data + "/f.sock", "-s3.localSocket=" + data + "/s.sock",
		}
		ports := freePorts(tb, 8)
		for i, part := range []string{"s3", "master", "volume", "filer"} {
			args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[i+4]))
			socket := fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, ports[i+4]) // no flag moves it
			tb.Cleanup(func() { _ = os.Remove(socket) })
		}
		s.Port, address = ports[0], loopback(ports[0])
		cmd := exec.Command(weed, args...)
		cmd.Env = []string{"HOME=" + dir, "TMPDIR=" + dir}
		return cmd
	}, func(string) bool { return makeBucket(address, s.Bucket) == nil })
	s.Endpoint = "http://" + address
	s.Env = S3Env(s.Endpoint)
	return s
}

// makeBucket succeeds once the bucket is there and takes writes.
func makeBucket(address, bucket string) error {
	client, err := minio.New(address, &minio.Options{
		Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: "us-east-1", MaxRetries: 1,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if exists, _ := client.BucketExists(ctx, bucket); !exists {
		if err := client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}); err != nil {
			return err
		}
	}
	// SeaweedFS 4.18 takes one write, then holds the next until it is 15 seconds old.
	for range 2 {
		if _, err := client.PutObject(ctx, bucket, "ready", strings.NewReader("ready"), 5, minio.PutObjectOptions{}); err != nil {
			return err
		}
	}
	return client.RemoveObject(ctx, bucket, "ready", minio.RemoveObjectOptions{})
}
