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
      # Imports run one way:
      #   cmd > internal/app > replay > replay/internal > refs > objects > pack > internal/storage
      # and emu stands apart, below replay/internal. Each layer's rule denies the
      # whole module, and then allows what that layer may import, in tests too.
      rules:
        app:
          files: ["${base-path}/internal/app/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "internal/app stands on replay and what is below it"}]
          allow:
            - github.com/reel/reel/internal/app/
            - github.com/reel/reel/replay
            - github.com/reel/reel/refs$
            - github.com/reel/reel/objects$
            - github.com/reel/reel/pack$
            - github.com/reel/reel/internal/storage/
            - github.com/reel/reel/emu
            - github.com/reel/reel/internal/programs/
            - github.com/reel/reel/internal/testkit/
            - github.com/reel/reel/internal/playback$
            - github.com/reel/reel/internal/replaybridge$
            - github.com/reel/reel/internal/libretrobridge$
        replay:
          files: ["${base-path}/replay/**", "!${base-path}/replay/internal/**", "!${base-path}/replay/viewer/*_test.go"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "replay imports nothing of the front ends"}]
          allow:
            - github.com/reel/reel/replay
            - github.com/reel/reel/refs$
            - github.com/reel/reel/objects$
            - github.com/reel/reel/pack$
            - github.com/reel/reel/internal/storage/
            - github.com/reel/reel/emu
            - github.com/reel/reel/internal/programs/
            - github.com/reel/reel/internal/testkit/
            - github.com/reel/reel/internal/playback$
            - github.com/reel/reel/internal/replaybridge$
            - github.com/reel/reel/internal/ram$
        viewer-tests:
          files: ["${base-path}/replay/viewer/*_test.go"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "of the front ends, the viewer's tests need only real machines"}]
          allow:
            - github.com/reel/reel/internal/app/machines$
            - github.com/reel/reel/replay
            - github.com/reel/reel/refs$
            - github.com/reel/reel/objects$
            - github.com/reel/reel/pack$
            - github.com/reel/reel/internal/storage/
            - github.com/reel/reel/emu
            - github.com/reel/reel/internal/testkit/
        journal:
          files: ["${base-path}/replay/internal/journal/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "the formats run journal > frametable > valuepage > inputlog > statetree > schema"}]
          allow:
            - github.com/reel/reel/replay/internal/journal$
            - github.com/reel/reel/replay/internal/frametable$
            - github.com/reel/reel/replay/internal/valuepage$
            - github.com/reel/reel/replay/internal/inputlog$
            - github.com/reel/reel/replay/internal/statetree$
            - github.com/reel/reel/replay/internal/schema$
            - github.com/reel/reel/refs$
            - github.com/reel/reel/objects$
            - github.com/reel/reel/pack$
            - github.com/reel/reel/internal/storage/
            - github.com/reel/reel/emu
            - github.com/reel/reel/internal/testkit/
        frametable:
          files: ["${base-path}/replay/internal/frametable/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "the formats run journal > frametable > valuepage > inputlog > statetree > schema"}]
          allow:
            - github.com/reel/reel/replay/internal/frametable$
            - github.com/reel/reel/replay/internal/valuepage$
            - github.com/reel/reel/replay/internal/inputlog$
            - github.com/reel/reel/replay/internal/statetree$
            - github.com/reel/reel/replay/internal/schema$
            - github.com/reel/reel/refs$
            - github.com/reel/reel/objects$
            - github.com/reel/reel/pack$
            - github.com/reel/reel/internal/storage/
            - github.com/reel/reel/emu
            - github.com/reel/reel/internal/testkit/
        valuepage:
          files: ["${base-path}/replay/internal/valuepage/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "the formats run journal > frametable > valuepage > inputlog > statetree > schema"}]
          allow:
            - github.com/reel/reel/replay/internal/valuepage$
            - github.com/reel/reel/replay/internal/inputlog$
            - github.com/reel/reel/replay/internal/statetree$
            - github.com/reel/reel/replay/internal/schema$
            - github.com/reel/reel/refs$
            - github.com/reel/reel/objects$
            - github.com/reel/reel/pack$
            - github.com/reel/reel/internal/storage/
            - github.com/reel/reel/emu
            - github.com/reel/reel/internal/testkit/
        inputlog:
          files: ["${base-path}/replay/internal/inputlog/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "the formats run journal > frametable > valuepage > inputlog > statetree > schema"}]
          allow:
            - github.com/reel/reel/replay/internal/inputlog$
            - github.com/reel/reel/replay/internal/statetree$
            - github.com/reel/reel/replay/internal/schema$
            - github.com/reel/reel/refs$
            - github.com/reel/reel/objects$
            - github.com/reel/reel/pack$
            - github.com/reel/reel/internal/storage/
            - github.com/reel/reel/emu
            - github.com/reel/reel/internal/testkit/
        statetree:
          files: ["${base-path}/replay/internal/statetree/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "the formats run journal > frametable > valuepage > inputlog > statetree > schema"}]
          allow:
            - github.com/reel/reel/replay/internal/statetree$
            - github.com/reel/reel/replay/internal/schema$
            - github.com/reel/reel/refs$
            - github.com/reel/reel/objects$
            - github.com/reel/reel/pack$
            - github.com/reel/reel/internal/storage/
            - github.com/reel/reel/emu
            - github.com/reel/reel/internal/testkit/
        schema:
          files: ["${base-path}/replay/internal/**", "!${base-path}/replay/internal/journal/**", "!${base-path}/replay/internal/frametable/**", "!${base-path}/replay/internal/valuepage/**", "!${base-path}/replay/internal/inputlog/**", "!${base-path}/replay/internal/statetree/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "schema is the lowest format, and a new one needs its place in .golangci.yml"}]
          allow:
            - github.com/reel/reel/replay/internal/schema$
            - github.com/reel/reel/refs$
            - github.com/reel/reel/objects$
            - github.com/reel/reel/pack$
            - github.com/reel/reel/internal/storage/
            - github.com/reel/reel/emu
            - github.com/reel/reel/internal/testkit/
        refs:
          files: ["${base-path}/refs/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "refs stands on objects, and knows nothing of recordings or machines"}]
          allow:
            - github.com/reel/reel/refs$
            - github.com/reel/reel/objects$
            - github.com/reel/reel/pack$
            - github.com/reel/reel/internal/storage/
            - github.com/reel/reel/internal/testkit/
        objects:
          files: ["${base-path}/objects/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "objects stands on pack, and knows nothing of names, recordings or machines"}]
          allow:
            - github.com/reel/reel/objects$
            - github.com/reel/reel/pack$
            - github.com/reel/reel/internal/storage/
            - github.com/reel/reel/internal/testkit/
        storage:
          files: ["${base-path}/pack/**", "${base-path}/internal/storage/**", "${base-path}/internal/backend/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "pack and internal/storage import nothing above pack"}]
          allow:
            - github.com/reel/reel/pack$
            - github.com/reel/reel/internal/storage/
            - github.com/reel/reel/internal/backend$
            - github.com/reel/reel/internal/testkit/
        emu:
          files: ["${base-path}/emu/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "emu stands apart from the store"}]
          allow:
            - github.com/reel/reel/emu
            - github.com/reel/reel/internal/programs/
            - github.com/reel/reel/internal/testkit/
            - github.com/reel/reel/internal/libretrobridge$
        programs:
          files: ["${base-path}/internal/programs/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "talking to other programs needs no store"}]
          allow:
            - github.com/reel/reel/internal/programs/
            - github.com/reel/reel/emu$
            - github.com/reel/reel/internal/testkit/
        playback:
          files: ["${base-path}/internal/playback/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "playback stands on replay, below queries and the viewer"}]
          allow:
            - github.com/reel/reel/internal/playback$
            - github.com/reel/reel/replay$
            - github.com/reel/reel/objects$
            - github.com/reel/reel/emu
            - github.com/reel/reel/internal/ram$
            - github.com/reel/reel/internal/testkit/
        leaves:
          files: ["${base-path}/internal/ram/**", "${base-path}/internal/replaybridge/**", "${base-path}/internal/libretrobridge/**"]
          list-mode: lax
          deny: [{pkg: github.com/reel/reel/, desc: "replay and libretro import these, so they know only emu"}]
          allow:
            - github.com/reel/reel/emu$
        cmd:
          files: ["!${base-path}/cmd/**"]
          deny:
            - {pkg: github.com/reel/reel/cmd, desc: nothing imports the command}
        testkit:
          files: ["!$test", "!${base-path}/internal/testkit/**"]
          deny:
            - {pkg: github.com/reel/reel/internal/testkit, desc: only tests import the test rigs}
        location:
          files: ["!${base-path}/internal/storage/backend/*.go"]
          deny:
            - {pkg: github.com/reel/reel/internal/backend, desc: it only keeps a released type; use internal/storage/backend}
        examples:
          files: ["${base-path}/examples/**", "!$test"]
          deny:
            - {pkg: github.com/reel/reel/internal/, desc: an example uses only what users can}
        light:
          files: ["${base-path}/replay/*.go", "${base-path}/replay/internal/**"]
          deny:
            - {pkg: github.com/minio, desc: importing replay pulls in no S3 client}
            - {pkg: net/http, desc: importing replay pulls in no web server}
            - {pkg: github.com/spf13/cobra, desc: importing replay pulls in no flag parser}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
