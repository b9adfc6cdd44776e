# Five drones send pictures to four sheds over a narrow band, or work on them slowly aboard. The radio is tight.
duration: 180 s
slot: 500 ms
servers:
  - {name: shed, speed: 7 GHz, count: 3}
  - {name: farmhouse, speed: 6 GHz, cores: 3, discipline: shared}
cells: {count: 5, speed: 2 GHz, server_choice: per_task}
workload:
  classes:
    - {name: count-fruit, rate: 2/s, size: {uniform: [1 Mbit, 3 Mbit]}, cycles: {uniform: [0.4 Gcycle, 1.2 Gcycle]}, deadline: 2.2 s}
    - {name: find-blight, rate: 1.2/s, size: {exponential: 700 kbit}, cycles: {uniform: [2 Gcycle, 5 Gcycle]}, deadline: 3 s, weight: 2}
radio: {rate: 3.4 Mbit/s}
links: {rates: [20 Mbit/s, 40 Mbit/s], delay: 4 ms}
ledger:
  consensus: pos
  validators: 3
  intervals: [0.3 s, 0.6 s, 1.2 s]
  block_sizes: [200 kbit, 500 kbit]
  record_size: 2 kB
  padding: false
reward: {objective: deadline}
