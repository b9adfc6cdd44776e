# The default: iiot with bursts, heavier tasks and a fifth edge server, so that decisions matter.
extends: iiot
duration: 60 s
servers:
  - {name: edge-1, speed: 15 GHz, buffer: 100}
  - {name: edge-2, speed: 20 GHz, buffer: 100}
  - {name: edge-3, speed: 25 GHz, buffer: 100}
  - {name: edge-4, speed: 30 GHz, buffer: 100}
  - {name: edge-5, speed: 25 GHz, buffer: 100}
  - {name: cloud, speed: 40 GHz, buffer: 100, tier: cloud}
cells: {server_choice: null}  # The default: per_task, or per_cell under continuous arrivals.
workload:
  rate: 8/s
  burst: {rate: 20/s, start: 0.1, end: 0.2}
  cycles: {uniform: [0.4 Gcycle, 2 Gcycle]}
  deadline_per: task
links: {keep: 0.9, delay: 5 ms}
ledger:
  validators: 4
  block_sizes: [4 Mbit, 8 Mbit, 12 Mbit, 16 Mbit, 24 Mbit]
reward: {objective: deadline, omega: 4}  # omega applies if the objective is set to paper-b.
