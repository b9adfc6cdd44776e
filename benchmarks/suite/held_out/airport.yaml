# Thirty gates check faces and bags on twenty servers, under PBFT. Boarding comes in long waves, and the CPUs are tight.
duration: 180 s
servers:
  - {name: pier, speed: 4 GHz, count: 12, discipline: edf}
  - {name: hall, speed: 3 GHz, cores: 3, count: 6, discipline: priority}
  - {name: centre, speed: 9 GHz, cores: 2, count: 2}
cells: {count: 30, server_choice: per_task}
workload:
  classes:
    - name: face
      rate: 0.6/s
      burst: {rate: 4/s, start: 0.01, end: 0.06}
      size: {uniform: [80 kbit, 240 kbit]}
      cycles: {uniform: [0.6 Gcycle, 1.4 Gcycle]}
      deadline: 2 s
      priority: 1
      weight: 2
    - {name: bag, rate: 0.45/s, size: 900 kbit, cycles: {lognormal: {median: 4 Gcycle, sigma: 0.4}}, deadline: 5 s}
links: {rates: [80 Mbit/s, 160 Mbit/s], delay: 3 ms}
ledger:
  consensus: pbft
  validators: 4
  intervals: [0.3 s, 0.6 s]
  block_sizes: [0.5 Mbit, 1 Mbit, 2 Mbit]
  record_size: 2 kB
  padding: false
reward: {objective: deadline}
