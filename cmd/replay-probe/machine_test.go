package main

import (
	"os"

	"github.com/reel/reel/internal/testkit/toy"
)

func init() { scriptPrograms["toy"] = func() { toy.Main(os.Args[1:]) } }
