# Eight cranes with their own CPUs, five sites on a routed ring with a chord, and a cloud. Two classes are task graphs.
duration: 180 s
slot: 250 ms
servers:
  - {name: quay-1, speed: 5 GHz, at: quay-west}
  - {name: quay-2, speed: 5 GHz, at: quay-east}
  - {name: yard, speed: 4 GHz, cores: 2, at: stacks}
  - {name: gate, speed: 6 GHz, at: entrance}
  - {name: office, speed: 8 GHz, at: tower, discipline: edf}
  - {name: cloud, speed: 10 GHz, cores: 2, tier: cloud, at: inland}
cells: {count: 8, speed: 1.2 GHz, server_choice: per_task}
workload:
  arrivals: continuous
  classes:
    - {name: position, rate: 1/s, size: 16 kbit, cycles: {uniform: [40 Mcycle, 160 Mcycle]}, deadline: 1.2 s, weight: 2}
    - name: container
      rate: 1/s
      burst: {rate: 3.5/s, start: 0.01, end: 0.06}
      size: {lognormal: {median: 1.2 Mbit, sigma: 0.3}}
      result_size: 10 kbit
      deadline: 1.8 s
      graph:
        steps:
          - {name: crop, cycles: 0.3 Gcycle, output: 600 kbit}
          - {name: read-code, cycles: 0.9 Gcycle, output: 10 kbit, after: [crop]}
          - {name: find-damage, cycles: 1.6 Gcycle, output: 60 kbit, after: [crop]}
          - {name: file, cycles: 0.1 Gcycle, after: [read-code, find-damage]}
    - name: stowage
      rate: 0.1/s
      size: 400 kbit
      deadline: 4 s
      graph: {random: {steps: 8, width: 3, cycles: {uniform: [0.4 Gcycle, 1.6 Gcycle]}, data_per_gcycle: 500 kbit}}
radio: {rate: 15 Mbit/s}
links: {delay: 4 ms}
network:
  routers: [quay-west, quay-east, stacks, entrance, tower, inland]
  links:
    - {between: [quay-west, quay-east], rate: 40 Mbit/s, delay: 1 ms}
    - {between: [quay-east, stacks], rate: 20 Mbit/s, delay: 2 ms}
    - {between: [stacks, entrance], rate: 40 Mbit/s, delay: 2 ms}
    - {between: [entrance, tower], rate: 40 Mbit/s, delay: 1 ms}
    - {between: [tower, quay-west], rate: 20 Mbit/s, delay: 3 ms}
    - {between: [tower, stacks], rate: 10 Mbit/s, delay: 2 ms}
    - {between: [tower, inland], rate: 15 Mbit/s, delay: 15 ms}
ledger:
  consensus: pbft
  validators: 4
  intervals: [200 ms, 400 ms]
  block_sizes: [200 kbit, 400 kbit, 800 kbit]
  record_size: 1 kB
reward: {objective: deadline}
