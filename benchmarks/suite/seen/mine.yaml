# Seven servers underground, under proof of stake. Power cuts, throttling and stalls recur, at times drawn from the seed.
duration: 180 s
servers:
  - {name: gallery, speed: 9 GHz, count: 5, buffer: 40}
  - {name: shaft, speed: 8 GHz, cores: 2, count: 2, stake: 2, discipline: edf}
cells: {count: 7, server_choice: per_task}
workload:
  rate: [7/s, 6/s, 6/s, 5/s, 4/s, 3/s, 3/s]
  size: {uniform: [100 kbit, 600 kbit]}
  cycles: {uniform: [0.5 Gcycle, 3 Gcycle]}
  deadline: {uniform: [1.8 s, 4.5 s]}
radio:
  gain: {far: 3e-10}
links: {rates: [10 Mbit/s, 30 Mbit/s, 60 Mbit/s], delay: 5 ms}
ledger:
  consensus: pos
  validators: 4
  intervals: [0.4 s, 0.7 s, 1 s]
  block_sizes: [2 Mbit, 4 Mbit, 8 Mbit]
  record_size: 8 kB
  padding: false
faults:
  - {at: {uniform: [5 s, 40 s]}, for: {uniform: [6 s, 14 s]}, every: 45 s, kill: {choice: any}}
  - {at: {uniform: [0 s, 30 s]}, for: {uniform: [10 s, 20 s]}, every: 35 s, slow: {choice: any}, factor: 0.3}
  - {at: {uniform: [10 s, 50 s]}, for: {uniform: [2 s, 4 s]}, every: 55 s, pause: {choice: any}}
reward: {objective: deadline}
