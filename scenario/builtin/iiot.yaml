# Paper B's industrial network: five cells, four edge servers and a cloud.
problem: cells
duration: 200 s
slot: 1 s
servers:
  - {name: edge-1, speed: 15 GHz, buffer: 100}
  - {name: edge-2, speed: 20 GHz, buffer: 100}
  - {name: edge-3, speed: 25 GHz, buffer: 100}
  - {name: edge-4, speed: 30 GHz, buffer: 100}
  - {name: cloud, speed: 40 GHz, buffer: 100, tier: cloud}
cells: {count: 5, server_choice: batch}
workload:
  rate: 10/s
  size: {uniform: [100 kbit, 500 kbit]}
  cycles: {uniform: [0.2 Gcycle, 1 Gcycle]}
  deadline: {choice: [3 s, 4 s, 6 s, 8 s]}
  deadline_per: slot
radio:
  bandwidth: 1 MHz
  power: 0.1 W
  noise: 1e-13 W
  interference: 9e-13 W
  gain: {near: 1e-9, far: 1e-10, cloud: 1e-11}
links:
  rates: [10 Mbit/s, 20 Mbit/s, 50 Mbit/s]
  keep: 0.8
  delay: 0 s
ledger:
  consensus: pbft
  validators: 3
  intervals: [0.4 s, 0.6 s, 0.8 s, 1.2 s]
  block_sizes: [2 Mbit, 4 Mbit, 8 Mbit, 12 Mbit, 16 Mbit]
  record_size: 30 kB
  header_size: 8 kbit
  padding: true
  signature_cycles: 2 Mcycle
  mac_cycles: 1 Mcycle
  timeout: 2 s
reward: {objective: paper-b, omega: 6, penalty: 2}
