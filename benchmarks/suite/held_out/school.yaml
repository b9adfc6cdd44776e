# Sixteen classrooms mark exercises on four unequal machines, under PBFT. The work has a long tail and comes in rushes.
duration: 180 s
slot: 500 ms
servers:
  - {name: library, speed: 2.5 GHz, cores: 4, discipline: shared}
  - {name: laboratory, speed: 14 GHz}
  - {name: office, speed: 4 GHz, buffer: 12}
  - {name: cupboard, speed: 5 GHz, cores: 2, discipline: edf}
cells: {count: 16, speed: 0.8 GHz, server_choice: per_task}
workload:
  rate: 1.3/s
  burst: {rate: 7/s, start: 0.01, end: 0.1}
  size: {exponential: 80 kbit}
  cycles: {lognormal: {median: 0.6 Gcycle, sigma: 1.0}}
  deadline: {choice: [1.5 s, 3 s, 8 s]}
links: {rates: [50 Mbit/s, 100 Mbit/s], delay: 1 ms}
ledger:
  consensus: pbft
  validators: 4
  intervals: [0.25 s, 0.5 s, 1 s]
  block_sizes: [300 kbit, 600 kbit, 1.2 Mbit]
  record_size: 1.5 kB
reward: {objective: deadline}
