version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    depguard:
      # Imports run one way: cmd > replay > refs > objects > pack, and replay > emu.
      rules:
        pack:
          files: ["**/pack/*.go"]
          deny:
            - {pkg: github.com/reel/reel/objects, desc: pack is the lowest layer}
            - {pkg: github.com/reel/reel/refs, desc: pack is the lowest layer}
            - {pkg: github.com/reel/reel/replay, desc: pack knows nothing of recordings}
            - {pkg: github.com/reel/reel/emu, desc: storage knows nothing of machines}
        objects:
          files: ["**/objects/*.go"]
          deny:
            - {pkg: github.com/reel/reel/refs, desc: refs stands on objects}
            - {pkg: github.com/reel/reel/replay, desc: objects knows nothing of recordings}
            - {pkg: github.com/reel/reel/emu, desc: storage knows nothing of machines}
        refs:
          files: ["**/refs/*.go"]
          deny:
            - {pkg: github.com/reel/reel/replay, desc: refs knows nothing of recordings}
            - {pkg: github.com/reel/reel/emu, desc: storage knows nothing of machines}
        emu:
          files: ["**/emu/*.go", "**/emu/**/*.go"]
          deny:
            - {pkg: github.com/reel/reel/pack, desc: emu imports no storage}
            - {pkg: github.com/reel/reel/objects, desc: emu imports no storage}
            - {pkg: github.com/reel/reel/refs, desc: emu imports no storage}
            - {pkg: github.com/reel/reel/replay, desc: emu imports no storage}
        replay:
          files: ["**/replay/*.go"]
          deny:
            - {pkg: github.com/minio, desc: importing replay pulls in no S3 client}
            - {pkg: net/http, desc: importing replay pulls in no web server}
            - {pkg: github.com/spf13/cobra, desc: importing replay pulls in no flag parser}
        library:
          files: ["!**/cmd/**"]
          deny:
            - {pkg: github.com/reel/reel/cmd, desc: nothing imports the command}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
