# Devices with their own CPUs, four edge sites on a metro ring and a regional cloud, with a decision for each task.
problem: cells
duration: 30 s
slot: 100 ms
drain: 5 s
servers:
  - {name: edge-1, speed: 4 GHz, at: north}
  - {name: edge-2, speed: 6 GHz, at: east}
  - {name: edge-3, speed: 8 GHz, at: south}
  - {name: edge-4, speed: 6 GHz, at: west}
  - {name: cloud, speed: 10 GHz, cores: 2, tier: cloud, at: region}
cells: {count: 6, speed: 1 GHz, server_choice: per_task}
workload:
  arrivals: continuous
  classes:
    - name: control
      rate: 3/s
      size: 8 kbit
      cycles: {uniform: [20 Mcycle, 60 Mcycle]}
      deadline: 500 ms
    - name: analytics
      rate: 1/s
      burst: {rate: 5/s, start: 0.01, end: 0.04}
      size: {lognormal: {median: 800 kbit, sigma: 0.5}}
      cycles: {uniform: [0.5 Gcycle, 2.5 Gcycle]}
      result_size: 20 kbit
      deadline: 1.5 s
    - name: video
      rate: 1/s
      size: {lognormal: {median: 1 Mbit, sigma: 0.3}}
      result_size: 20 kbit
      deadline: 1.2 s
      graph:
        steps:
          - {name: decode, cycles: 0.2 Gcycle, output: 400 kbit}
          - {name: detect, cycles: 0.8 Gcycle, output: 40 kbit, after: [decode]}
          - {name: track, cycles: 0.5 Gcycle, output: 40 kbit, after: [decode]}
          - {name: fuse, cycles: 0.1 Gcycle, after: [detect, track]}
radio: {rate: 20 Mbit/s}
links: {delay: 5 ms}
network:
  routers: [north, east, south, west, region]
  links:
    - {between: [north, east], rate: 50 Mbit/s, delay: 2 ms}
    - {between: [east, south], rate: 50 Mbit/s, delay: 3 ms}
    - {between: [south, west], rate: 50 Mbit/s, delay: 2 ms}
    - {between: [west, north], rate: 50 Mbit/s, delay: 4 ms}
    - {between: [south, region], rate: 20 Mbit/s, delay: 20 ms}
ledger:
  validators: 4
  intervals: [100 ms, 200 ms, 400 ms]
  block_sizes: [100 kbit, 200 kbit, 500 kbit, 1 Mbit]
  record_size: 1 kB
reward: {objective: deadline}
