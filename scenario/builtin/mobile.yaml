# Paper A's mobile network: ten walking devices, four edge servers and a proof-of-stake ledger.
problem: devices
duration: 60 s
slot: 1 s
servers:
  - {name: edge-1, speed: 4 GHz, cores: 4, position: [333 m, 333 m], stake: 10}
  - {name: edge-2, speed: 4 GHz, cores: 4, position: [333 m, 666 m], stake: 20}
  - {name: edge-3, speed: 4 GHz, cores: 4, position: [666 m, 333 m], stake: 30}
  - {name: edge-4, speed: 4 GHz, cores: 4, position: [666 m, 666 m], stake: 40}
cells: {count: 2}
devices:
  count: 10
  area: [1000 m, 1000 m]
  mobility: {model: walk, speed: 10 m/s}
  speed: 1 GHz
workload:
  size: {normal: {mean: 2 Mbit, std: 1 Mbit, min: 100 kbit, max: 5 Mbit}}
  cycles_per_bit: 500 cycle/bit
  deadline: 1 s
radio: {bandwidth: 3 MHz, power: 1.5 W, noise: 1e-6 W}
links:
  rates: [10 Mbit/s]
  delay: 5 ms
ledger:
  consensus: pos
  validators: 4
  intervals: [0 s]
  block_sizes: [2 Mbit]
  record_size: 2 kbit
  header_size: 16 kbit
  padding: false
