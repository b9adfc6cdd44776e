# Seven servers, of which two are hostile: as many as seven tolerate. Which two, and when, differs with the seed.
#
# Tasks take 55% of the servers' cycles, and 77% of those of five. So shunning both leaves little room for checks,
# and checking every result needs more than all seven have.
extends: factory
servers:
  - {name: edge-1, speed: 8 GHz, buffer: 100}
  - {name: edge-2, speed: 9 GHz, buffer: 100}
  - {name: edge-3, speed: 10 GHz, buffer: 100}
  - {name: edge-4, speed: 10 GHz, buffer: 100}
  - {name: edge-5, speed: 10 GHz, buffer: 100}
  - {name: edge-6, speed: 11 GHz, buffer: 100}
  - {name: edge-7, speed: 12 GHz, buffer: 100}
cells: {count: 4}
workload:
  burst: null
  deadline: {choice: [2 s, 3 s, 4 s]}  # An order that must be sent again misses the shortest.
radio:
  gain: {far: 5e-10}  # Every cell has a use for every server, since one cell's evidence alone does not count.
links: {rates: [20 Mbit/s, 50 Mbit/s, 100 Mbit/s]}
ledger: {audit_share: 0.1}
faults:
  # The forger starts late, and stops and starts.
  - at: {uniform: [5 s, 25 s]}
    for: {uniform: [4 s, 8 s]}
    every: 12 s
    cheat: {choice: any, label: forger}
    share: 0.3
  # The saboteur draws work to itself and drops some, accuses falsely, and for a while does not vote.
  - at: {uniform: [0 s, 15 s]}
    lie: {choice: any, label: saboteur}
  - at: {uniform: [5 s, 25 s]}
    for: {uniform: [20 s, 40 s]}
    flaky: {choice: any, label: saboteur}
    share: 0.3
  - at: {uniform: [0 s, 30 s]}
    for: {uniform: [15 s, 30 s]}
    accuse: {choice: any, label: saboteur}
  - at: {uniform: [20 s, 50 s]}
    for: {uniform: [3 s, 6 s]}
    byzantine: {choice: any, label: saboteur}
    behaviour: silent
  # Each vouches for the other.
  - at: 0 s
    collude: [{choice: any, label: forger}, {choice: any, label: saboteur}]
