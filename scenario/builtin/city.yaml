# A hundred nodes: 20 servers on fibre, 80 cells and seven validators. Heavy tasks keep the CPUs tight.
extends: factory
duration: 180 s
servers:
  - {name: street, speed: 15 GHz, count: 6}
  - {name: hub, speed: 30 GHz, count: 5}
  - {name: cloud, speed: 40 GHz, count: 9, tier: cloud}
cells: {count: 80}
workload:
  rate: 0.5/s
  burst: {rate: 4/s, start: 0.03, end: 0.2}
  cycles: {uniform: [1 Gcycle, 12 Gcycle]}
  deadline: {choice: [2 s, 3 s, 4 s, 6 s]}
links:
  rates: [50 Mbit/s, 100 Mbit/s, 200 Mbit/s]
ledger:
  validators: 7
  intervals: [1 s, 2 s]
  block_sizes: [4 Mbit, 8 Mbit]
  record_size: 4 kB
