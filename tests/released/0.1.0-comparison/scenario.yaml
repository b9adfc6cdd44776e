format: 1
name: iiot
problem: cells
duration: 6 s
slot: 1 s
warmup: 0 s
drain: 10 s
work_scale: auto
time_scale: auto
servers:
- {name: edge-1, speed: 15 GHz, buffer: 100, tier: edge, stake: 1.0}
- {name: edge-2, speed: 20 GHz, buffer: 100, tier: edge, stake: 1.0}
- {name: edge-3, speed: 25 GHz, buffer: 100, tier: edge, stake: 1.0}
- {name: edge-4, speed: 30 GHz, buffer: 100, tier: edge, stake: 1.0}
- {name: cloud, speed: 40 GHz, buffer: 100, tier: cloud, stake: 1.0}
cells: {count: 5, server_choice: batch, buffer: auto}
workload:
  rate: 10/s
  size:
    uniform: [100 kbit, 500 kbit]
  cycles:
    uniform: [200 Mcycle, 1 Gcycle]
  deadline:
    choice: [3 s, 4 s, 6 s, 8 s]
  deadline_per: slot
radio:
  bandwidth: 1 MHz
  power: 100 mW
  noise: 1e-13 W
  interference: 9e-13 W
  gain: {near: 1.0e-09, far: 1.0e-10, cloud: 1.0e-11, near_distance: 100 m, path_loss: 2.4}
links:
  rates: [10 Mbit/s, 20 Mbit/s, 50 Mbit/s]
  keep: 0.8
  delay: 0 s
  pairs: []
ledger:
  consensus: pbft
  validators: 3
  intervals: [400 ms, 600 ms, 800 ms, 1.2 s]
  block_sizes: [2 Mbit, 4 Mbit, 8 Mbit, 12 Mbit, 16 Mbit]
  record_size: 240 kbit
  header_size: 8 kbit
  padding: true
  signature_cycles: 2 Mcycle
  mac_cycles: 1 Mcycle
  timeout: 2 s
  audit_share: 0.0
reward: {omega: 6.0, penalty: 2.0}
learner: {steps: 64}
faults: []
