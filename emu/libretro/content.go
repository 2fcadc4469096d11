package libretro

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A content is a game as a core is given it. A run depends on nothing else of
// the user's files, so its hash is the game's identity.
type content struct {
	// name is the one that the core is told: "game." and an extension, unless
	// the core knows games by name.
	name string
	data []byte
	// parts are the other files, which the core finds beside it.
	parts []part
	// listing, if there is more to the identity than data, names each file and its hash.
	listing string
}

// A part is one file of a game that has several.
type part struct {
	name string
	// Its bytes are data, or else the file at path in files, which is in folder if that is not "".
	data         []byte
	files        fs.FS
	folder, path string
	size         int64
}

func (c content) hash() string {
	if c.listing != "" {
		return hashOf([]byte(c.listing))
	}
	return hashOf(c.data)
}

func hashOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// listingLine returns a file's line in a listing.
func listingLine(name string, r io.Reader) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, r)
	return fmt.Sprintf("%x %q\n", sum.Sum(nil), name), err
}

// content returns the game as most cores take it.
func (r ROM) content() content {
	if r.several != nil {
		return *r.several
	}
	if extension(r.Name) == "7z" { // which only cores that know games by name open
		return content{name: r.Name, data: r.Data, listing: fmt.Sprintf("%x %q\n", sha256.Sum256(r.Data), r.Name)}
	}
	data, ext := r.bare()
	return content{name: "game." + ext, data: data}
}

// contentFor returns the game as one core takes it.
func (r ROM) contentFor(a about, sys *system) (content, error) {
	takes := func(ext string) bool {
		return slices.ContainsFunc(a.extensions, func(e string) bool { return e == "" || e == ext || slices.Contains(sys.extensions, e) })
	}
	c := r.content()
	switch {
	case r.notOne == nil && (takes(extension(c.name)) || takes(extension(r.Name))):
		return c, nil
	case r.archive != nil && takes("zip"):
		return r.archive.content()
	case r.notOne != nil:
		return c, r.notOne
	}
	return c, fmt.Errorf("the core takes only .%s files", strings.Join(a.extensions, " ."))
}

// contentWith returns the reading of the ROM that has an identity. One of them
// is the file alone and as it is, header and all, which older recordings were made of.
func (r ROM) contentWith(hash string) (content, bool) {
	for _, c := range []content{r.content(), {name: "game." + extension(r.Name), data: r.Data}} {
		if c.hash() == hash {
			return c, true
		}
	}
	if r.archive == nil {
		return content{}, false
	}
	c, err := r.archive.content()
	return c, err == nil && c.hash() == hash
}

// layOut writes the game's files in an empty folder.
func (c content) layOut(dir string) error {
	for _, p := range append([]part{{name: c.name, data: c.data}}, c.parts...) {
		if err := p.write(filepath.Join(dir, p.name)); err != nil {
			return err
		}
	}
	return nil
}

// write copies the part, since a core may write to a floppy disk. What is large
// enough to be a CD is only linked to.
func (p part) write(to string) (err error) {
	const large = 32 << 20
	switch {
	case p.files == nil:
		return os.WriteFile(to, p.data, 0o600)
	case p.folder != "" && p.size > large:
		return os.Symlink(filepath.Join(p.folder, p.path), to)
	}
	from, err := p.files.Open(p.path)
	if err != nil {
		return err
	}
	defer from.Close()
	f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	n, err := io.Copy(f, io.LimitReader(from, p.size+1))
	if err == nil && n != p.size {
		err = errors.New(p.path + " has changed")
	}
	return cmp.Or(err, f.Close())
}
