# Ten warehouses certify pallets on seven validators, under PBFT. Lorries unload in bursts, and the ledger is tight.
duration: 180 s
servers:
  - {name: warehouse, speed: 6 GHz, count: 7}
  - {name: insurer, speed: 12 GHz, count: 2, discipline: edf}
cells: {count: 10, server_choice: per_task}
workload:
  rate: 2/s
  burst: {rate: 11/s, start: 0.03, end: 0.2}
  size: {uniform: [30 kbit, 150 kbit]}
  cycles: {uniform: [0.1 Gcycle, 0.9 Gcycle]}
  deadline: {uniform: [2.5 s, 6 s]}
links: {rates: [12 Mbit/s, 25 Mbit/s, 50 Mbit/s], keep: 0.9, delay: 12 ms}
ledger:
  consensus: pbft
  validators: 7
  intervals: [0.5 s, 0.8 s, 1.2 s]
  block_sizes: [1.5 Mbit, 3 Mbit, 4.5 Mbit]
  record_size: 26 kB
  padding: false
reward: {objective: deadline}
