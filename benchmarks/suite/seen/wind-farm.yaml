# Six platforms at sea, joined by microwave links that are slow and fade. Padded PBFT blocks must cross them.
duration: 180 s
servers:
  - {name: platform, speed: 10 GHz, count: 4}
  - {name: substation, speed: 16 GHz, count: 2}
cells: {count: 3, server_choice: per_task}
workload:
  rate: 6/s
  burst: {rate: 12/s, start: 0.05, end: 0.25}
  size: {uniform: [100 kbit, 400 kbit]}
  cycles: {uniform: [0.5 Gcycle, 2.5 Gcycle]}
  deadline: {choice: [2.5 s, 3.5 s, 5 s]}
links: {rates: [2 Mbit/s, 5 Mbit/s, 15 Mbit/s], keep: 0.85, delay: 20 ms}
ledger:
  consensus: pbft
  validators: 4
  intervals: [0.5 s, 1 s, 1.5 s]
  block_sizes: [1 Mbit, 1.5 Mbit, 2.5 Mbit, 4 Mbit]
  record_size: 15 kB
reward: {objective: deadline}
