# Most kinds of fault in turn, on factory's nodes at a load that they can carry.
extends: factory
duration: 70 s
workload: {rate: 3/s, burst: null, deadline: 8 s}
links:
  rates: [50 Mbit/s, 100 Mbit/s]
  pairs:  # A wire that makes the cloud worth using, so that it has results to forge.
    - {between: [cell-5, cloud], rate: 50 Mbit/s}
ledger:
  validators: 5  # Every edge server, so that each fault strikes a validator whatever the policy.
  intervals: [0.6 s, 0.8 s]
  block_sizes: [8 Mbit, 16 Mbit]
  audit_share: 0.25
faults:
  - {at: 3 s, kill: edge-1, for: 4 s}
  - {at: 10 s, pause: edge-2, for: 3 s}
  - {at: 16 s, partition: [edge-3], for: 4 s}
  - {at: 23 s, lose: [edge-1, edge-2], share: 0.3, for: 4 s}
  - {at: 23 s, slow_link: [cell-1, edge-1], factor: 0.25, for: 4 s}
  - {at: 28 s, slow: edge-4, factor: 0.25, for: 4 s}
  - {at: 28 s, kill: controller, for: 3 s}
  - {at: 35 s, byzantine: edge-2, behaviour: silent, for: 4 s}
  - {at: 35 s, accuse: edge-1, for: 4 s}
  # A conviction is for good, so the offences come last.
  - {at: 42 s, byzantine: edge-4, behaviour: equivocate, for: 6 s}
  - {at: 50 s, cheat: cloud, for: 8 s}
