package pack

import (
	"encoding/base64"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAPackOfVersion1OpensWhole(t *testing.T) {
	text, err := os.ReadFile("testdata/version-1.txt")
	if err != nil {
		t.Fatal(err)
	}
	_, encoded, _ := strings.Cut(string(text), "\n\n")
	file, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		t.Fatal(err)
	}
	r := open(t, file)
	if damage, err := r.Verify(t.Context()); len(damage) > 0 || err != nil {
		t.Fatalf("Verify = %v, %v", damage, err)
	}
	// The last object links, through the others, to every state.
	if last, err := r.ID(129); err != nil || last.String() != "7deac270724ae002cb5687851e162e494f1f8413b2e82054ccb5a8b1b1b15d90" {
		t.Errorf("the last object is %s, %v", last, err)
	}
	keyframes, err := r.slot(24)
	if err != nil {
		t.Fatal(err)
	}
	moves := slices.ContainsFunc(keyframes.members, func(m member) bool { return m.moves })
	if keyframes.table.width == 0 || len(keyframes.loans) == 0 || !moves || r.shape.buckets == 0 {
		t.Error("it lacks a table, a loan, a move or buckets")
	}
}
