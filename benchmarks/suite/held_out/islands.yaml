# Eight ferry piers and seven small servers, under HotStuff. The links between the islands are slow, and change often.
duration: 180 s
slot: 2 s
servers:
  - {name: isle, speed: 4 GHz, cores: 2, count: 5}
  - {name: mainland, speed: 12 GHz, count: 2, discipline: edf}
cells: {count: 8, speed: 1 GHz, server_choice: per_task}
workload:
  arrivals: continuous
  rate: [5/s, 4/s, 3/s, 3/s, 2/s, 1/s, 1/s, 0.5/s]
  size: {exponential: 350 kbit}
  cycles: {lognormal: {median: 2 Gcycle, sigma: 0.6}}
  deadline: {uniform: [3 s, 7 s]}
links: {rates: [0.8 Mbit/s, 2 Mbit/s, 6 Mbit/s], keep: 0.7, delay: 45 ms}
ledger:
  consensus: hotstuff
  validators: 4
  intervals: [0.5 s, 1 s, 2 s]
  block_sizes: [250 kbit, 500 kbit, 1 Mbit]
  record_size: 3 kB
  padding: false
reward: {objective: deadline}
