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
	*keyring
	endpoint url.URL
	region   string // empty to ask the server
	caBundle string
}

// readConfig reads files and variables, and runs nothing.
func readConfig() (c config, err error) {
	name := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	section := "profile " + name
	if name == "default" {
		section = name
	}
	profile, err := readProfile("AWS_CONFIG_FILE", "config", section)
	if err != nil {
		return c, err
	}
	c.keyring, err = findKeys(name, profile)
	if err != nil {
		return c, err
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

// findKeys returns the keys in the environment, else those of the named profile, else its
// credential process. Profile is its section of the config file.
func findKeys(name string, profile map[string]string) (*keyring, error) {
	k := &keyring{source: "$AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY"}
	key, secret, token := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN")
	if key == "" && secret == "" {
		keys, err := readProfile("AWS_SHARED_CREDENTIALS_FILE", "credentials", name)
		if err != nil {
			return nil, err
		}
		command := cmp.Or(keys[processKey], profile[processKey])
		if keys["aws_access_key_id"] == "" {
			keys = profile
		}
		key, secret, token = keys["aws_access_key_id"], keys["aws_secret_access_key"], keys["aws_session_token"]
		k.source = fmt.Sprintf("the AWS profile %q", name)
		if key == "" && command != "" {
			return &keyring{source: "the " + processKey + " of " + k.source, command: command}, nil
		}
	}
	if key == "" || secret == "" {
		return nil, fmt.Errorf("no credentials: set both $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY, or give the profile %q "+
			"of ~/.aws/credentials both keys or, for single sign-on or a role, a %s", name, processKey)
	}
	k.hold(key, secret, token)
	return k, nil
}

const processKey = "credential_process"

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
	file, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true, SpaceBeforeInlineComment: true, PreserveSurroundedQuote: true}, path)
	if err != nil {
		// The parser's message quotes a line, which may be a secret.
		return nil, fmt.Errorf("cannot read %s as an AWS profile file", path)
	}
	values := file.Section(section).KeysHash()
	for key, value := range values {
		if key != processKey { // whose quotes are the shell's
			values[key] = strings.Trim(value, `"'`)
		}
	}
	return values, nil
}
