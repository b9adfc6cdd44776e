# Task graphs on continuum's ring, at a light load. Every fault recurs each minute, and edge-4 is hostile.
extends: continuum
duration: 1800 s
slot: 1 s
drain: 30 s
time_scale: 1
cells: {count: 4}
workload:
  classes:
    - {name: control, rate: 1.5/s, size: 8 kbit, cycles: 40 Mcycle, deadline: 4 s}
    - name: video
      rate: 0.5/s
      size: {lognormal: {median: 1 Mbit, sigma: 0.3}}
      result_size: 20 kbit
      deadline: 8 s
      graph:
        steps:
          - {name: decode, cycles: 0.2 Gcycle, output: 400 kbit}
          - {name: detect, cycles: 0.8 Gcycle, output: 40 kbit, after: [decode]}
          - {name: track, cycles: 0.5 Gcycle, output: 40 kbit, after: [decode]}
          - {name: fuse, cycles: 0.1 Gcycle, after: [detect, track]}
ledger:
  intervals: [0.6 s, 0.8 s]
  block_sizes: [500 kbit, 1 Mbit]
  audit_share: 0.25
faults:
  - {at: 3 s, for: 4 s, every: 60 s, kill: edge-1}
  - {at: 10 s, for: 3 s, every: 60 s, pause: edge-2}
  - {at: 16 s, for: 4 s, every: 60 s, partition: [edge-3]}
  - {at: 23 s, for: 4 s, every: 60 s, lose: [south, west], share: 0.3}
  - {at: 23 s, for: 8 s, every: 60 s, cut: [north, east]}
  - {at: 28 s, for: 4 s, every: 60 s, slow: edge-3, factor: 0.25}
  - {at: 28 s, for: 3 s, every: 60 s, kill: controller}
  - {at: 35 s, for: 4 s, every: 60 s, byzantine: edge-4, behaviour: silent}
  - {at: 40 s, for: 15 s, every: 60 s, lie: edge-4}
  - {at: 40 s, for: 8 s, every: 60 s, flaky: edge-4, share: 0.3}
  - {at: 48 s, for: 8 s, every: 60 s, accuse: edge-4}
  # A conviction is for good, so the forging comes late.
  - {at: 1500 s, cheat: edge-4, share: 0.3}
