# Twelve stands upload clips in sharp bursts, and can encode a few on their own CPUs. The radio is tight.
duration: 180 s
servers:
  - {name: stand, speed: 10 GHz, count: 6}
  - {name: truck, speed: 12 GHz, cores: 2, count: 2, discipline: edf}
  - {name: cloud, speed: 30 GHz, cores: 2, tier: cloud}
cells: {count: 12, speed: 1.5 GHz, server_choice: per_task}
workload:
  rate: 3/s
  burst: {rate: 12/s, start: 0.04, end: 0.25}
  size: {lognormal: {median: 800 kbit, sigma: 0.6}}
  cycles: {uniform: [0.3 Gcycle, 1.5 Gcycle]}
  deadline: {choice: [2.5 s, 4 s, 6 s]}
  result_size: 50 kbit
radio:
  gain: {far: 2e-10, cloud: 3e-11}
links: {rates: [50 Mbit/s, 100 Mbit/s], delay: 2 ms}
ledger:
  consensus: pbft
  validators: 4
  intervals: [0.4 s, 0.8 s]
  block_sizes: [1 Mbit, 2 Mbit, 4 Mbit]
  record_size: 4 kB
  padding: false
reward: {objective: deadline}
