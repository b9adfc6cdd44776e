# Twenty-eight toll gantries and 18 servers, under HotStuff. Roadside cabinets overheat and lose power, again and again.
duration: 180 s
servers:
  - {name: cabinet, speed: 5 GHz, count: 15, buffer: 25}
  - {name: depot, speed: 7 GHz, cores: 2, count: 2, discipline: shared}
  - {name: cloud, speed: 14 GHz, cores: 2, tier: cloud}
cells: {count: 28, speed: 0.6 GHz, server_choice: per_task}
workload:
  arrivals: continuous
  rate: 2.1/s
  size: {lognormal: {median: 300 kbit, sigma: 0.5}}
  cycles: {exponential: 1.6 Gcycle}
  deadline: {choice: [2.5 s, 4 s]}
radio:
  gain: {far: 2.5e-10, cloud: 6e-11}
links: {rates: [20 Mbit/s, 50 Mbit/s], keep: 0.95, delay: 6 ms}
ledger:
  consensus: hotstuff
  validators: 4
  intervals: [0.2 s, 0.4 s, 0.8 s]
  block_sizes: [0.5 Mbit, 1 Mbit, 2 Mbit]
  record_size: 1.5 kB
faults:
  - {at: {uniform: [0 s, 25 s]}, for: {uniform: [15 s, 25 s]}, every: 30 s, slow: {choice: any}, factor: 0.4}
  - {at: {uniform: [10 s, 60 s]}, for: {uniform: [10 s, 25 s]}, every: 60 s, kill: {choice: any}}
reward: {objective: deadline}
