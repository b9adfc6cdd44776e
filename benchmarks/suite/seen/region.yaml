# Forty substations and 22 servers, under proof of stake. Padded blocks of large records make the ledger tight.
duration: 180 s
servers:
  - {name: town, speed: 6 GHz, count: 12}
  - {name: district, speed: 8 GHz, cores: 2, count: 6, stake: 3}
  - {name: cloud, speed: 16 GHz, cores: 2, count: 4, tier: cloud}
cells: {count: 40, server_choice: per_task}
workload:
  rate: 1.5/s
  burst: {rate: 6/s, start: 0.02, end: 0.15}
  size: {exponential: 200 kbit}
  cycles: {lognormal: {median: 1.5 Gcycle, sigma: 0.6}}
  deadline: {uniform: [2 s, 5 s]}
radio:
  gain: {far: 2e-10, cloud: 5e-11}
links: {rates: [15 Mbit/s, 40 Mbit/s, 80 Mbit/s], keep: 0.85, delay: 10 ms}
ledger:
  consensus: pos
  validators: 5
  intervals: [0.5 s, 0.75 s, 1 s]
  block_sizes: [6 Mbit, 10 Mbit, 14 Mbit, 20 Mbit]
  record_size: 36 kB
reward: {objective: deadline}
