package s3

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"
	"gopkg.in/ini.v1"
)

// A config is what the environment and the AWS profile files say.
type config struct {
	endpoint           url.URL
	region             string // empty to ask the server
	key, secret, token string
	source             string // where the credentials came from
	caBundle           string
}

// readConfig reads files and variables only. It does not use minio-go's
// providers, which may run a command or call a single-sign-on service.
func readConfig() (config, error) {
	name := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	c := config{
		key: os.Getenv("AWS_ACCESS_KEY_ID"), secret: os.Getenv("AWS_SECRET_ACCESS_KEY"), token: os.Getenv("AWS_SESSION_TOKEN"),
		source: "$AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY",
	}
	section := "profile " + name
	if name == "default" {
		section = name
	}
	profile, err := readProfile("AWS_CONFIG_FILE", "config", section)
	if err != nil {
		return c, err
	}
	if c.key == "" && c.secret == "" {
		keys, err := readProfile("AWS_SHARED_CREDENTIALS_FILE", "credentials", name)
		if err != nil {
			return c, err
		}
		if keys["aws_access_key_id"] == "" {
			keys = profile
		}
		c.key, c.secret, c.token = keys["aws_access_key_id"], keys["aws_secret_access_key"], keys["aws_session_token"]
		c.source = fmt.Sprintf("the AWS profile %q", name)
	}
	if c.key == "" || c.secret == "" {
		return c, fmt.Errorf("no credentials: set both $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY, or put both keys in the profile %q of ~/.aws/credentials", name)
	}
	c.region = cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile["region"])
	c.caBundle = cmp.Or(os.Getenv("AWS_CA_BUNDLE"), profile["ca_bundle"])
	endpoint := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), profile["endpoint_url"])
	if endpoint == "" {
		if profile["services"] != "" {
			return c, fmt.Errorf("the AWS profile %q has a services section, which is not read: set $AWS_ENDPOINT_URL", name)
		}
		c.endpoint = url.URL{Scheme: "https", Host: "s3.amazonaws.com"}
		return c, nil
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		// Not echoed: it may hold a password.
		return c, errors.New("the endpoint in $AWS_ENDPOINT_URL, $AWS_ENDPOINT_URL_S3 or the AWS profile must be http://HOST[:PORT] or https://HOST[:PORT], with no user, password or path")
	}
	c.endpoint = url.URL{Scheme: u.Scheme, Host: u.Host}
	if c.region == "" && !s3utils.IsAmazonEndpoint(c.endpoint) {
		c.region = "us-east-1"
	}
	return c, nil
}

// readProfile returns a section of the file that variable names, or of ~/.aws/base.
func readProfile(variable, base, section string) (map[string]string, error) {
	path := os.Getenv(variable)
	if path == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, nil
		}
		path = filepath.Join(home, ".aws", base)
	}
	file, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true, SpaceBeforeInlineComment: true}, path)
	if err != nil {
		// The parser's message quotes a line, which may be a secret.
		return nil, fmt.Errorf("cannot read %s as an AWS profile file", path)
	}
	return file.Section(section).KeysHash(), nil
}

// redact takes the credentials out of a server's message.
func (c config) redact(text string) string {
	for _, secret := range []string{c.token, c.secret, c.key} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}
